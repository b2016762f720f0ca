"""The real service under a real uvicorn, in this process, so that tests can hold or break its samplers."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import httpx
import pytest

from dmsg.errors import ModelError
from dmsg.inference.generator import generate
from dmsg_catalog.reading import items_from_records
from dmsg_catalog.store.versions import Store
from dmsg_service.deployments import live, models
from dmsg_service.deployments.source import Origin
from dmsg_service.process.server import Server
from dmsg_service.scheduling import samplers
from dmsg_service.settings import Settings
from dmsg_service.state import Service, assemble
from tests.servers import eventually


@dataclass
class Local:
    url: str
    http: httpx.Client
    admin: httpx.Client
    service: Service
    store: Store

    def slate(self, prompt="camera kit", **fields):
        return self.http.post("/slate", json={"prompt": prompt, **fields})

    def ids(self, **fields):
        return {item["id"] for item in self.slate(**fields).raise_for_status().json()["items"]}

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.http.base_url.port), timeout=20)


@contextmanager
def running(model, folder, catalog, **settings):
    store = Store(folder)
    store.seed(catalog, model.space, sample=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(models, "load_model", lambda *_, **__: model)  # the starter, loaded once for all tests
        usual = {"admin_token": "admin-secret", "max_processes": 1}  # no test can hold a helper's sampler
        service = assemble(Settings(**usual | settings), Origin(store=str(folder)))
    ready = threading.Event()
    server = Server(service, ready.set)
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    options = {"base_url": url, "timeout": 60, "trust_env": False, "verify": False}  # skips loading CAs
    try:
        assert ready.wait(30)
        with (
            httpx.Client(**options) as http,
            httpx.Client(**options, headers={"Authorization": "Bearer admin-secret"}) as admin,
        ):
            yield Local(url, http, admin, service, store)
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="session")
def shared(model, sample_catalog, tmp_path_factory):
    """For tests that change nothing."""
    with running(model, tmp_path_factory.mktemp("store"), sample_catalog) as local:
        yield local


@pytest.fixture
def start(model, sample_catalog, tmp_path, monkeypatch):
    """`start(**settings)` gives a service of the test's own, on the store `tmp_path / "store"`."""
    monkeypatch.setattr(live, "POLL", 0.02)
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(
            running(model, tmp_path / "store", sample_catalog, **settings)
        )


@pytest.fixture
def add_version(model):
    """Builds a small version whose ids all start with `prefix`, without activating it."""

    def add(store, prefix, space=model.space):
        records = [{"id": f"{prefix}{n}", "title": f"{prefix} thing number {n}"} for n in range(20)]
        return store.build(items_from_records(records)[0], space, activate=False).version

    return add


@dataclass
class Gate:
    """Stands between the samplers and `generate`. A batch with the prompt "hold" waits until `release`."""

    clients: ThreadPoolExecutor
    batches: list = field(default_factory=list)  # the prompts of each
    opened: threading.Event = field(default_factory=threading.Event)

    def __call__(self, model, catalog, requests, **options):
        prompts = [request.prompt for request in requests]
        self.batches.append(prompts)
        if "hold" in prompts:
            assert self.opened.wait(60)
        if "fail" in prompts:
            raise RuntimeError("a private detail")
        if "not a number" in prompts:
            return [ModelError("a private detail")]
        if "die" in prompts:
            raise SystemExit
        return generate(model, catalog, requests, **options)

    def hold_every_sampler(self, local, **fields):
        """Returns the futures of the requests being held."""
        held = []
        for _ in range(local.service.live.current.model.samplers):
            before = len(self.batches)
            held.append(self.clients.submit(local.slate, "hold", **fields))
            eventually(lambda before=before: len(self.batches) > before)
        return held

    def release(self):
        self.opened.set()


@pytest.fixture
def gate(start, monkeypatch):  # after `start`, so that it opens before the service stops
    with ThreadPoolExecutor(64) as clients:
        gate = Gate(clients)
        monkeypatch.setattr(samplers, "generate", gate)
        yield gate
        gate.release()
