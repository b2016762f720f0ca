"""The Dockerfile's steps without Docker: each runs here, with the image's paths moved under one folder."""

import os
import re
import shutil
import subprocess
import sys
import time
import tomllib
from dataclasses import dataclass
from json import loads
from pathlib import Path

import pytest
import yaml
from dockerfile_parse import DockerfileParser
from dockerfile_parse.util import extract_key_values

from loadtest.server import running
from tests.deploy.chart import CHART, ROOT, pod_of, render
from tests.servers import eventually, free_port

PROBES = ("startup", "readiness", "liveness")


def steps(target):
    """The (instruction, argument) pairs that build a target."""
    stages = {}
    with (ROOT / "Dockerfile").open("rb") as file:
        for step in DockerfileParser(fileobj=file).structure:
            if step["instruction"] == "FROM":
                parent, _, name = step["value"].split()
                stage = stages[name] = list(stages.get(parent, []))
            elif step["instruction"] != "COMMENT":
                stage.append((step["instruction"], step["value"]))
    return stages[target]


@dataclass
class Image:
    root: Path
    env: dict

    def moved(self, text):
        return re.sub(r"(?<![\w/])(?=/(opt|src|tmp|mnt|home)\b)", str(self.root), text)

    def run_time(self, env):
        """The image's environment and more, for a server on loopback that may fetch nothing."""
        local = {"DMSG_HOST": "127.0.0.1", "DMSG_PORT": str(free_port()), "HF_HUB_OFFLINE": "1"}
        moved = {name: self.moved(value) for name, value in env.items()}
        assert {**self.env, **env}["DMSG_HOST"] == "0.0.0.0"
        return {**self.env, "HOME": self.moved("/home/dmsg"), **moved, **local}

    def start(self, command, env):
        bare = ["env", "-i", *(f"{name}={value}" for name, value in env.items())]
        return running([*bare, *command], f"http://127.0.0.1:{env['DMSG_PORT']}")


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    root = tmp_path_factory.mktemp("image")
    context, image = tmp_path_factory.mktemp("context"), Image(root, {"PATH": f"{root}:{os.defpath}"})
    for kept in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        copy(ROOT / kept, context / kept)
    (root / "python").symlink_to(Path(sys.executable).resolve())  # stands in for the base image
    folder = root
    for instruction, argument in steps("cpu"):
        argument = image.moved(argument)
        if instruction == "ENV":
            image.env |= extract_key_values(
                env_replace=True, args={}, envs=image.env, instruction_value=argument
            )
        elif instruction == "WORKDIR":
            folder = Path(argument)
            folder.mkdir(parents=True, exist_ok=True)
        elif instruction == "COPY":
            *sources, target = argument.split()
            for source in sources:
                copy(context / source, folder / target / (Path(source).name * target.endswith("/")))
        elif instruction == "RUN" and not argument.startswith(
            "useradd"
        ):  # that one would change this machine
            script, mounted = re.subn(r"^--mount=type=bind,\S+", "", argument)
            env = {**os.environ, **image.env, "UV_COMPILE_BYTECODE": "0"}  # compiling takes half a minute
            subprocess.run(["sh", "-c", script], cwd=context if mounted else folder, env=env, check=True)
    shutil.rmtree(context)
    return image


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    (shutil.copytree if source.is_dir() else shutil.copy)(source, target)


def test_the_image_starts_offline_without_torch_and_stops_on_sigterm(image):
    last = dict(steps("cpu"))
    env = image.run_time({})
    check = loads(last["HEALTHCHECK"].partition(" CMD ")[2])
    with image.start([*loads(last["ENTRYPOINT"]), *loads(last["CMD"])], env) as server:
        assert len(server.http.post("/slate", json={"prompt": "camera kit", "size": 4}).json()["items"]) == 4
        assert server.http.get("/").status_code == 200
        assert subprocess.run(check, env=env).returncode == 0
    assert server.process.returncode == 0
    assert subprocess.run(check, env=env, capture_output=True).returncode == 1
    installed = {path.name for path in image.root.glob("opt/dmsg/lib/*/site-packages/*")}
    assert "onnxruntime" in installed and "torch" not in installed


def test_the_chart_runs_the_image(image):
    """As a kubelet would: start the rendered command in the rendered environment, probe it, stop it."""
    secrets = {"api-key": "for-clients", "admin-token": "for-admins"}
    pod, container = pod_of(
        render(
            {
                "store": {"claim": "catalogs", "path": "shop", "seedWithSample": True},
                "apiKey": {"secret": "keys"},
                "adminToken": {"secret": "keys"},
                "shutdown": {"drainSeconds": 2},
            }
        )
    )
    env = {
        each["name"]: each.get("value") or secrets[each["valueFrom"]["secretKeyRef"]["key"]]
        for each in container["env"]
    }
    client, admin = ({"Authorization": f"Bearer {secret}"} for secret in secrets.values())
    mounts = [Path(image.moved(mount["mountPath"])) for mount in container["volumeMounts"]]
    before = set(image.root.rglob("*"))

    with image.start(container["command"], image.run_time(env)) as server:
        http = server.http
        start, ready, live = (container[f"{kind}Probe"]["httpGet"]["path"] for kind in PROBES)
        assert [http.get(path).status_code for path in (start, ready, live)] == [200, 200, 200]
        assert http.post("/slate", json={"prompt": "tea"}).status_code == 401
        assert http.put("/catalog", content="id,title\n1,Green tea\n", headers=admin).json()["items"] == 1

        stopped = time.monotonic()
        server.process.terminate()
        eventually(lambda: http.get(ready).status_code == 503)
        assert http.get(live).status_code == 200
        assert http.post("/slate", json={"prompt": "tea"}, headers=client).json()["items"][0]["id"] == "1"
        assert server.process.wait(pod["terminationGracePeriodSeconds"]) == 0
        assert time.monotonic() - stopped > 1.5
        assert all(loads(line) for line in server.log().splitlines())

    # The root is read-only, so every file written must lie in a volume.
    written = {
        path for path in set(image.root.rglob("*")) - before if path.is_file() and path.suffix != ".pyc"
    }
    assert written and all(any(path.is_relative_to(mount) for mount in mounts) for path in written)


@pytest.mark.parametrize("target", ["cpu", "gpu"])
def test_the_chart_and_the_image_agree(target):
    pod, _ = pod_of(render({}))
    assert dict(steps(target))["USER"] == "{runAsUser}:{runAsGroup}".format(**pod["securityContext"])
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


def test_gpu_builds_are_never_installed_beside_cpu_builds(image):
    env = {"PATH": image.env["PATH"], "UV_OFFLINE": "1"}
    done = subprocess.run(
        [ROOT / "scripts" / "install-gpu", image.env["VIRTUAL_ENV"]], env=env, capture_output=True, text=True
    )
    assert done.returncode == 1 and "has onnxruntime, a CPU build" in done.stderr
