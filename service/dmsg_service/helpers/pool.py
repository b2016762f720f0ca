"""The service's helpers: how many there are, what they have loaded, and which one is free.

Half of a request is Python, so threads alone keep two cores busy at best. While a helper is loading,
or has failed, the service makes those slates itself.
"""

import logging
import socket
import subprocess
import sys
import threading
from collections.abc import Collection, Sequence

import orjson

from dmsg.inference.request import Slate
from dmsg_service.deployments.live import Live
from dmsg_service.helpers.messages import Errand, Pair, Versions, read_slates, write_order
from dmsg_service.process import memory

POLL = 0.1  # seconds between looks at what is being served
PATIENCE = 5.0  # seconds for a batch, which takes hundredths
FIRST_PAUSE, MAX_PAUSE = 1.0, 600.0  # seconds before a failed helper is replaced
MEMORY_SHARE = 0.5  # for all the processes. The rest is for swaps and builds

log = logging.getLogger(__name__)


class Helper:
    def __init__(self) -> None:
        self.serves: Collection[Versions] = ()
        self._busy = threading.Lock()
        self.failure: str | None = None
        self._socket, theirs = socket.socketpair()
        self._replies = self._socket.makefile("rb")
        # -P keeps the working directory's modules from being imported. A group of its own spares the
        # helper the terminal's Ctrl-C, so that it serves through the drain.
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __package__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,
            )

    def follow(self, pairs: Sequence[Pair]) -> None:
        """Returns once it serves these, or has failed."""
        wanted = {pair.versions for pair in pairs}
        if (status := self._process.poll()) is not None:
            self._fail(f"it ended with status {status}")
        if self.failure is None and wanted != self.serves:
            self.serves = ()
            with self._busy:
                reply = self._ask(pairs, None)
            if reply and (refusal := orjson.loads(reply)):
                self._fail(refusal)
            elif reply:
                self.serves = wanted

    def try_to_run(self, errand: Errand) -> bytes | None:
        """None if it is busy, lacks the errand's versions, or fails."""
        if errand.versions not in self.serves or not self._busy.acquire(blocking=False):
            return None
        try:
            return self._ask(errand, PATIENCE) if errand.versions in self.serves else None
        finally:
            self._busy.release()

    def kill(self) -> None:
        self.serves = ()
        self._process.kill()

    def close(self) -> None:
        self.kill()
        with self._busy:
            self._replies.close()
            self._socket.close()
        self._process.wait()

    def _ask(self, order: Errand | Sequence[Pair], patience: float | None) -> bytes | None:
        try:
            self._socket.settimeout(patience)
            self._socket.sendall(write_order(order) + b"\n")
            if (reply := self._replies.readline()).endswith(b"\n"):
                return reply
            self._fail("it ended")
        except OSError as error:
            self._fail(str(error))
        return None

    def _fail(self, cause: str) -> None:
        self.failure = self.failure or cause
        self.kill()


class Helpers:
    def __init__(self, live: Live, max_processes: int) -> None:
        self._live, self._max_processes = live, max_processes
        self._all: list[Helper] = []  # replaced, never changed, so any thread may read it
        self._stopped = threading.Event()
        self._keeper = threading.Thread(target=self._keep, name="helper-keeper", daemon=True)

    def wanted(self) -> int:
        """A helper is taken to need as much memory as the service has ever had."""
        fitting = int(MEMORY_SHARE * memory.limit() / memory.peak())
        processes = min(self._max_processes, self._live.current.model.samplers, fitting)
        return processes - 1 if processes and self._pairs() else 0

    def ready(self) -> int:
        """Those that have loaded what is being served."""
        served = {pair.versions for pair in self._pairs()}
        return sum(bool(served) and helper.serves == served for helper in self._all)

    def start(self) -> None:
        self._keeper.start()

    def stop(self) -> None:
        self._stopped.set()
        while self._keeper.is_alive():  # it may be waiting for one to load
            for helper in self._all:
                helper.kill()
            self._keeper.join(POLL)

    def run(self, errand: Errand) -> Sequence[Slate | None]:
        """None for each slate that no helper made."""
        for helper in self._all:
            if reply := helper.try_to_run(errand):
                return read_slates(reply)
        return [None] * len(errand.requests)

    def _keep(self) -> None:
        pause, next_pause = POLL, FIRST_PAUSE
        while not self._stopped.wait(pause):
            pause = POLL
            if (failure := self._tend()) and not self._stopped.is_set():
                pause, next_pause = next_pause, min(2 * next_pause, MAX_PAUSE)
                fields = {"cause": failure, "retry_in": pause}
                log.warning("a helper process failed, so fewer cores make slates", extra={"fields": fields})
        for helper in self._all:
            helper.close()

    def _tend(self) -> str | None:
        """One helper loads at a time, so that a swap takes one core. Says why, if one has failed."""
        count = self.wanted()
        for helper in self._all[count:]:
            self._dismiss(helper)
        if len(self._all) < count:
            try:
                self._all = [*self._all, Helper()]
            except OSError as error:  # no more processes or descriptors are allowed
                return str(error)
        for helper in self._all:
            helper.follow(self._pairs())
            if helper.failure:
                self._dismiss(helper)
                return helper.failure
        return None

    def _dismiss(self, helper: Helper) -> None:
        self._all = [other for other in self._all if other is not helper]
        helper.close()

    def _pairs(self) -> list[Pair]:
        serving, store, folder = self._live.current, self._live.location(), self._live.models.encoder
        encoder = str(folder) if folder else None
        return [
            Pair(model.version, str(model.package), encoder, catalog.version, store)
            for model, catalog in serving.pairs()
            if model.bound_by_python
        ]
