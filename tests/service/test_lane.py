from hypothesis import given, settings
from hypothesis import strategies as st

from service.lane import Job, Lane


def lane_with(works, **options):
    lane = Lane(
        **{"samplers": 2, "max_batch": 4, "batch_work": 1000, "max_jobs": 100, "max_wait": 5, **options}
    )
    jobs = [Job(None, work, None) for work in works]
    for job in jobs:
        lane.put(job)
    return lane, jobs


def batches(lane):
    lane.close()
    return list(iter(lane.take, []))


def test_batches_fill_under_load_and_shrink_so_that_samplers_share_the_rest():
    lane, _ = lane_with([250] * 13)
    assert [len(batch) for batch in batches(lane)] == [4, 4, 3, 1, 1]


def test_a_job_costlier_than_a_whole_batch_runs_alone():
    lane, _ = lane_with([100, 5000, 100, 100], samplers=1)
    assert [[job.work for job in batch] for batch in batches(lane)] == [[100], [5000], [100, 100]]


@settings(derandomize=True)
@given(st.lists(st.tuples(st.integers(1, 1500), st.booleans()), max_size=30), st.integers(1, 4))
def test_every_job_not_withdrawn_runs_once_in_order_within_the_limits(specs, samplers):
    lane, jobs = lane_with([work for work, _ in specs], samplers=samplers)
    withdrawn = [job for job, (_, left) in zip(jobs, specs, strict=True) if left]
    for job in withdrawn:
        lane.withdraw(job)
    taken = batches(lane)
    assert [job for batch in taken for job in batch] == [job for job in jobs if job not in withdrawn]
    assert all(
        len(batch) == 1 or (len(batch) <= 4 and sum(job.work for job in batch) <= 1000) for batch in taken
    )
    assert lane.wait() == 0


def test_a_lane_is_full_when_the_measured_pace_makes_the_wait_too_long():
    lane, _ = lane_with([1000] * 20)
    assert not lane.full()
    for _ in range(20):
        lane.learn(1000, seconds=1)
    assert lane.full()
    assert 9 < lane.wait() < 10
