"""leaderboard privacy-notice"""

from pathlib import Path

import click

from leaderboard.commands.manage.inputs import read_file_text
from leaderboard.commands.output import echo_sanitized
from leaderboard.commands.site_session import open_site
from scorer.commands.options import PATH
from scorer.errors import InputError
lazy from leaderboard.accounts import privacy


@click.command("privacy-notice")
@click.argument("file", type=PATH, required=False)
@click.option("--reset", is_flag=True, help="Restore the default notice.")
def edit_privacy_notice(file: Path | None, reset: bool) -> None:
    """Print the site's privacy notice, or replace it with the Markdown in FILE."""
    if file and reset:
        raise click.UsageError("Give FILE or --reset, not both.")
    markdown = read_file_text(file) if file else ""
    if file and not markdown.strip():
        raise InputError(f"{file} is empty. To restore the default notice, use --reset.")
    with open_site() as db:
        if file or reset:
            privacy.save_privacy_notice(db, markdown)
            echo_sanitized("The privacy notice is saved.", err=True)
        else:
            echo_sanitized(privacy.get_privacy_notice(db))
