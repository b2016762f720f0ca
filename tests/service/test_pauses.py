import asyncio

import pytest

from dmsg_service.process import pauses
from dmsg_service.scheduling.queue import RequestQueue, Ticket


@pytest.mark.parametrize(
    ("waiting", "accepted", "expected"),
    [(1, False, []), (50, False, [0.005]), (5_000, False, [pauses.LONGEST]), (50, True, [])],
)
def test_the_loop_pauses_once_a_round_under_a_backlog_unless_clients_are_connecting(
    monkeypatch, waiting, accepted, expected
):
    slept = []
    monkeypatch.setattr(pauses, "sleep", slept.append)
    queue = RequestQueue(samplers=1, max_batch=1, max_tickets=1, max_wait=1)
    queue.pace = 0.001
    queue.put(Ticket(None, None, waiting, None))

    async def one_round():
        policy = pauses.Pauses(queue)
        for _ in range(3):
            policy.after_read()
        if accepted:
            policy.after_accept()
        await asyncio.sleep(0)

    asyncio.run(one_round())
    assert slept == pytest.approx(expected)
