"""Start a real server on loopback, wait until it is ready, and stop it."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from dmsg.errors import DmsgError
from dmsg_service import helpers

# Any other DMSG_ variable could point a test at the user's own store, or lock it out.
INHERITED = ("DMSG_DEVICE", "DMSG_ENCODER")
PATIENCE = 300.0  # seconds


@dataclass(frozen=True)
class Server:
    url: str
    process: subprocess.Popen[bytes]
    log_path: Path
    http: httpx.Client  # for this server: `server.http.get("/catalog")`

    def log(self) -> str:
        """Everything that the server has printed so far."""
        return self.log_path.read_text()

    def memory(self) -> int:
        """Resident bytes of the service and its helpers, mapped files included."""
        self.wait_for_helpers()
        return sum(each.memory_info().rss for each in (psutil.Process(self.process.pid), *self.helpers()))

    def helpers(self) -> list[psutil.Process]:
        return children_running(helpers.__name__, self.process.pid)

    def wait_for_helpers(self) -> None:
        """They load in the background, after a start or a swap. A server that is not DMSG has none."""
        give_up = time.monotonic() + PATIENCE
        while time.monotonic() < give_up:
            wanted_and_ready = re.findall(
                r"^dmsg_helpers\w* (.+)", self.http.get("/metrics").text, re.MULTILINE
            )
            if len(set(wanted_and_ready)) < 2:
                return
            time.sleep(0.05)
        raise DmsgError(f"the helper processes did not become ready. The server printed:\n{self.log()}")


def children_running(module: str, parent: int | None = None) -> list[psutil.Process]:
    """Of this process, by default."""
    found = []
    for child in psutil.Process(parent).children():
        with suppress(psutil.Error):  # it has just ended
            if module in child.cmdline():
                found.append(child)
    return found


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def serve(
    *args: str | Path, env: Mapping[str, str] | None = None, port: int | None = None
) -> AbstractContextManager[Server]:
    """Run `dmsg serve` with these options, on a free port unless one is given."""
    port = port or free_port()
    command = [sys.executable, "-m", "dmsg", "serve", "--port", str(port), *args]
    return running(command, f"http://127.0.0.1:{port}", env=env)


@contextmanager
def serve_apart(*args: str) -> Iterator[Server]:
    """A process, or a thread, starts on the cores of the thread that starts it."""
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise DmsgError("this needs two cores: one for the service, and one for the sender")
    try:
        os.sched_setaffinity(0, cores[:1])
        with serve(*args) as server:
            os.sched_setaffinity(0, cores[-1:])
            yield server
    finally:
        os.sched_setaffinity(0, cores)


@contextmanager
def running(
    command: Sequence[str | Path],
    url: str,
    *,
    env: Mapping[str, str] | None = None,
    ready: str = "/readyz",
    patience: float = PATIENCE,
) -> Iterator[Server]:
    """Run any command that serves `url`, from the moment that its `ready` path answers 200."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith("DMSG_") or k in INHERITED}
    with (
        tempfile.NamedTemporaryFile(prefix="dmsg-", suffix=".log") as log,
        httpx.Client(base_url=url, timeout=60, trust_env=False) as http,
        subprocess.Popen(command, stdout=log, stderr=log, env={**kept, **(env or {})}) as process,
    ):
        try:
            server = Server(url, process, Path(log.name), http)
            _wait_until_ready(server, ready, time.monotonic() + patience)
            yield server
        finally:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()


def _wait_until_ready(server: Server, path: str, give_up: float) -> None:
    while server.process.poll() is None and time.monotonic() < give_up:
        try:
            if server.http.get(path).status_code == 200:
                return
        except httpx.TransportError:
            pass  # not listening yet
        time.sleep(0.02)
    raise DmsgError(f"the server did not become ready. It printed:\n{server.log()}")
