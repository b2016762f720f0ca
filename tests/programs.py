"""The programs that tests drive, which .ci/tools installs."""

import os
import shutil
from pathlib import Path

import pytest

TOOLS = Path(__file__).parent.parent / ".tools" / "bin"


def program(name):
    """The program's path. Without it the test skips, or in CI fails."""
    path = shutil.which(name, path=TOOLS) or shutil.which(name)
    if path is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"needs `{name}`: run .ci/tools, or put it on PATH")
    return path
