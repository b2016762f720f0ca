import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from dmsg.errors import StoreError
from dmsg_service.events import stream
from dmsg_service.events.files import LogFiles
from dmsg_service.events.log import EventLog
from dmsg_service.events.report.figures import make_report
from tests.events.logs import happened, served, stored
from tests.s3 import s3_server
from tests.servers import eventually


def test_a_slate_and_its_events_are_stored_as_given(tmp_path):
    prompt = '=cmd()\x1b[2J\n"tea" ☕'
    with closing(EventLog(tmp_path)) as log:
        served(log, "s1", prompt=prompt, arm="b", context=["c"], include=["x"], seconds=0.25)
        assert happened(log, ("s1", "y", "click"))
    (slate,), (event,) = stored(tmp_path, "slates"), stored(tmp_path, "events")
    assert slate.pop("time") <= event.pop("time")
    assert event == {"slate_id": "s1", "item": "y", "type": "click"}
    assert slate == {
        **{"slate_id": "s1", "user": None, "experiment": "spring", "shares": '{"a":0.5,"b":0.5}', "arm": "b"},
        **{"model": "m1", "catalog": "c1", "prompt": prompt, "context": ["c"], "include": ["x"]},
        **{"items": ["x", "y"], "titles": ["Item x", "Item y"], "seconds": 0.25},
    }


def test_a_user_has_one_hash_on_every_replica_and_another_in_another_log(tmp_path):
    for number, place in enumerate(("one", "one", "other")):
        with closing(EventLog(tmp_path / place)) as log:
            served(log, f"s{number}", user="ann@example.com")
    first, second, elsewhere = (
        row["user"] for p in ("one", "other") for row in stored(tmp_path / p, "slates")
    )
    assert first == second != elsewhere
    assert "ann" not in str(stored(tmp_path / "one", "slates"))
    assert (tmp_path / "one").stat().st_mode & 0o077 == 0


def test_replicas_and_threads_lose_and_repeat_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "FILE_BYTES", 50_000)
    logs = [EventLog(tmp_path) for _ in range(2)]

    def send(thread):
        for number in range(1_000):
            served(logs[thread % 2], f"{thread}-{number}")
            if number % 300 == 0:
                logs[thread % 2].flush()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(send, range(4)))
    for log in logs:
        log.close()
    ids = [row["slate_id"] for row in stored(tmp_path, "slates")]
    assert len(ids) == len(set(ids)) == sum(log.written for log in logs) == 4_000


def test_records_are_written_without_a_close_and_share_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr("dmsg_service.events.log.WRITE_EVERY_S", 0.01)
    with closing(EventLog(tmp_path)) as log:
        for count in (1, 2, 3):
            served(log, f"s{count}")
            eventually(lambda: not log.waiting)
            assert len(stored(tmp_path, "slates")) == count
    assert len(list(tmp_path.rglob("*.parquet"))) == 1


def test_failing_writes_fail_no_slate_bound_the_memory_and_catch_up(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(stream, "MAX_WAITING_BYTES", 20_000)
    with closing(EventLog(tmp_path)) as log:
        (tmp_path / "format-1").touch()  # a file where a folder must go
        for number in range(100):
            served(log, f"s{number}")
            log.flush()
        assert log.failing and log.dropped > 0 and log.waiting + log.dropped == 100
        assert not happened(log, *[("s1", "x", "click")] * 100)
        assert [r.message for r in caplog.records if r.levelno == logging.ERROR] == [
            "events cannot be written"
        ]
        kept = log.waiting
        (tmp_path / "format-1").unlink()
        log.flush()
        served(log, "later")
    assert not log.failing
    assert [row["slate_id"] for row in stored(tmp_path, "slates")] == [
        *(f"s{n}" for n in range(kept)),
        "later",
    ]


def test_a_full_disk_does_not_stop_the_start_but_a_wrong_place_does(tmp_path, monkeypatch):
    def full(files):
        raise StoreError("cannot use it: No space left on device (os error 28)")

    with monkeypatch.context() as patch:
        patch.setattr(LogFiles, "user_key", full)
        log = EventLog(tmp_path / "log")
        served(log, "s1", user="ann")
    log.close()
    assert len(stored(tmp_path / "log", "slates")) == 1

    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match=r"cannot use .*file"):
        EventLog(tmp_path / "file")


def test_two_replicas_write_to_s3_and_the_report_reads_it(tmp_path, monkeypatch):
    with s3_server(tmp_path) as s3:
        for name, value in s3.env.items():
            monkeypatch.setenv(name, value)
        url = s3.url("shop/events")
        with closing(EventLog(url)) as one, closing(EventLog(url)) as other:
            served(one, "s1", user="ann", arm="a")
            one.flush()
            served(one, "s2", user="ann", arm="a")
            served(other, "s3", user="ann", arm="a")
            happened(other, ("s1", "x", "click"))
        arm = make_report(url).experiments[0].arms[0]
    assert (arm.users, arm.slates, arm.events["click"]) == (1, 3, 1)
