"""docs/guide.md, typed into one shell in an empty folder. Only its ports and training steps differ."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from dmsg.inference.package.manifest import read_manifest
from tests.events.logs import stored
from tests.programs import program
from tests.servers import eventually, free_port

GUIDE = Path(__file__).parents[2] / "docs/guide.md"
DONE = "<done>"


@pytest.fixture
def shell(tmp_path):
    """Runs commands, and gives what they printed. The first one to fail ends the shell."""
    env = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "no_proxy": "127.0.0.1",
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(["bash", "-e"], cwd=tmp_path, env=env, start_new_session=True, **pipes) as bash:

        def run(commands):
            print(f"{commands}\necho '{DONE}'", file=bash.stdin, flush=True)
            printed = ""
            while not printed.endswith(f"{DONE}\n"):
                line = bash.stdout.readline()
                assert line, f"{commands}\nfailed:\n{printed}"
                printed += line
            return printed

        yield run
        with suppress(ProcessLookupError):
            os.killpg(bash.pid, signal.SIGKILL)


def add_a_suggestion(chromium, url):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(url)
        first = page.get_by_role("listitem").first
        title = first.inner_text()
        first.get_by_role("button").click()
        expect(first).not_to_have_text(title)


def test_the_guide_runs_as_written(shell, tmp_path):
    chromium, port = program("chromium"), free_port()
    text = GUIDE.read_text().replace("8000", str(port)).replace("8080", str(free_port()))
    blocks = re.findall(r"^```sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    exports, check, serve, widget, train, experiment, report, promote, stop = blocks

    shell(f"export DMSG_PORT={port}\n{exports}")
    assert "Roles: " in shell(check)
    assert '"slate_id"' in shell(serve + widget)
    assert "completion" in shell(
        "export OMP_NUM_THREADS=1\n" + train.replace("dmsg train", "dmsg train --steps 5")
    )
    shell(experiment)

    add_a_suggestion(chromium, re.search(r"Open <(.*?)>", text)[1])
    [added] = eventually(lambda: stored(tmp_path / "events", "events"))
    basket = ["cam-01", added["item"]]
    eventually(lambda: basket in [slate["context"] for slate in stored(tmp_path / "events", "slates")])
    assert re.search(r"Experiment basket.*adds per slate +0\.5000", shell(report), re.DOTALL)

    shell(promote)
    serving = httpx.get(f"http://127.0.0.1:{port}/stats", trust_env=False).json()
    trained = read_manifest(tmp_path / "model").version
    assert (serving["model"], serving["experiment"]) == (trained, None)
    shell(f"{stop}wait $SERVICE")
