import json

import pytest
from click.testing import CliRunner

from dmsg import load
from dmsg.cli import main
from tests.catalog.toys import contents
from tests.front.test_manual import ROOT, blocks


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
    assert {"cost": True, "[red]size": False}.items() <= {
        column["name"]: column["public"] for column in second["report"]["columns"]
    }.items()

    assert second["version"] in dmsg("activate", second["version"])
    assert f"* {second['version']}" in dmsg("list")
    for _ in range(2):
        assert dmsg("rollback", "--from", second["version"], "--json") == first
    assert "no earlier version" in dmsg("rollback", code=1)
    assert dmsg("prune", "--keep", 0, "--json") == {"removed": [second["version"]]}
    assert "no version" in dmsg("activate", second["version"], code=1)


def test_a_cut_export_is_previewed_and_refused_until_it_is_forced(dmsg, tmp_path):
    path = tmp_path / "items.csv"
    path.write_text("id,title\n1,Mug\n2,Pan\n3,Pot\n")
    assert "3 added, 0 changed, 0 removed" in dmsg("build", path, "--dry-run")
    assert not (tmp_path / "store").exists()
    dmsg("build", path)
    path.write_text("id,title\n1,Mu")
    preview = dmsg("build", path, "--dry-run", "--json")
    assert (preview["changes"], preview["needs_force"]) == ({"added": 0, "changed": 1, "removed": 2}, True)
    assert "add --force" in dmsg("build", path, code=1)
    assert len(dmsg("list", "--json")) == 1
    assert dmsg("build", path, "--force", "--json")["version"] == preview["version"]


def test_the_manuals_edit_and_repair_work(dmsg, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "items.csv").write_text("id,title,price\nmug-1,Mug,5\npan-7,Pan,9\n")
    built = dmsg("build", path, "--json")["version"]
    [example] = blocks(ROOT / "docs/catalogs.md", "python")
    exec(example.replace('"catalogs"', '"store"'), {})
    [keys] = tmp_path.glob(f"store/versions/{built}-*/keys.f16")
    keys.write_bytes(b"cut")
    dmsg("build", path)
    dmsg("rollback")
    assert contents(load(store="store").catalog) == {
        "mug-1": ("Mug", {"price": 9.5}),
        "mug-2": ("Enamel mug", {"brand": "Acme"}),
    }


def test_a_store_in_an_unknown_users_home_is_one_line():
    result = CliRunner().invoke(main, ["catalog", "list", "--store", "~nouser/x"])
    assert (result.exit_code, result.output.count("\n")) == (1, 1)
    assert "unknown user" in result.output


def test_a_bad_file_is_one_line_and_leaves_no_store(dmsg, tmp_path):
    path = tmp_path / "items.csv"
    path.write_text("id,title\n1,Mug\n1,Pan\n")
    assert dmsg("build", path, code=1).count("\n") == 1
    assert not (tmp_path / "store").exists()
