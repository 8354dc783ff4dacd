"""leaderboard backup, restore and move"""

from collections.abc import Mapping
from pathlib import Path

import click

from scorer.messages import format_count
lazy from leaderboard.core import clock
lazy from leaderboard.core.settings import load_settings
lazy from leaderboard.operations import transfer


def _format_row_counts(counts: Mapping[str, int]) -> str:
    nouns_by_table = {"competitions": "competition", "users": "account", "teams": "team", "runs": "run"}
    return ", ".join(format_count(counts[table], noun) for table, noun in nouns_by_table.items())


@click.command("backup")
@click.argument("file", type=click.Path(path_type=Path))
def create_backup(file: Path) -> None:
    """Write the whole site to one new file, while it keeps serving.

    If FILE is a directory, the backup is written there and named by date and time. It contains the hidden
    labels and the site's secret key, so only its owner can read it.
    """
    if file.is_dir():
        file /= f"podium-{clock.now():%Y%m%dT%H%M%SZ}.sqlite3"
    counts = transfer.create_backup(load_settings(), file)
    click.echo(f"Backed up {_format_row_counts(counts)} to {file}")


@click.command("restore")
@click.argument("file", type=click.Path(path_type=Path))
def restore_backup(file: Path) -> None:
    """Restore a backup to an empty site, atomically.

    The site may be on SQLite or PostgreSQL, whichever the backup came from. A backup made by an earlier
    Podium is migrated. Start the server afterwards.
    """
    click.echo(f"Restored {_format_row_counts(transfer.restore_backup(file, load_settings()))}.")


@click.command("move")
@click.argument("url")
def move_site(url: str) -> None:
    """Move the site to PostgreSQL, or to another empty database.

    URL has the form postgresql://USER@HOST/NAME.

    Writes wait during the copy. The old database then keeps its data and rejects every write, so a
    server that still uses it loses nothing. Give a password in PGPASSWORD or ~/.pgpass, where other users
    of the machine cannot see it.
    """
    if "://" not in url:
        raise click.BadParameter("It must have the form postgresql://USER@HOST/NAME.", param_hint="URL")
    settings = load_settings()
    counts = transfer.move_site(settings, settings.model_copy(update={"database_url": url}))
    click.echo(
        f"Moved {_format_row_counts(counts)}. Set PODIUM_DATABASE_URL to that URL and restart the server."
    )
