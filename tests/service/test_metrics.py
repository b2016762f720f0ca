import math
import subprocess

import pytest

from dmsg_service import metrics
from tests.programs import program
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


def test_promtool_accepts_the_page(shared):
    shared.slate()
    page = shared.http.get("/metrics").text
    done = subprocess.run(
        [program("promtool"), "check", "metrics"], input=page, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_graph_has_its_own_precision_label(shared, model, monkeypatch):
    monkeypatch.setattr(model, "precisions", {"encoder": "fp32", "denoiser": "fp16"})
    assert metric(shared.http, "dmsg_model_info", precision="fp16", encoder_precision="fp32") == 1


def test_a_histograms_bucket_holds_its_own_edge():
    histogram = metrics.Histogram((1, 2))
    for value in (0.5, 1, 1.5, 9):
        histogram.observe(value)
    assert (histogram.buckets(), histogram.total) == ([("1.0", 2), ("2.0", 3), ("+Inf", 4)], 12)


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
    count, percentiles = recent.summary()
    assert count == 0 and all(map(math.isnan, percentiles))
    for value in range(101):
        recent.add(value)
    assert recent.summary() == (101, [50, 95, 99])
