"""What holds for a folder must hold for S3, so the `store` fixture gives each in turn."""

import uuid

import pytest

from dmsg_catalog.store.versions import Store
from tests.s3 import s3_server


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(seaweed, monkeypatch):
    for name, value in seaweed.env.items():
        monkeypatch.setenv(name, value)
    return seaweed


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    return Store(
        tmp_path / "store" if request.param == "folder" else request.getfixturevalue("s3").url(uuid.uuid4())
    )


@pytest.fixture
def local(tmp_path):
    return Store(tmp_path / "store")
