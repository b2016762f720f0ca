from concurrent.futures import ThreadPoolExecutor

from hypothesis import given, settings
from hypothesis import strategies as st

from dmsg_service.scheduling.queue import RequestQueue, Ticket


def queue_with(costs, **options):
    queue = RequestQueue(**{"samplers": 2, "max_batch": 4, "max_tickets": 100, "max_wait": 5, **options})
    tickets = [Ticket(None, None, cost, None) for cost in costs]
    for ticket in tickets:
        queue.put(ticket)
    return queue, tickets


def batches(queue):
    queue.close()
    return list(iter(queue.take, []))


def test_batches_fill_under_load_and_shrink_so_that_samplers_share_the_rest():
    queue, _ = queue_with([1] * 13)
    assert [len(batch) for batch in batches(queue)] == [4, 4, 3, 1, 1]


def test_a_ticket_costlier_than_a_whole_batch_runs_alone():
    queue, _ = queue_with([1, 20, 1, 1], samplers=1)
    assert [[ticket.cost for ticket in batch] for batch in batches(queue)] == [[1], [20], [1, 1]]


@settings(derandomize=True)
@given(st.lists(st.tuples(st.floats(0.1, 6), st.booleans()), max_size=30), st.integers(1, 4))
def test_every_ticket_not_withdrawn_runs_once_in_order_within_the_limits(specs, samplers):
    queue, tickets = queue_with([cost for cost, _ in specs], samplers=samplers)
    withdrawn = [ticket for ticket, (_, left) in zip(tickets, specs, strict=True) if left]
    for ticket in withdrawn:
        queue.withdraw(ticket)
    taken = batches(queue)
    assert [ticket for batch in taken for ticket in batch] == [
        ticket for ticket in tickets if ticket not in withdrawn
    ]
    assert all(
        len(batch) == 1 or (len(batch) <= 4 and sum(ticket.cost for ticket in batch) <= 4) for batch in taken
    )
    assert queue.wait() == 0


def test_sleeping_samplers_miss_no_ticket_and_wake_when_the_queue_closes():
    queue, _ = queue_with([], samplers=4)
    tickets = [Ticket(None, None, 1, None) for _ in range(5_000)]
    with ThreadPoolExecutor(4) as samplers:
        shares = [samplers.submit(lambda: list(iter(queue.take, []))) for _ in range(4)]
        for ticket in tickets:
            queue.put(ticket)
        queue.close()
    taken = [ticket for share in shares for batch in share.result() for ticket in batch]
    assert sorted(map(id, taken)) == sorted(map(id, tickets))


def test_a_queue_is_full_when_the_measured_pace_makes_the_wait_too_long():
    queue, _ = queue_with([4] * 20)
    assert not queue.full()
    for _ in range(20):
        queue.learn(4, seconds=1)
    assert queue.full()
    assert 9 < queue.wait() < 10
