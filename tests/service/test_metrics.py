import math

import pytest

from dmsg_service import metrics
from tests.servers import metric


def test_a_slate_is_counted_in_every_series(start, model):
    local = start()
    for _ in range(3):
        local.slate()
    local.slate(size=0)
    assert metric(local.http, "dmsg_requests_total", route="/slate", status="200") == 3
    assert metric(local.http, "dmsg_requests_total", route="/slate", status="422") == 1
    assert metric(local.http, "dmsg_request_duration_seconds_count") == 3
    for stage in metrics.STAGES:
        assert metric(local.http, "dmsg_stage_duration_seconds_count", stage=stage) == 3
    assert metric(local.http, "dmsg_model_info", version=model.version, provider=model.provider) == 1
    p99 = metric(local.http, "dmsg_recent_latency_seconds", quantile="0.99")
    assert local.http.get("/stats").json()["p99_ms"] == pytest.approx(p99 * 1000, abs=0.01)


def test_no_label_comes_from_a_request(shared):
    for path in ("/needle", "/static/needle", "/catalog/builds/needle", "/livez?needle"):
        shared.admin.get(path)
    assert "needle" not in shared.http.get("/metrics").text
    assert metric(shared.http, "dmsg_requests_total", route="/catalog/builds/{build}", status="404") >= 1


def test_percentiles_cover_the_last_minute():
    now = 1000.0
    recent = metrics.RecentLatency(capacity=128, clock=lambda: now)
    for _ in range(100):
        recent.add(9.0)
    now += 61
    assert recent.count() == 0
    assert math.isnan(recent.percentile(99))
    for value in range(101):
        recent.add(value)
    assert (recent.count(), recent.percentile(50), recent.percentile(99)) == (101, 50, 99)
