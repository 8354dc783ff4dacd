"""leaderboard manage tracks"""

from collections.abc import Sequence
from typing import Any

import click
lazy from sqlalchemy.orm import Session

from leaderboard.commands.manage.inputs import override_option, yes_option
from leaderboard.commands.output import echo_sanitized, print_table
from leaderboard.commands.site_session import OrganizerGroup
from scorer.commands.options import json_option
from scorer.errors import InputError
from scorer.report.render.table import Column
lazy from leaderboard.database.transactions import write_transaction
lazy from leaderboard.models import TrackRow
lazy from leaderboard.policy.viewer import Viewer
lazy from leaderboard.tracks import service

tracks = OrganizerGroup(
    "tracks",
    help="""Group tasks that share one upload and are ranked on their mean.

    `tasks add` and `tasks make` create a track together with its tasks. The commands of `tasks` that stage
    data take a track's name too.
    """,
)

track_argument = click.argument("track")
tasks_argument = click.argument("slugs", metavar="TASK...", nargs=-1, required=True)
SKIPPING_HELP = "A team that skips tasks is ranked in the others, and not on the mean."


def _print_track(track: TrackRow) -> None:
    rule = "Teams may skip tasks." if track.allows_skipping else "A run covers every task."
    echo_sanitized(f"{track.slug} ({track.title}) has {', '.join(task.slug for task in track.tasks)}. {rule}")


@tracks.command("list")
@json_option
def list_tracks(_db: Session, organizer: Viewer, as_json: bool) -> None:
    """List the tracks and their tasks."""
    columns = [
        Column("slug", "Name"),
        Column("title", "Title"),
        Column("allows_skipping", "May skip", "flag"),
        Column("tasks", "Tasks", "prose"),
    ]
    rows: list[list[Any]] = []
    for track in organizer.competition.tracks:
        slugs = [task.slug for task in track.tasks]
        rows.append([track.slug, track.title, track.allows_skipping, slugs if as_json else ", ".join(slugs)])
    print_table(f"Tracks of {organizer.competition.slug}", columns, rows, as_json=as_json)


@tracks.command("create")
@track_argument
@tasks_argument
@click.option("--title", default="", help="[default: TRACK]")
@click.option("--allow-skipping", is_flag=True, help=SKIPPING_HELP)
@override_option
def group_tasks(
    db: Session,
    organizer: Viewer,
    *,
    track: str,
    slugs: Sequence[str],
    title: str,
    allow_skipping: bool,
    override: str,
) -> None:
    """Make a track of existing tasks, which can have no runs yet."""
    new = service.NewTrack(track, [], title, allow_skipping)
    _print_track(service.group_tasks(db, organizer, new, slugs, override=override))


@tracks.command("edit")
@track_argument
@click.option("--title", help="The title on the site's pages.")
@click.option("--allow-skipping/--no-allow-skipping", default=None, help=SKIPPING_HELP)
def edit_track(
    db: Session, organizer: Viewer, track: str, title: str | None, allow_skipping: bool | None
) -> None:
    """Change the given settings."""
    with write_transaction(db):
        row = organizer.get_track(track)
        allows_skipping = row.allows_skipping if allow_skipping is None else allow_skipping
        service.update_track(db, organizer, row, title=title or row.title, allows_skipping=allows_skipping)
    _print_track(row)


@tracks.command("add-tasks")
@track_argument
@tasks_argument
@override_option
def add_tasks(db: Session, organizer: Viewer, track: str, slugs: Sequence[str], override: str) -> None:
    """Put existing tasks into a track, and into its phases."""
    with write_transaction(db):
        row = organizer.get_track(track)
        service.set_tasks(db, organizer, row, [*(task.slug for task in row.tasks), *slugs], override=override)
    _print_track(row)


@tracks.command("remove-tasks")
@track_argument
@tasks_argument
def remove_tasks(db: Session, organizer: Viewer, track: str, slugs: Sequence[str]) -> None:
    """Take tasks out of a track. They stay in its phases, as tasks of their own."""
    with write_transaction(db):
        row = organizer.get_track(track)
        for task in map(organizer.get_task, slugs):
            if task.track is not row:
                raise InputError(f"{task.slug} is not in the track {row.slug}.")
        service.set_tasks(db, organizer, row, [task.slug for task in row.tasks if task.slug not in slugs])
    _print_track(row)


@tracks.command("delete")
@track_argument
@click.option("--with-tasks", is_flag=True, help="Also delete its tasks, with all their labels.")
@yes_option
def delete_track(db: Session, organizer: Viewer, track: str, with_tasks: bool) -> None:
    """Delete a track that has no runs. Its tasks stay, as tasks of their own."""
    service.delete_track(db, organizer, organizer.get_track(track), with_tasks=with_tasks)
    echo_sanitized(f"The track {track} is deleted.")
