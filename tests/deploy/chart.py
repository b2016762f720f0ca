"""The Helm chart, rendered by the real helm."""

import subprocess
from pathlib import Path

import yaml

from tests.programs import program

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm" / "dmsg"


def helm(*arguments, values):
    command = [program("helm"), *arguments, "--set=image.repository=example/dmsg", "--values=-"]
    return subprocess.run(command, input=yaml.dump(values), capture_output=True, text=True, timeout=60)


def render(values, release="shop"):
    """The release's objects, by kind."""
    done = helm("template", release, CHART, "--namespace=web", values=values)
    assert done.returncode == 0, done.stderr
    return {each["kind"]: each for each in yaml.safe_load_all(done.stdout) if each}


def pod_of(objects):
    pod = objects["Deployment"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    return pod, container
