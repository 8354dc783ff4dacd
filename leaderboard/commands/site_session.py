"""Open the site's database for a command that runs on the server.

`leaderboard --help` imports every command module, so these modules import the services lazily.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
lazy from sqlalchemy.orm import Session

from leaderboard.commands.progress import show_progress
lazy from leaderboard.core.settings import load_settings
lazy from leaderboard.database.connection import open_session, require_database_file
lazy from leaderboard.migrations.schema import migrate_database
lazy from leaderboard.policy.viewer import Viewer, get_competition
lazy from leaderboard.serving.site_url import get_site_url


@contextmanager
def open_site(*, create: bool = False) -> Iterator[Session]:
    """Yield a session on the migrated database that the PODIUM_ settings name.

    Unless `create` is true, reject a missing SQLite file: it usually means the wrong working directory.
    """
    settings = load_settings()
    if not create:
        require_database_file(settings)
    with open_session(settings) as db, show_progress():
        migrate_database(db.get_bind().engine)
        yield db


class OrganizerCommand(click.Command):
    """Takes COMPETITION as its first argument, and calls `callback(db, organizer, **other_parameters)`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params.insert(0, click.Argument(["competition"]))

    def invoke(self, ctx: click.Context) -> None:
        assert self.callback
        with open_site() as db:
            organizer = Viewer(get_competition(db, ctx.params.pop("competition")), is_organizer=True)
            ctx.invoke(self.callback, db, organizer, **ctx.params)


class OrganizerGroup(click.Group):
    command_class = OrganizerCommand


def build_site_link(db: Session, path: str) -> str:
    return get_site_url(db, load_settings()) + path


def build_competition_link(db: Session, organizer: Viewer, path: str = "") -> str:
    return build_site_link(db, f"/c/{organizer.competition.slug}/{path}")
