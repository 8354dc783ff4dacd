"""leaderboard serve"""

from functools import partial
from pathlib import Path

import click

from leaderboard.commands.options import port_option
from leaderboard.commands.ports import wait_for_free_port
lazy from leaderboard import gunicorn_config
lazy from leaderboard.app import create_app
lazy from leaderboard.core.settings import load_settings
lazy from leaderboard.serving.server import run_server
lazy from leaderboard.serving.site_url import announce_site


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="The IP address to listen on.")
@port_option
@click.option("--workers", type=click.IntRange(1), help="Worker processes.  [default: one per core, up to 4]")
@click.option(
    "--link-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the first organizer's link to this private file, to keep it out of a log.",
)
def serve_site(host: str, port: int, workers: int | None, link_file: Path | None) -> None:
    """Migrate the database and serve the site with gunicorn.

    Until the site has an organizer, this prints a one-time link that creates the first one.
    """
    settings = load_settings()
    wait_for_free_port(host, port, "Stop it, or add --port NUMBER.")
    on_ready = partial(announce_site, settings, link_file=link_file)
    options = vars(gunicorn_config) | {"workers": workers or gunicorn_config.workers}
    run_server(create_app(settings), host, port, options, on_ready)
