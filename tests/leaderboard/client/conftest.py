import threading
from contextlib import ExitStack

import pytest
from click.testing import CliRunner
from werkzeug.serving import make_server

from leaderboard.cli import main
from leaderboard.client import credentials
from leaderboard.core.settings import Settings


@pytest.fixture
def new_settings(tmp_path_factory):
    """SQLite only: the client's behaviour does not depend on the database."""
    return lambda **values: Settings.model_construct(home=tmp_path_factory.mktemp("home"), **values)


@pytest.fixture(autouse=True)
def isolate_user_directories(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "XDG_CONFIG_HOME", "APPDATA"):
        monkeypatch.setenv(name, str(tmp_path / "config"))
    for name in ("PODIUM_SITE", "PODIUM_TOKEN"):
        monkeypatch.delenv(name, raising=False)


class RecordingServer:
    """Serves `app` on loopback and records each request. POSTs go to the apps in `post_overrides` first."""

    def __init__(self, app):
        self.app, self.post_overrides, self.requests = app, [], []
        self.server = make_server("127.0.0.1", 0, self, threaded=True)
        self.url = f"http://127.0.0.1:{self.server.port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def __call__(self, environ, start_response):
        self.requests.append(environ.copy())
        is_overridden = self.post_overrides and environ["REQUEST_METHOD"] == "POST"
        return (self.post_overrides.pop(0) if is_overridden else self.app)(environ, start_response)


@pytest.fixture
def serve_app():
    with ExitStack() as stack:

        def start(app):
            server = RecordingServer(app)
            stack.callback(server.server.shutdown)
            return server

        yield start


@pytest.fixture
def site_server(site, member, serve_app):
    """The site, with the member logged in on this machine."""
    server = serve_app(site.app)
    credentials.save_token(server.url, site.create_api_token(member))
    return server


@pytest.fixture
def run_command():
    def run(*arguments, status=0, input=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
