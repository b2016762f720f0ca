"""Three replicas behind nginx, configured as the manual says, following one S3 store under steady load."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from operator import gt

from dmsg.starter import STARTER_MODEL
from dmsg_catalog.store.versions import Store
from loadtest import traffic
from loadtest.server import running
from tests.deploy.chart import ROOT
from tests.programs import program
from tests.s3 import s3_server
from tests.servers import eventually, free_port, metric, serve

ADMIN = {"Authorization": "Bearer for-admins"}


def catalog(name):
    """A file whose ids all start with `name`, so that a slate shows which catalog it came from."""
    return "id,title\n" + "".join(f"{name}-{row},{name} jacket in size {row}\n" for row in range(20))


def nginx(folder, port, site, ready):
    folder.mkdir(exist_ok=True)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    site = site.replace("listen 80;", f"listen 127.0.0.1:{port};")
    http = "access_log off;" + "".join(f"{kind}_temp_path {kind};" for kind in kinds) + site
    (folder / "conf").write_text(f"daemon off; master_process off; pid pid; events {{}} http {{ {http} }}")
    command = [program("nginx"), "-p", folder, "-c", "conf", "-e", "stderr"]
    return running(command, f"http://127.0.0.1:{port}", ready=ready)


def balancer(folder, ports):
    (site,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs" / "operations.md").read_text(), re.DOTALL)
    site = re.sub(r"replica-(\d):8000", lambda name: f"127.0.0.1:{ports[int(name[1]) - 1]}", site)
    return nginx(folder, free_port(), site, "/readyz")


def gateway(folder, port, s3):
    """The replicas' only way to S3. Stopping it takes the store from them, while others can still write."""
    relay = f"proxy_pass {s3.endpoint}; proxy_set_header Host $http_host;"
    return nginx(folder, port, f"server {{ listen 80; location / {{ {relay} }} }}", "/status")


@contextmanager
def steady_load(url):
    """Yields the slates as they arrive, and fails at the end if any request did."""
    slates, stop = [], threading.Event()

    def keep(status, body):
        if status == 200:
            slates.append(json.loads(body))

    with ThreadPoolExecutor(1) as thread:
        sent = thread.submit(
            traffic.send, url, traffic.bodies(fill=True), seconds=180, rate=25, stop=stop, on_reply=keep
        )
        try:
            yield slates
        finally:
            stop.set()
    assert sent.result().statuses() == {200: len(slates)}


def add(server, item):
    edit = {"upsert": [{"id": item, "title": f"Scarf {item}"}]}
    return server.http.patch("/catalog/items", json=edit, headers=ADMIN)


def version_of(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()["version"]


def test_replicas_follow_one_store_through_swaps_restarts_and_an_outage(tmp_path, monkeypatch):
    program("nginx")
    seed, ports, s3_port = tmp_path / "seed.csv", [free_port() for _ in range(3)], free_port()
    seed.write_text(catalog("seed"))
    with ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(3))
        s3 = stack.enter_context(s3_server(tmp_path / "s3"))
        for file in STARTER_MODEL.iterdir():
            s3.client().put(f"model/{file.name}", file)
        link = stack.enter_context(gateway(tmp_path / "gateway", s3_port, s3))

        def start(port):
            options = "--model", s3.url("model"), "--store", s3.url("store"), "--catalog", seed
            env = {"DMSG_ADMIN_TOKEN": "for-admins", "DMSG_DRAIN_DELAY": "1"}
            return stack.enter_context(
                serve(*options, env=replace(s3, endpoint=link.url).env | env, port=port)
            )

        def all_replicas(name, **labels):
            return [metric(replica.http, name, **labels) for replica in replicas]

        def all_serve(version):
            eventually(lambda: all(all_replicas("dmsg_catalog_info", version=version)))
            eventually(lambda: slates and slates[-1]["catalog"] == version)

        replicas = list(threads.map(start, ports))  # they race to seed the empty store
        front = stack.enter_context(balancer(tmp_path / "balancer", ports))
        with steady_load(front.url) as slates:
            spring = version_of(
                front.http.put("/catalog?force=true", content=catalog("spring"), headers=ADMIN)
            )
            all_serve(spring)
            all_serve(version_of(front.http.post("/catalog/rollback", headers=ADMIN)))

            # Every replica writes at once, and no write is lost.
            edits = threads.map(add, replicas, ["seed-a", "seed-b", "seed-c"])
            assert [edit.status_code for edit in edits] == [200, 200, 200]
            all_serve(version_of(add(front, "seed-d")))
            assert all_replicas("dmsg_catalog_items") == [24, 24, 24]

            # A rolling restart. Each replica misses a change while it is down.
            for at, port in enumerate(ports):
                replicas[at].process.terminate()
                assert replicas[at].process.wait(20) == 0
                missed = version_of(add(front, f"seed-missed-{at}"))
                replicas[at] = start(port)
                all_serve(missed)

            link.process.kill()
            eventually(lambda: not any(all_replicas("dmsg_store_up")))
            served = all_replicas("dmsg_request_duration_seconds_count")
            assert add(front, "seed-refused").status_code == 503
            for name, value in s3.env.items():
                monkeypatch.setenv(name, value)
            Store(s3.url("store")).activate(spring)
            eventually(
                lambda: all(map(gt, all_replicas("dmsg_request_duration_seconds_count"), served, strict=True))
            )
            assert [replica.http.get("/readyz").status_code for replica in replicas] == [200, 200, 200]
            assert all_replicas("dmsg_catalog_items") == [27, 27, 27]

            stack.enter_context(gateway(tmp_path / "gateway", s3_port, s3))
            all_serve(spring)
            eventually(lambda: all(all_replicas("dmsg_store_up")))

    for slate in slates:
        source = "spring" if slate["catalog"] == spring else "seed"
        assert [item["id"].partition("-")[0] for item in slate["items"]] == [source] * len(slates[0]["items"])
