import shutil

import pytest

from dmsg.api import open_model
from dmsg.starter import STARTER_MODEL
from tests.inference.jobs import OLD_STARTER


@pytest.fixture(scope="session")
def float_model():
    """The GPU's code path (float graph, IO binding, fixed buckets), on the CPU provider."""
    return open_model(None, device="cpu", precision="float")


@pytest.fixture
def package(tmp_path):
    """A copy of the starter model, to damage."""
    return shutil.copytree(STARTER_MODEL, tmp_path / "model")


@pytest.fixture(scope="session")
def paper_model():
    """The paper's network at a small size: release 0.1's starter."""
    return open_model(OLD_STARTER, device="cpu")


@pytest.fixture(scope="session")
def float_paper_model():
    return open_model(OLD_STARTER, device="cpu", precision="float")
