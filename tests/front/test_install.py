"""The project as users get it: outside the checkout, and without torch."""

import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.servers import eventually, free_port

ROOT = Path(__file__).parents[2]


def uv(*args):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, args)], check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_serves_and_generates(source, tmp_path):
    if source == "wheel":
        uv("build", "--wheel", ROOT, "--out-dir", tmp_path)
    elif not (ROOT / ".git").exists():
        pytest.skip("this copy is not a git clone")
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    wanted = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    uv("pip", "install", "--python", tmp_path / "venv", "--constraint", ROOT / "constraints.txt", wanted)
    assert not list(tmp_path.glob("venv/lib/*/site-packages/torch"))
    command, place = tmp_path / "venv/bin/dmsg", {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": ""}}

    slate = json.loads(
        subprocess.check_output([command, "generate", "green tea", "--seed", "1", "--json"], **place)
    )
    assert len(slate["items"]) == 5
    for name in ("train", "export"):
        refused = subprocess.run(
            [command, name, ".", "--out", "out"], capture_output=True, text=True, **place
        )
        assert refused.returncode == 1 and 'pip install ".[train]"' in refused.stderr

    url = f"http://127.0.0.1:{(port := free_port())}"
    with subprocess.Popen([command, "serve", "--port", str(port)], **place) as server:
        try:
            with httpx.Client(base_url=url, transport=httpx.HTTPTransport(retries=8), timeout=60) as http:
                eventually(lambda: http.get("/readyz").is_success)
                assert http.post("/slate", json={"prompt": "green tea", "seed": 1}).json() == slate
                assert "<title>" in http.get("/").text
        finally:
            server.terminate()
