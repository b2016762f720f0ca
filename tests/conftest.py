import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
SLOWEST = ("training", "front", "deploy", "playground")  # folders


def pytest_collection_modifyitems(items):
    """The slowest go first, so that no process is left working alone at the end."""
    items.sort(key=lambda item: item.path.parent.name not in SLOWEST)


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Tests get their own cache and state, but share the user's Hugging Face downloads."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(cache / "huggingface")))
        for name in ("XDG_CACHE_HOME", "XDG_STATE_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp(name.lower())))
        for name in [name for name in os.environ if name.startswith("DMSG_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def model():
    from dmsg.api import open_model

    return open_model(None, device="cpu")


@pytest.fixture(scope="session")
def sample_catalog(model):
    from dmsg.starter import SAMPLE_CATALOG
    from dmsg_catalog.store.cache import open_file

    return open_file(SAMPLE_CATALOG, model.space)
