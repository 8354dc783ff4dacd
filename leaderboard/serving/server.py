"""Run a site under gunicorn, in this process."""

from collections.abc import Callable
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter


class Server(BaseApplication):
    def __init__(self, app: Flask, options: dict[str, Any]) -> None:
        self.app, self.options = app, options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            if name in self.cfg.settings:
                self.cfg.set(name, value)

    def load(self) -> Flask:
        return self.app


def run_server(
    app: Flask, host: str, port: int, options: dict[str, Any], on_ready: Callable[[str], None]
) -> None:
    """Serve with the gunicorn settings in `options`. `on_ready` gets the URL once the port is bound."""
    bind = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

    def when_ready(arbiter: Arbiter) -> None:
        on_ready(str(arbiter.LISTENERS[0]))

    Server(app, options | {"bind": bind, "when_ready": when_ready}).run()
