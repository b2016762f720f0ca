"""`dmsg serve` as an operator runs it."""

import json
import logging
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from click.testing import CliRunner

from dmsg.cli.serve import admin_token, command
from dmsg_service.process import logs
from tests.servers import error_of, eventually, free_port, metric, serve

SHOP = "id,title\n1,Green tea\n2,Tea pot\n3,Mug\n"


@pytest.fixture
def shop(tmp_path):
    (path := tmp_path / "shop.csv").write_text(SHOP)
    return path


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_out_of_the_box(tmp_path):
    """Also that counters do not saw-tooth between workers, and that the log keeps quiet about users."""
    with serve(
        env={"DMSG_ACCESS_LOG": "1", "DMSG_API_KEY": "key-1\n", "XDG_STATE_HOME": str(tmp_path)}
    ) as server:
        assert server.http.get("/stats").json()["p99_ms"] is None
        for _ in range(7):
            server.http.post(
                "/slate", json={"prompt": "private words"}, headers=bearer("key-1")
            ).raise_for_status()
        for _ in range(20):
            with httpx.Client(base_url=server.url, trust_env=False, verify=False) as fresh:
                assert metric(fresh, "dmsg_requests_total", route="/slate") == 7
        stats = server.http.get("/stats").json()
        assert stats["requests"] == 7
        assert 0 < stats["p50_ms"] <= stats["p95_ms"] <= stats["p99_ms"]
        assert server.http.get("/catalog", headers=bearer("key-1")).json()["sample"]

        [token] = re.findall(r"^Admin token for this run: (\S+)$", server.log(), re.MULTILINE)
        error_of(server.http.post("/catalog/rollback", headers=bearer(token)), 409, "cannot_roll_back")
        assert not list(tmp_path.iterdir())
        eventually(lambda: '"status": 409' in server.log())
        lines = [line for line in server.log().splitlines() if not line.startswith("Admin token")]
        assert not re.search(f"private|key-1|{re.escape(token)}", "\n".join(lines))
        records = [json.loads(line) for line in lines]
        assert [record["url"] for record in records if record["message"] == "ready"] == [server.url]
        assert [record["status"] for record in records if record["message"] == "request"] == [200] * 8 + [409]


def test_changes_to_a_files_catalog_survive_a_kill(shop, tmp_path):
    port, env = free_port(), {"DMSG_ADMIN_TOKEN": "admin-1", "XDG_STATE_HOME": str(tmp_path / "state")}
    with serve("--catalog", shop, port=port, env=env) as server:
        reply = server.http.patch("/catalog/items", json={"remove": ["2"]}, headers=bearer("admin-1"))
        server.process.kill()
        assert "admin-1" not in server.log()
    with serve("--catalog", shop, port=port, env=env) as server:
        slate = server.http.post("/slate", json={"prompt": "tea", "fill": True}).json()
        assert ({item["id"] for item in slate["items"]}, slate["catalog"]) == (
            {"1", "3"},
            reply.json()["version"],
        )
        assert str(tmp_path / "state") in server.log()
        assert server.http.post("/catalog/rollback", headers=bearer("admin-1")).json()["items"] == 3
    assert shop.read_text() == SHOP


def test_sigterm_fails_readiness_first_then_finishes_what_is_in_flight():
    body = b'{"prompt": "tea", "size": 100}'
    with serve("--drain-delay", "1") as server, ThreadPoolExecutor(8) as pool:
        address = ("127.0.0.1", server.http.base_url.port)

        def closed():
            with socket.socket() as probe:
                return probe.connect_ex(address) != 0

        with socket.create_connection(address, timeout=20) as late:  # still in flight once the port closes
            late.sendall(b"POST /slate HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body))
            replies = [pool.submit(server.http.post, "/slate", content=body) for _ in range(8)]
            eventually(lambda: metric(server.http, "dmsg_batch_size_count"))
            server.process.terminate()
            eventually(lambda: server.http.get("/readyz", headers={"Connection": "close"}).status_code == 503)
            assert server.http.post("/slate", json={"prompt": "tea"}).is_success
            eventually(closed)
            late.sendall(body)
            assert late.recv(4096).startswith(b"HTTP/1.1 200")
        assert {reply.result().status_code for reply in replies} == {200}
        assert server.process.wait(12) == 0


def test_failures_to_start_are_one_line(tmp_path):
    def failure(*args):
        result = subprocess.run(
            [sys.executable, "-m", "dmsg", "serve", *args], capture_output=True, text=True, timeout=60
        )
        assert result.returncode == 1
        [line] = [line for line in result.stderr.splitlines() if not line.startswith("{")]
        return line

    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "in use. Choose another --port" in failure("--port", str(busy.getsockname()[1]))
    assert "dmsg catalog build" in failure("--port", "0", "--store", str(tmp_path))


@pytest.mark.parametrize(
    "args",
    [
        ["--api-key", " "],
        ["--deadline", "nan"],
        ["--cors-origin", "shop.example"],
        ["--cors-origin", "https://shop.example/page"],
        ["--allowed-host", "https://shop.example"],
        ["--api-key", "same", "--admin-token", "same"],
    ],
)
def test_unsafe_options_are_usage_errors(args):
    assert CliRunner().invoke(command, args).exit_code == 2


@pytest.mark.parametrize(
    ("given", "address", "expected"),
    [(None, "127.0.0.1", "new"), (None, "::1", "new"), (None, "0.0.0.0", None), ("ours", "0.0.0.0", "ours")],
)
def test_a_token_is_generated_only_on_loopback(given, address, expected):
    token = admin_token(given, address)
    assert len(token) >= 32 if expected == "new" else token == expected


def test_every_option_is_also_a_variable():
    assert {option.envvar for option in command.params} == {
        f"DMSG_{option.name.upper()}" for option in command.params
    }


@pytest.mark.parametrize("formatter", [logs.JsonFormatter(), logs.TextFormatter()])
def test_logged_text_cannot_forge_a_line_or_steer_a_terminal(formatter):
    line = formatter.format(
        logging.makeLogRecord(
            {"msg": "refused", "levelname": "ERROR", "fields": {"cause": "a\nb\x1b[2J\ud800"}}
        )
    )
    assert line.isprintable()
    assert "cause" in line
