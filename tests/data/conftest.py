import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from dmsg.cli import main


@pytest.fixture
def dmsg_data():
    return lambda *args: CliRunner().invoke(main, ["data", *map(str, args)], catch_exceptions=False)


class Files(SimpleHTTPRequestHandler):
    """Serves a folder. Under /cut/ it hangs up one byte early."""

    def translate_path(self, path):
        return super().translate_path(path.removeprefix("/cut"))

    def copyfile(self, source, outputfile):
        outputfile.write(source.read()[: -1 if self.path.startswith("/cut/") else None])

    def log_message(self, *args):
        pass


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The URL of tmp_path, on loopback."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
