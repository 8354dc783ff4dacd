"""Options that several commands share."""

import click

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 selects a free port."
)
