import shutil
from pathlib import Path

import pytest


@pytest.fixture
def released(tmp_path):
    """A copy of what release 0.1 wrote."""
    return shutil.copytree(Path(__file__).with_name("0.1"), tmp_path / "0.1")
