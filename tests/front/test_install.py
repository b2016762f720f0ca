"""The project as users get it: outside the checkout, without torch, and at both ends of its ranges."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from loadtest.server import running
from tests.servers import free_port, metric

ROOT = Path(__file__).parents[2]
SHOPIFY = """\
Handle,Title,Body (HTML),Vendor,Type,Published,Option1 Name,Option1 Value,Variant SKU,Variant Price
sencha,Sencha green tea,<p>Grassy.</p>,Leaf,Tea,true,Size,100 g,S-100,8.00
sencha,,,,,,,250 g,S-250,17.00
pot,Glass teapot,<p>With an infuser.</p>,Brew,Teaware,true,Title,Default Title,P-1,24.00
pump,Bicycle floor pump,<p>With a gauge.</p>,Spoke,Cycling,true,Title,Default Title,B-1,30.00
"""
# A wheel's own requirements count as direct ones only when pyproject.toml is named too.
VERSIONS = {
    "pinned": ["--constraint", ROOT / "constraints.txt"],
    "newest": ["--resolution", "highest"],
    "lowest": [
        "--resolution",
        "lowest-direct",
        "--requirement",
        ROOT / "pyproject.toml",
        "--extra",
        "report",
    ],
}


def uv(*args):
    # Not the developer's own constraints or overrides, which would hide a wrong range.
    env = {name: value for name, value in os.environ.items() if name not in ("UV_CONSTRAINT", "UV_OVERRIDE")}
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, args)], check=True, env=env)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    uv("build", "--wheel", ROOT, "--out-dir", folder)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_only_names_that_begin_with_dmsg(wheel):
    with zipfile.ZipFile(wheel) as archive:
        tops = {name.partition("/")[0] for name in archive.namelist()}
    assert {top for top in tops if not top.endswith(".dist-info")} == {
        *("dmsg", "dmsg_catalog", "dmsg_export", "dmsg_service")
    }


@pytest.mark.parametrize(
    ("source", "versions"), [("wheel", "pinned"), ("git", "newest"), ("wheel", "lowest")]
)
def test_an_install_makes_slates_beside_a_shops_own_modules(source, versions, wheel, tmp_path):
    if source == "git" and not (ROOT / ".git").exists():
        source = "wheel"  # this copy is no clone, but the newest versions can still be tried
    venv, shop = tmp_path / "venv", tmp_path / "shop"
    uv("venv", "--python", sys.executable, venv)
    wanted = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    uv("pip", "install", "--python", venv, *VERSIONS[versions], wanted)
    assert not list(venv.glob("lib/*/site-packages/torch"))

    shop.mkdir()
    (shop / "products.csv").write_text(SHOPIFY)
    (shop / "orders.csv").write_text("order,sku,date\n1,S-100,2026-01-02\n1,P-1,2026-01-02\n")
    for name in ("catalog", "service", "training", "inference"):
        (shop / f"{name}.py").write_text("raise SystemExit('a module of the shop was imported')")
    # `python -m` puts the shop's folder first on the path, as a shop's own script does.
    dmsg = [venv / "bin/python", "-m", "dmsg"]
    env = {"PYTHONPATH": str(shop), "XDG_CACHE_HOME": str(tmp_path), "XDG_STATE_HOME": str(tmp_path)}

    def run(*args):
        return subprocess.run([*dmsg, *args], cwd=shop, env=os.environ | env, capture_output=True, text=True)

    url = f"http://127.0.0.1:{(port := free_port())}"
    options = ["--port", str(port), "--catalog", shop / "products.csv", "--events", shop / "events"]
    with running([venv / "bin/dmsg", "serve", *options], url, env=env) as server:
        slate = server.http.post("/slate", json={"prompt": "green tea", "seed": 1}).json()
        assert "sencha" in [item["id"] for item in slate["items"]]
        assert metric(server.http, "dmsg_model_info", precision="int8", encoder_precision="int8") == 1
        assert "<title>" in server.http.get("/").text
    generated = run("generate", "green tea", "--catalog", "products.csv", "--seed", "1", "--json")
    assert json.loads(generated.stdout)["items"] == slate["items"], generated.stderr
    assert "1 train" in run("data", "orders", "orders.csv", "--out", "data").stdout

    report = run("report", "events")
    if versions == "lowest":
        assert report.returncode == 0 and "slates" in report.stdout, report.stderr
    else:
        assert 'pip install ".[report]"' in report.stderr
        assert 'pip install ".[train]"' in run("train", ".", "--out", "out").stderr
