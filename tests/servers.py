"""The real `dmsg serve`, for any test: `with serve("--store", path) as server: server.http.get(...)`."""

import time

from prometheus_client.parser import text_string_to_metric_families

from loadtest.server import Server, free_port, serve

__all__ = ["Server", "error_of", "eventually", "free_port", "metric", "serve"]


def eventually(condition, seconds=20):
    """Wait until `condition()` is true, and return it."""
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, f"still false after {seconds} s"
        time.sleep(0.02)
    return result


def metric(http, name, **labels):
    """The sum of a metric's samples that have these labels."""
    return sum(
        sample.value
        for family in text_string_to_metric_families(http.get("/metrics").text)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    )


def error_of(reply, status, code):
    """Check that a reply is this error, in the one shape that errors have, and return it."""
    assert reply.status_code == status, reply.text
    error = reply.json()["error"]
    assert list(error) == ["code", "message", "field", "request_id"]
    assert (error["code"], error["request_id"]) == (code, reply.headers["x-request-id"])
    return error
