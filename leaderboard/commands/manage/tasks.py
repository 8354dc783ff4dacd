"""leaderboard manage tasks"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
lazy from sqlalchemy.orm import Session

from data_splits.commands.make_options import make_options, read_make_arguments
from leaderboard.commands.manage import audit, versions
from leaderboard.commands.manage.inputs import combine_options, override_option, task_argument, yes_option
from leaderboard.commands.manage.tracks import SKIPPING_HELP
from leaderboard.commands.output import echo_sanitized, print_table, write_new_file
from leaderboard.commands.site_session import OrganizerGroup
from scorer.commands.options import PATH, json_option
from scorer.report.render.table import Column
lazy from data_splits.tracks import list_opened_tasks, open_tasks
lazy from leaderboard.policy.viewer import Viewer
lazy from leaderboard.tasks import findings, service, source_files
lazy from leaderboard.tasks.versions import find_staged_version
lazy from leaderboard.tracks.service import Grouping, NewTrack, add_new_tasks
lazy from scorer.task.track import Track

tasks = OrganizerGroup(
    "tasks",
    commands={**versions.group.commands, **audit.group.commands},
    help="""Add and audit tasks, and stage new data or corrections.

    update, split, gold, correct, remove, metric, parent and fix stage a new version and show what would
    change. Nothing changes for teams until it is applied, which rescores all runs atomically. Staged changes
    accumulate, except that update replaces them. Except for correct and parent, TASK may be a track:
    all its tasks then change together.
    """,
)


@tasks.command("list")
@json_option
def list_tasks(_db: Session, organizer: Viewer, as_json: bool) -> None:
    """List the tasks and their splits."""
    columns = [
        Column("slug", "Name"),
        Column("title", "Title"),
        Column("track", "Track"),
        Column("task_type", "Type"),
        Column("metric", "Metric"),
        Column("version", "Version", "integer"),
        Column("has_staged_version", "Staged", "flag"),
        Column("splits", "Splits"),
    ]
    rows = [
        [
            *(
                task.slug,
                task.title,
                task.track and task.track.slug,
                task.task_type,
                task.metric,
                task.version,
            ),
            find_staged_version(task) is not None,
            task.splits if as_json else versions.format_splits(task.summary),
        ]
        for task in organizer.competition.tasks
    ]
    print_table(f"Tasks of {organizer.competition.slug}", columns, rows, as_json=as_json)


_adding_options = combine_options(
    click.option("--track/--separate", "as_track", default=None, help="What several tasks become."),
    click.option("--allow-skipping", is_flag=True, help=SKIPPING_HELP),
    click.option("--fix", is_flag=True, help="If the leak check fails, apply its fixes to the new tasks."),
    override_option,
)


def _select_grouping(as_track: bool, allow_skipping: bool) -> Grouping:
    if allow_skipping and not as_track:
        raise click.UsageError("--allow-skipping needs a track.")
    return Grouping.SKIPPABLE_TRACK if allow_skipping else Grouping.TRACK if as_track else Grouping.SEPARATE


def _add_and_audit(db: Session, organizer: Viewer, new: NewTrack, grouping: Grouping, **options: Any) -> None:
    added = add_new_tasks(db, organizer, new, grouping, **options)
    for task in added:
        notes = task.versions[0].note.removeprefix("Added.")
        echo_sanitized(f"Added {task.slug}: {versions.format_splits(task.summary)}.{notes}")
    if track := added[0].track:
        echo_sanitized(f"They form the track {track.slug}, to which teams submit.")
    elif len(added) > 1 and grouping is not Grouping.SEPARATE:
        echo_sanitized("They form no track, since a child task must be released after its parent.")
    echo_sanitized("")
    report = findings.check_competition(db, organizer)
    audit.print_audit(organizer.competition, report, findings.audit_tasks(db, organizer, report))


@tasks.command("add")
@click.argument("paths", metavar="DIRECTORY...", type=PATH, nargs=-1, required=True)
@click.option(
    "--name", default="", help="The name that teams submit to.  [default: from task.toml or track.toml]"
)
@click.option("--title", default="", help="[default: from task.toml]")
@_adding_options
def add_tasks(
    db: Session,
    organizer: Viewer,
    *,
    paths: Sequence[Path],
    name: str,
    title: str,
    as_track: bool | None,
    allow_skipping: bool,
    **options: Any,
) -> None:
    """Add tasks from task directories, a track directory, or their zips, and audit them.

    `data-splits make` creates these. Each must include its hidden/ directory, if it has one. Either all tasks
    are added or none. A track directory becomes a track, unless --separate is given. Other tasks stay
    separate, unless --track is given.
    """
    first, *others = opened = list(map(open_tasks, paths))
    if others and as_track is None and any(isinstance(each, Track) for each in opened):
        raise click.UsageError("Add one track at a time, or give --track or --separate for all the tasks.")
    source = [task for each in opened for task in list_opened_tasks(each)] if others else first
    grouping = _select_grouping(isinstance(source, Track) if as_track is None else as_track, allow_skipping)
    new = NewTrack.from_directory(source, slug=name, title=title)
    if len(new.tasks) > 1 and grouping is Grouping.SEPARATE and (name or title):
        raise click.UsageError(
            f"--name and --title need a single task or --track; got {len(new.tasks)} tasks."
        )
    _add_and_audit(db, organizer, new, grouping, **options)


@tasks.command("make")
@click.option("--name", required=True, help="The name that teams submit to.")
@make_options
@_adding_options
def make_tasks(
    db: Session,
    organizer: Viewer,
    name: str,
    label_columns: Sequence[str],
    as_track: bool | None,
    **arguments: Any,
) -> None:
    """Make tasks from labelled files as `data-splits make` does, add them, and audit them.

    Several label columns, or a directory or zip with files for each language, make a track unless --separate
    is given. The new tasks follow the splits of the competition's tasks that have the same texts.
    """
    grouping = _select_grouping(as_track is not False, arguments.pop("allow_skipping"))
    options = {key: arguments.pop(key) for key in ("fix", "override")}
    corpora, settings, like = read_make_arguments(name, label_columns, **arguments)
    new_tasks = source_files.make_tasks(db, organizer, corpora, settings, label_columns, like=like)
    _add_and_audit(db, organizer, NewTrack(name, new_tasks, settings.title), grouping, **options)


@tasks.command("export")
@task_argument
@click.option("--out", type=PATH, required=True, metavar="ZIP", help="A new private file.")
def export_task(db: Session, organizer: Viewer, task: str, out: Path) -> None:
    """Write the current version of a task or a track, including hidden labels."""
    write_new_file(
        out, service.export_directory(db, organizer, organizer.get_task_or_track(task)), private=True
    )


@tasks.command("retitle")
@task_argument
@click.argument("title")
def retitle_task(db: Session, organizer: Viewer, task: str, title: str) -> None:
    """Change a task's title."""
    service.rename_task(db, organizer, organizer.get_task(task), title)
    echo_sanitized("The title is saved.")


@tasks.command("delete")
@task_argument
@yes_option
def delete_task(db: Session, organizer: Viewer, task: str) -> None:
    """Delete a task that is in no phase, with all its labels."""
    service.delete_task(db, organizer, organizer.get_task(task))
    echo_sanitized(f"The task {task} is deleted.")
