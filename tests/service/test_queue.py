from hypothesis import given, settings
from hypothesis import strategies as st

from dmsg_service.scheduling.queue import RequestQueue, Ticket


def lane_with(works, **options):
    queue = RequestQueue(
        **{"samplers": 2, "max_batch": 4, "batch_work": 1000, "max_tickets": 100, "max_wait": 5, **options}
    )
    tickets = [Ticket(None, work, None) for work in works]
    for ticket in tickets:
        queue.put(ticket)
    return queue, tickets


def batches(queue):
    queue.close()
    return list(iter(queue.take, []))


def test_batches_fill_under_load_and_shrink_so_that_samplers_share_the_rest():
    queue, _ = lane_with([250] * 13)
    assert [len(batch) for batch in batches(queue)] == [4, 4, 3, 1, 1]


def test_a_job_costlier_than_a_whole_batch_runs_alone():
    queue, _ = lane_with([100, 5000, 100, 100], samplers=1)
    assert [[ticket.work for ticket in batch] for batch in batches(queue)] == [[100], [5000], [100, 100]]


@settings(derandomize=True)
@given(st.lists(st.tuples(st.integers(1, 1500), st.booleans()), max_size=30), st.integers(1, 4))
def test_every_job_not_withdrawn_runs_once_in_order_within_the_limits(specs, samplers):
    queue, tickets = lane_with([work for work, _ in specs], samplers=samplers)
    withdrawn = [ticket for ticket, (_, left) in zip(tickets, specs, strict=True) if left]
    for ticket in withdrawn:
        queue.withdraw(ticket)
    taken = batches(queue)
    assert [ticket for batch in taken for ticket in batch] == [
        ticket for ticket in tickets if ticket not in withdrawn
    ]
    assert all(
        len(batch) == 1 or (len(batch) <= 4 and sum(ticket.work for ticket in batch) <= 1000)
        for batch in taken
    )
    assert queue.wait() == 0


def test_a_lane_is_full_when_the_measured_pace_makes_the_wait_too_long():
    queue, _ = lane_with([1000] * 20)
    assert not queue.full()
    for _ in range(20):
        queue.learn(1000, seconds=1)
    assert queue.full()
    assert 9 < queue.wait() < 10
