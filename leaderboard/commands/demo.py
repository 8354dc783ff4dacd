"""leaderboard demo"""

import os
import shutil
import sys
import tempfile
from pathlib import Path
lazy from concurrent.futures import ProcessPoolExecutor
lazy from multiprocessing import get_context

import click

from leaderboard.commands.options import port_option
from leaderboard.commands.ports import wait_for_free_port
lazy from leaderboard import gunicorn_config
lazy from leaderboard.app import create_app
lazy from leaderboard.core.settings import Settings
lazy from leaderboard.demo.populate import populate_site
lazy from leaderboard.serving.server import run_server


def _has_display() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


@click.command("demo")
@port_option
@click.option("--open", "opens_browser", is_flag=True, help="Also open the site in a browser.")
def serve_demo(port: int, opens_browser: bool) -> None:
    """Serve a populated example site, with no download.

    It ignores every PODIUM_ setting, and keeps its state in a temporary directory that is deleted on exit.
    """
    wait_for_free_port("127.0.0.1", port, "Stop it, or add --port NUMBER (PORT=NUMBER with make).")
    click.echo("Preparing the example competition...", err=True)
    home, main_pid = Path(tempfile.mkdtemp(prefix="podium-demo-")), os.getpid()
    try:
        settings = Settings.model_construct(home=home)
        app = create_app(settings)
        # The duplicate search starts a thread pool, which would hang the workers that this process forks.
        # A forked child shares the modules imported so far, which a spawned one would import again.
        with ProcessPoolExecutor(1, mp_context=get_context("fork")) as pool:
            demo = pool.submit(populate_site, settings).result()
        for name, content in demo.sample_runs.items():
            (home / name).write_bytes(content)

        def print_logins(url: str) -> None:
            click.echo(f"The demo is at {url}/c/demo/")
            for role, (email, password) in demo.logins.items():
                click.echo(f"  {role + ' login:':<17}{email}  password: {password}")
            for name in demo.sample_runs:
                click.echo(f"  {'a RUN to upload:':<17}{home / name}")
            click.echo("Ctrl-C stops it.")
            if opens_browser and _has_display():
                click.launch(f"{url}/c/demo/")

        run_server(app, "127.0.0.1", port, vars(gunicorn_config) | {"workers": 2}, print_logins)
    finally:
        if os.getpid() == main_pid:  # a forked worker also runs this block when it exits
            shutil.rmtree(home)
