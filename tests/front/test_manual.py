"""The manual's examples run as they are written."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.servers import free_port

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_the_readmes_commands_give_its_reply(tmp_path):
    readme, port = PAGES[0], free_port()
    commands = [line for block in blocks(readme, "sh") for line in block.replace("\\\n", "").splitlines()]
    [start], [request] = ([line for line in commands if line.startswith(s)] for s in ("make serve", "curl"))
    (tmp_path / "products.csv").write_text("id,title\n1,Green tea\n2,Teapot\n")
    (tmp_path / "bin").symlink_to(Path(sys.executable).parent)
    (tmp_path / ".serve").touch()  # this environment is installed already
    env = {
        **os.environ,
        "VENV": str(tmp_path),
        "DMSG_PORT": str(port),
        "PATH": f"{tmp_path}/bin:{os.environ['PATH']}",
    }

    with subprocess.Popen(start, shell=True, cwd=ROOT, env=env, start_new_session=True) as server:
        try:
            with httpx.Client(transport=httpx.HTTPTransport(retries=9), timeout=60) as http:
                http.get(f"http://127.0.0.1:{port}/readyz").raise_for_status()
            reply = json.loads(subprocess.check_output(request.replace("8000", str(port)), shell=True))
        finally:
            os.killpg(server.pid, signal.SIGTERM)
    shown = json.loads(blocks(readme, "json")[0])
    assert list(reply) == list(shown) and reply["model"] == shown["model"]
    # Another CPU's kernels may round differently, and so change a close call.
    assert (
        len({item["id"] for item in reply["items"]} & {item["id"] for item in shown["items"]})
        >= len(shown["items"]) - 1
    )

    [generate] = [line for line in commands if line.startswith("dmsg generate")]
    assert "Green tea" in subprocess.check_output(generate, shell=True, cwd=tmp_path, env=env, text=True)


def test_the_python_example_runs(capsys):
    exec(blocks(ROOT / "docs/python.md", "python")[0], {})
    assert len(capsys.readouterr().out.splitlines()) == 7


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], anchor


def test_the_layout_names_the_folders_that_there_are():
    rows = re.findall(
        r"^\| `([\w/]+)/` \|.*\| (.*) \|$", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE
    )
    named = {
        folder: set(re.findall(r"`(\w+)/`", inside)) for folder, inside in rows if (ROOT / folder).is_dir()
    }
    assert len(named) == 8
    for folder, inside in named.items():
        assert inside == {path.name for path in (ROOT / folder).glob("[!_.]*/") if path.is_dir()}, folder
