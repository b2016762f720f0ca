"""Three replicas behind nginx, configured as the manual says, following one S3 store under steady load."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from dmsg.starter import STARTER_MODEL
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


def nginx(folder, ports):
    (site,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs" / "operations.md").read_text(), re.DOTALL)
    address, replicas = f"127.0.0.1:{free_port()}", iter(ports)
    site = re.sub(r"replica-\d:8000", lambda _: f"127.0.0.1:{next(replicas)}", site)
    site = site.replace("listen 80;", f"listen {address};")
    paths = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    config = f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {paths} {site} }}"
    (folder / "nginx.conf").write_text(config)
    return running([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"], f"http://{address}")


@contextmanager
def steady_load(url):
    """Yields the slates as they arrive, and fails at the end if any request did."""
    slates, stop = [], threading.Event()

    def keep(status, body):
        if status == 200:
            slates.append(json.loads(body))

    with ThreadPoolExecutor(1) as thread:
        sent = thread.submit(
            traffic.send, url, traffic.bodies(), seconds=180, rate=25, stop=stop, on_reply=keep
        )
        try:
            yield slates
        finally:
            stop.set()
    assert sent.result().statuses() == {200: len(slates)}


def test_replicas_follow_one_store_through_swaps_restarts_and_an_outage(tmp_path):
    program("nginx")
    seed, ports, s3_port = tmp_path / "seed.csv", [free_port() for _ in range(3)], free_port()
    seed.write_text(catalog("seed"))
    with ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(3))
        s3 = stack.enter_context(s3_server(tmp_path / "s3", s3_port))
        for file in filter(lambda path: path.is_file(), STARTER_MODEL.rglob("*")):
            s3.client().put(f"model/{file.relative_to(STARTER_MODEL)}", file)

        def start(port):
            options = "--model", s3.url("model"), "--store", s3.url("store"), "--catalog", seed
            env = {**s3.env, "DMSG_ADMIN_TOKEN": "for-admins", "DMSG_DRAIN_DELAY": "1"}
            return stack.enter_context(serve(*options, env=env, port=port))

        replicas = list(threads.map(start, ports))  # they race to seed the empty store
        front = stack.enter_context(nginx(tmp_path, ports)).http
        names = {front.get("/catalog").json()["version"]: "seed"}  # of each version's catalog

        def everywhere(reply, name):
            """Wait until every replica serves the version that an admin's request made."""
            assert reply.status_code == 200, reply.text
            version = reply.json()["version"]
            names[version] = name
            eventually(lambda: all(each.http.get("/stats").json()["catalog"] == version for each in replicas))
            eventually(lambda: slates and slates[-1]["catalog"] == version)

        def add(http, item):
            edit = {"upsert": [{"id": item, "title": f"Scarf {item}"}]}
            return http.patch("/catalog/items", json=edit, headers=ADMIN)

        def store_is(up):
            eventually(lambda: all(metric(each.http, "dmsg_store_up") == up for each in replicas), 40)

        with steady_load(str(front.base_url)) as slates:
            everywhere(front.put("/catalog", content=catalog("spring"), headers=ADMIN), "spring")
            everywhere(front.post("/catalog/rollback", headers=ADMIN), "seed")

            # Every replica writes at once, and no write is lost.
            edits = list(threads.map(lambda at: add(replicas[at].http, f"seed-at-{at}"), range(3)))
            names |= {edit.raise_for_status().json()["version"]: "seed" for edit in edits}
            everywhere(last := add(front, "seed-last"), "seed")
            assert last.json()["items"] == 24

            # A rolling restart. Each replica misses a change while it is down.
            for at, port in enumerate(ports):
                replicas[at].process.terminate()
                assert replicas[at].process.wait(20) == 0
                missed = add(front, f"seed-missed-{at}")
                replicas[at] = start(port)
                everywhere(missed, "seed")
            eventually(
                lambda: all(metric(each.http, "dmsg_request_duration_seconds_count") for each in replicas)
            )

            s3.process.kill()
            s3.process.wait()
            store_is(up=False)
            served = len(slates)
            assert add(front, "seed-refused").status_code == 503
            assert all(each.http.get("/readyz").status_code == 200 for each in replicas)
            eventually(lambda: len(slates) > served + 25)

            stack.enter_context(s3_server(tmp_path / "s3", s3_port))
            store_is(up=True)
            everywhere(last := add(front, "seed-after"), "seed")
            assert last.json()["items"] == 28

    assert set(names.values()) == {"seed", "spring"}
    for slate in slates:
        assert {item["id"].partition("-")[0] for item in slate["items"]} == {
            names.get(slate["catalog"], "seed")
        }
