import json
import shutil
import subprocess
import sys
from collections import defaultdict
from contextlib import closing
from datetime import datetime

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.image import imread
from scipy import stats

from dmsg.cli import main
from dmsg.errors import DataError
from dmsg_service.events.log import EventLog
from dmsg_service.events.report import queries
from dmsg_service.events.report.figures import make_report
from dmsg_service.events.report.statistics import rate_of, uplift_of
from tests.events.logs import happened, served

ODD = "[bold]$x^$ \x1b[2J茶"


def dmsg(*args):
    return CliRunner(env={"COLUMNS": "100"}).invoke(main, list(map(str, args)), catch_exceptions=False)


def simulate(rng, users, uplift):
    """Each user's clicks and slates. A few users see most slates, and keenness differs widely."""
    slates = rng.geometric(0.15, users)
    return rng.binomial(2 * slates, rng.beta(0.6, 3, users) / 2 * (1 + uplift)), slates


def rate(clicks, slates):
    return rate_of(len(slates), clicks.sum(), slates.sum(), clicks @ clicks, clicks @ slates, slates @ slates)


@pytest.mark.parametrize("planted", [0, 0.3])
def test_the_interval_covers_the_true_uplift_95_times_in_100(planted):
    rng = np.random.default_rng(0)
    runs = [uplift_of(rate(*simulate(rng, 500, planted)), rate(*simulate(rng, 500, 0))) for _ in range(2_000)]
    assert 0.935 < np.mean([run.interval[0] < planted < run.interval[1] for run in runs]) < 0.965
    assert np.median([run.relative for run in runs]) == pytest.approx(planted, abs=0.01)


def test_with_one_slate_each_the_interval_is_welchs():
    a, b = np.array([0, 1, 3, 0, 2, 5]), np.array([1, 0, 0, 2])
    found = uplift_of(rate(a, np.ones(6)), rate(b, np.ones(4)))
    assert found.difference_interval == pytest.approx(
        stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    )
    assert found.interval is None  # the control's rate may be zero


def test_200_a_a_runs_through_the_log_and_a_planted_uplift(tmp_path, monkeypatch):
    monkeypatch.setattr(queries, "ITEMS_AT_ONCE", 50_000)
    rng = np.random.default_rng(1)
    totals = defaultdict(float)  # clicks per slate
    runs = {**{f"same-{number}": (30, 0) for number in range(200)}, "planted": (1_000, 0.5)}
    with closing(EventLog(tmp_path)) as log:
        for name, (users, uplift) in runs.items():
            for arm, gain in (("a", 0), ("b", uplift)):
                visits = rng.geometric(0.4, users)
                for user, (keenness, slates) in enumerate(zip(rng.beta(2, 4, users), visits, strict=True)):
                    ids = [f"{name}-{arm}-{user}-{number}" for number in range(slates)]
                    for slate in ids:
                        served(log, slate, user=f"{arm}{user}", arm=arm, experiment=name)
                    chance = keenness * (1 + gain) / 1.5
                    if clicks := [(s, item, "click") for s in ids for item in "xy" if rng.random() < chance]:
                        happened(log, *clicks)
                        totals[name, arm] += len(clicks) / visits.sum()
    found = {each.name: each.arms[1].uplift["click"] for each in make_report(tmp_path).experiments}
    planted = found.pop("planted")
    assert planted.relative == pytest.approx(totals["planted", "b"] / totals["planted", "a"] - 1)
    low, high = planted.interval
    assert abs(planted.relative - 0.5) < high - low < 0.35  # within four standard errors
    assert len(found) == 200
    assert 0.91 < np.mean([run.interval[0] < 0 < run.interval[1] for run in found.values()]) < 0.99


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    shares = {"old": 0.4, ODD: 0.4, "idle": 0.2}
    with closing(EventLog(folder)) as log:
        happened(log, ("s3", "z", "click"))  # another replica's events may be written first
        served(log, "s0", "xy", user="dee")
        served(log, "s1", "xy", user="ann", arm="old", shares=shares, seconds=0.001)
        served(log, "s2", "xz", user="ann", arm="old", shares=shares, seconds=0.003, model="m2")
        served(log, "s3", "xz", user="bob", arm=ODD, shares=shares)
        served(log, "s4", "", user="cy", arm=ODD, shares=shares, prompt="Dog  food ")
        served(log, "s5", "xy", arm="old", shares=shares)
        served(log, "s6", "", arm="old", shares=shares, prompt="dog food")
        served(log, "s7", "", prompt=ODD)
        happened(log, *[("s1", "x", "click")] * 2, ("s1", "x", "purchase"), ("s3", "x", "click"))
        happened(log, ("s1", "x", "click"), ("s5", "x", "add"), ("s1", "z", "skip"), ("lost", "x", "click"))
    return folder


