import shutil

import pytest

from dmsg.api import open_model
from dmsg.starter import STARTER_MODEL


@pytest.fixture(scope="session")
def float_model():
    """The GPU's code path (float graph, IO binding, fixed buckets), on the CPU provider."""
    return open_model(None, device="cpu", precision="float")


@pytest.fixture
def package(tmp_path):
    """A copy of the starter model, to damage."""
    return shutil.copytree(STARTER_MODEL, tmp_path / "model")
