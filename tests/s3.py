"""A real S3 server for tests: SeaweedFS on loopback, with explicit keys and no telemetry."""

import json
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from obstore.exceptions import BaseError
from obstore.store import S3Store

from loadtest.server import free_port
from tests.programs import program

BUCKET = "dmsg-test"
KEY, SECRET = "test-key", "test-secret"


@dataclass(frozen=True)
class S3:
    endpoint: str
    process: subprocess.Popen

    @property
    def env(self):
        """With keys given, no client asks a metadata service. One that did would reach only this server."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ENDPOINT_URL_S3": self.endpoint,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_METADATA_ENDPOINT": self.endpoint,
        }

    def url(self, prefix):
        return f"s3://{BUCKET}/{prefix}"

    def client(self, retries=4):
        """Like any S3, a new SeaweedFS now and then answers 500."""
        return S3Store(
            BUCKET,
            endpoint=self.endpoint,
            region="us-east-1",
            access_key_id=KEY,
            secret_access_key=SECRET,
            client_options={"allow_http": True},
            retry_config={"max_retries": retries},
        )


@contextmanager
def s3_server(folder: Path, port=None):
    """Yields an S3 with one bucket. Started again on the same folder, it has the same data.

    A new SeaweedFS holds back writes for its first 15 seconds or so.
    """
    weed = program("weed")
    folder.mkdir(parents=True, exist_ok=True)
    identity = {
        "name": "test",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    ports["s3.port"] = port or ports["s3.port"]
    options = {
        **ports,
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 256,
        "volume.max": 64,
        "s3": "true",
        "s3.config": folder / "s3.json",
        "s3.port.iceberg": 0,
    }
    command = [weed, "server", *(f"-{name}={value}" for name, value in options.items())]
    with (
        (folder / "weed.log").open("wb") as log,
        subprocess.Popen(command, stdout=log, stderr=log, cwd=folder) as process,
    ):
        try:
            server = S3(f"http://127.0.0.1:{ports['s3.port']}", process)
            _wait_until_writable(server, f"http://127.0.0.1:{ports['filer.port']}", folder / "weed.log")
            yield server
        finally:
            process.kill()
            for number in ports.values():  # it has no option to put these elsewhere
                for socket in Path("/tmp").glob(f"seaweedfs-*-{number}.sock"):
                    socket.unlink(missing_ok=True)


def _wait_until_writable(server, filer, log):
    give_up = time.monotonic() + 60
    while server.process.poll() is None and time.monotonic() < give_up:
        with suppress(httpx.TransportError, BaseError, OSError):
            httpx.post(f"{filer}/buckets/{BUCKET}/", trust_env=False)  # a folder there is a bucket
            server.client(retries=0).put("ready", b"ready")
            return
        time.sleep(0.1)
    pytest.fail(f"SeaweedFS did not start:\n{log.read_text()[-3000:]}")
