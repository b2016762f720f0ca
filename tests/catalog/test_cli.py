import json

import pytest
from click.testing import CliRunner

from dmsg.cli import main
from loadtest import scale


@pytest.fixture
def dmsg(tmp_path):
    def run(*args, code=0):
        result = CliRunner().invoke(main, ["catalog", *map(str, args), "--store", str(tmp_path / "store")])
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in args else result.output

    return run


def test_a_store_from_first_build_to_pruning(dmsg, tmp_path):
    assert "holds no catalog" in dmsg("list")
    path = tmp_path / "items.csv"
    path.write_text("code,label,[red]size,cost\n007,Mug,S,1\n008,Pan,L,2\n")
    columns = "--id-column", "code", "--title-column", "label"
    report = dmsg("build", path, *columns)
    assert "[red]size" in report
    assert "2 items, exact search" in report
    [first] = dmsg("list", "--json")
    second = dmsg("build", path, *columns, "--keep-column", "cost", "--no-activate", "--json")
    assert (first["active"], second["active"]) == (True, False)
    assert list(second["report"]["attributes"]) == ["[red]size", "cost"]

    assert second["version"] in dmsg("activate", second["version"])
    assert f"* {second['version']}" in dmsg("list")
    assert dmsg("rollback", "--json") == first
    assert "no earlier version" in dmsg("rollback", code=1)
    assert dmsg("prune", "--keep", 0, "--json") == {"removed": [second["version"]]}
    assert "no version" in dmsg("activate", second["version"], code=1)


def test_a_bad_file_is_one_line_and_leaves_no_store(dmsg, tmp_path):
    path = tmp_path / "items.csv"
    path.write_text("id,title\n1,Mug\n1,Pan\n")
    assert dmsg("build", path, code=1).count("\n") == 1
    assert not (tmp_path / "store").exists()


def test_the_scale_benchmark_reports_each_figure(monkeypatch):
    monkeypatch.setattr(scale, "PROMPTS", 10)
    arguments = ["--items", "2000", "--seconds", "1", "--no-builds"]
    output = CliRunner().invoke(scale.main, arguments, catch_exceptions=False).output
    assert "PASS  top-1 agreement with exact search: 100.0% of 50 slots" in output
    for figure in ("flat FAISS", "HTTP P99, default", "service memory"):
        assert figure in output
