import pytest

from dmsg_catalog.reading import Columns, read_items


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("reading") / "upload"  # no suffix

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_items(path, Columns(**options))

    return read
