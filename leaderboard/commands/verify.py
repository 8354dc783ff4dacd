"""leaderboard verify"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
lazy from sqlalchemy.orm import Session

from leaderboard.commands.output import echo_sanitized
from leaderboard.commands.site_session import open_site
from scorer.errors import InputError
from scorer.messages import format_count
lazy from leaderboard.core.settings import Settings
lazy from leaderboard.database.connection import open_session
lazy from leaderboard.operations import verification
lazy from leaderboard.operations.transfer import restore_backup


@click.command("verify")
@click.argument("backup", required=False, type=click.Path(path_type=Path))
def verify_site(backup: Path | None) -> None:
    """Verify every checksum and quota, and rescore every stored run.

    It checks the site, which may be serving, or a BACKUP, which it restores to a temporary directory. It
    prints each error, and exits 1 if there is one. It also lists the runs that keep their scores although
    their files would now be rejected or read differently; these are not errors.
    """
    with _open_backup(backup) if backup else open_site() as db:
        report = verification.verify_site(db)
    for line in (*report.notices, *report.errors):
        echo_sanitized(line)
    totals = (
        f"{format_count(report.run_count, 'run')}, {format_count(report.task_version_count, 'task version')} "
        f"and {format_count(report.release_count, 'release')}"
    )
    if report.errors:
        raise InputError(f"Found {format_count(len(report.errors), 'error')} in {totals}.")
    click.echo(f"Checked {totals}: no errors.")


@contextmanager
def _open_backup(backup: Path) -> Iterator[Session]:
    with tempfile.TemporaryDirectory(prefix="podium-verify-") as directory:
        settings = Settings.model_construct(home=Path(directory))
        restore_backup(backup, settings)
        with open_session(settings) as db:
            yield db