def test_every_figure_of_a_small_log(small):
    report = json.loads(dmsg("report", small, "--json").stdout)
    outside, spring = report["experiments"]
    assert (outside["name"], outside["arms"][0]["name"], outside["arms"][0]["slates"]) == (None, "m1", 2)
    old, odd, idle = spring["arms"]
    assert [(a["users"], a["slates"]) for a in spring["arms"]] == [(1, 2), (2, 2), (0, 0)]
    assert spring["slates_without_user"] == 2 and old["models"] == ["m1", "m2"]
    assert old["rates"] == {"click": 0.5, "add": 0, "purchase": 0.5, "skip": 0, "repeated": 0.25, "empty": 0}
    assert odd["rates"] == {"click": 1, "add": 0, "purchase": 0, "skip": 0, "repeated": 0, "empty": 0.5}
    assert old["latency_ms"]["p50"] == 2 and idle["rates"]["click"] is None
    assert odd["uplift"]["click"] == {
        "relative": 1,
        "interval": None,
        "difference": 0.5,
        "difference_interval": None,
    }
    assert report["empty_prompts"] == [
        {"prompt": "dog food", "slates": 2},
        {"prompt": ODD.lower(), "slates": 1},
    ]
    assert "2 events name no item" in report["warnings"][-1]


def test_names_and_prompts_stay_text_in_the_tables_and_the_plot(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = dmsg("report", small).stdout
    assert "[bold]$x^$ \\x1b[2J茶" in text and "\x1b" not in text and "+100.0%" in text
    pixels = imread(tmp_path / "dmsg-report.png")
    assert (pixels[..., 0] - pixels[..., 2] > 0.5).sum() > 1_000  # the second arm's orange


def test_a_copied_file_counts_once_and_a_damaged_one_is_named(small, tmp_path):
    log = shutil.copytree(small, tmp_path / "log")
    for file in list(log.rglob("*.parquet")):
        shutil.copy(file, file.with_name("copy.parquet"))
        file.with_name("cut.parquet").write_bytes(file.read_bytes()[:-9])
    report = make_report(log)
    assert report.experiments == make_report(small).experiments
    assert sum("cut.parquet' is damaged" in warning for warning in report.warnings) == 2


@pytest.mark.parametrize(("users", "warned"), [((520, 480), False), ((560, 440), True), ((30, 0), True)])
def test_a_wrong_split_is_warned_of(tmp_path, users, warned):
    with closing(EventLog(tmp_path)) as log:
        for arm, count in zip("ab", users, strict=True):
            for user in range(count):
                served(log, f"{arm}{user}", user=f"{arm}{user}", arm=arm)
    assert any("not the one asked for" in warning for warning in make_report(tmp_path).warnings) == warned


def test_what_is_no_log_is_refused_by_name(small, tmp_path):
    assert "no such folder" in dmsg("report", tmp_path / "missing").stderr
    assert "no such folder" in dmsg("report", "~nobody-at-all/events").stderr
    assert "holds no log" in dmsg("report", tmp_path).stderr
    with pytest.raises(DataError, match="no slates since 2999"):
        make_report(small, datetime(2999, 1, 1))
    shutil.copytree(small / "format-1", tmp_path / "format-2")
    assert "upgrade" in dmsg("report", tmp_path).stderr


def test_the_log_becomes_a_data_directory(tmp_path):
    with closing(EventLog(tmp_path / "log")) as log:
        served(log, "s1", "wxyz", user="ann")
        served(log, "s2", "vw", user="ann")
        served(log, "s3", "xy", user="bob", prompt="", context=["v", "never shown"])
        served(log, "s4", "xy", user="cy", prompt="no clicks")
        served(log, "s5", "xy", prompt=ODD)
        happened(log, ("s1", "z", "add"), ("s1", "x", "click"), ("s1", "y", "click"), ("s1", "y", "skip"))
        happened(
            log, ("s2", "v", "purchase"), ("s3", "y", "click"), ("s4", "x", "skip"), ("s4", "w", "click")
        )
        happened(log, ("s5", "x", "click"))
    assert dmsg("data", "events", tmp_path / "log", "--out", tmp_path / "data").exit_code == 0
    lines = (tmp_path / "data/train.jsonl").read_text().splitlines()
    assert [tuple(json.loads(line).values()) for line in lines] == [
        ("tea", ["x", "z", "v"]),
        ("", ["v", "y"]),
        (ODD, ["x"]),
    ]
    assert (tmp_path / "data/items.csv").read_text().splitlines()[1:] == [f"{i},Item {i}" for i in "vwxyz"]


def test_with_a_catalog_variants_become_products_whether_shown_or_not(tmp_path):
    (tmp_path / "feed.csv").write_text(
        "id,item_group_id,title,color\nm1,mug,Mug,red\nm2,mug,Mug,blue\nt1,tea,Tea,\nt2,tea,Tea,\n"
    )
    with closing(EventLog(tmp_path / "log")) as log:
        served(log, "s1", ["m1", "m2", "gone"], context=["t2"])
        happened(log, *(("s1", item, "add") for item in ("m1", "m2", "gone")))
    dmsg("data", "events", tmp_path / "log", "--catalog", tmp_path / "feed.csv", "--out", tmp_path / "data")
    assert json.loads((tmp_path / "data/train.jsonl").read_text())["items"] == ["tea", "mug"]


def test_a_log_with_no_clicks_teaches_nothing(tmp_path):
    with closing(EventLog(tmp_path / "log")) as log:
        served(log, "s1")
    assert "POST /events" in dmsg("data", "events", tmp_path / "log", "--out", tmp_path / "data").stderr
    assert not (tmp_path / "data").exists()


def test_serving_and_help_import_none_of_the_report_extra():
    modules = "dmsg.cli.report, dmsg.cli.data, dmsg_service.http.app, dmsg_service.events.log"
    code = f"import sys, {modules}; print({{'duckdb', 'scipy', 'matplotlib'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
