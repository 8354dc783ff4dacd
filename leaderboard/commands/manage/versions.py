"""The subcommands of `leaderboard manage tasks` that stage, preview and apply a new version."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
lazy from sqlalchemy.orm import Session

from leaderboard.commands.manage.audit import print_audit
from leaderboard.commands.manage.inputs import combine_options, override_option, task_argument
from leaderboard.commands.output import echo_sanitized, print_table
from leaderboard.commands.site_session import OrganizerGroup
from scorer.commands.options import PATH, encoding_option, replace_invalid_bytes_option, split_option
from scorer.errors import InputError
from scorer.messages import escape_controls, format_count, format_list
from scorer.report.render.table import Column
lazy from data_splits.sources.source_file import SourceFile
lazy from data_splits.track_stages import SplitOptions
lazy from leaderboard.models import TaskVersion
lazy from leaderboard.models.competitions import TaskSummary
lazy from leaderboard.policy.exposure.overrides import ExposureConflict
lazy from leaderboard.policy.exposure.suggestions import RemedyAction
lazy from leaderboard.policy.schedule import TaskOrTrack, list_tasks
lazy from leaderboard.policy.viewer import Viewer
lazy from leaderboard.tasks import remedies, source_files, versions
lazy from leaderboard.tasks.preview import build_preview

group = OrganizerGroup()

LABEL_COLUMNS = [Column(name, name) for name in ("Task", "Split", "Id", "Now", "After", "Staged by")]
RANK_CHANGE_COLUMNS = [
    Column("team", "Team"),
    Column("rank", "Rank now", "integer"),
    Column("new_rank", "Rank after", "integer"),
    Column("score", "Score now", "score"),
    Column("new_score", "Score after", "score"),
]

decoding_options = combine_options(encoding_option, replace_invalid_bytes_option)
note_option = click.option("--note", required=True, help="The reason, for the log. Teams do not see it.")


def format_splits(task_summary: TaskSummary) -> str:
    descriptions = []
    for name in task_summary["split_names"]:
        split = task_summary["splits"][name]
        suffix = "" if not split["hidden"] else " (labels hidden)" if split["gold"] else " (no labels yet)"
        descriptions.append(f"{split['items']:,} {name}{suffix}")
    return ", ".join(descriptions)


def _print_preview(db: Session, organizer: Viewer, subject: TaskOrTrack) -> str:
    """Print the preview of the staged versions, and return their checksum."""
    preview = build_preview(db, organizer, subject)
    for each in preview.versions:
        echo_sanitized(f"Version {each.version.number} of {each.version.task.slug}:")
        for note, author in each.staged_by:
            echo_sanitized(f"  {note} (staged by {author})")
        echo_sanitized("\n".join([*each.descriptions, f"Its data: {format_splits(each.task_summary)}.", ""]))
    if preview.label_changes:
        rows: list[list[Any]] = [
            list(
                map(escape_controls, (row.task, row.split, row.id, row.old_label, row.new_label, row.author))
            )
            for row in preview.label_changes
        ]
        print_table(f"Changed labels: {len(rows):,}", LABEL_COLUMNS, rows)
        echo_sanitized("")
    print_audit(subject.competition, preview.report, preview.audit)
    echo_sanitized("")
    for ranking in preview.rankings:
        rows = [
            [
                row.name + " (baseline)" * row.is_baseline,
                row.old_rank,
                row.new_rank,
                row.old_score,
                row.new_score,
            ]
            for row in ranking.rows
        ]
        notes = (
            ["Released results change only when you publish a correction."]
            if ranking.phase.results_at
            else []
        )
        print_table(ranking.title, RANK_CHANGE_COLUMNS, rows, notes=[ranking.caption, *notes])
        echo_sanitized("")
    return preview.checksum


def _print_next_step(task: TaskOrTrack, sha256: str) -> None:
    checksum = sha256[: versions.CHECKSUM_DIGITS]
    echo_sanitized("Nothing has changed for teams yet. To apply this version:")
    echo_sanitized(f"  leaderboard manage tasks apply {task.competition.slug} {task.slug} {checksum}")


def _apply_version(db: Session, organizer: Viewer, task: TaskOrTrack, sha256: str, override: str) -> None:
    try:
        run_count = versions.apply_staged_version(db, organizer, task, sha256, override=override)
    except ExposureConflict:
        message = "The version stays staged: fix it, discard it, or apply it with --override REASON."
        echo_sanitized(message, err=True)
        raise
    runs = format_count(run_count, "run")
    first, *others = list_tasks(task)
    subject = (
        f"The new versions of {task.slug} are" if others else f"Version {first.version} of {task.slug} is"
    )
    echo_sanitized(f"{subject} in use. Rescored: {runs}.")


def preview_and_apply(stage: Callable[..., list[TaskVersion]]) -> Callable[..., None]:
    """Wrap a command that stages a version: add --apply and --override, and print the preview."""

    @click.option("--apply", is_flag=True, help="Apply it now, unless it has another organizer's changes.")
    @override_option
    @functools.wraps(stage)
    def call_command(
        db: Session, organizer: Viewer, task: str, apply: bool, override: str, **options: Any
    ) -> None:
        if override and not apply:
            raise click.UsageError("--override needs --apply. Otherwise give it to `tasks apply`.")
        task_row = organizer.get_task_or_track(task)
        if len(changed := stage(db, organizer, task_row, **options)) > 1:
            task_row = changed[0].task.entry
        staged = versions.list_staged_versions(task_row)
        sha256, other_authors = (
            versions.get_checksum(staged),
            versions.list_other_authors(db, organizer, staged),
        )
        _print_preview(db, organizer, task_row)
        if apply and not other_authors:
            _apply_version(db, organizer, task_row, sha256, override)
            return
        _print_next_step(task_row, sha256)
        if apply:
            raise InputError(
                "Your change is staged but not applied: the version also has changes by "
                f"{format_list(other_authors)}. Check the preview, then apply it with its checksum."
            )

    return call_command


def _open_file(
    file: Path, encoding: str | None, replace_invalid_bytes: bool, attachment_dir: Path | None = None
) -> SourceFile:
    return SourceFile(
        file, str(file), encoding, replace_invalid_bytes, [attachment_dir] if attachment_dir else []
    )


@group.command("update")
@task_argument
@click.argument("directory", type=PATH)
@note_option
@preview_and_apply
def stage_update(
    db: Session, organizer: Viewer, task: TaskOrTrack, directory: Path, note: str
) -> list[TaskVersion]:
    """Stage a whole task or track directory, or its zip, as the next version.

    It replaces a version that you have staged, but not another organizer's.
    """
    return source_files.stage_replacement(db, organizer, task, directory, note)


@group.command("split")
@task_argument
@click.argument("file", type=PATH)
@click.option("--split", required=True, help="train, dev, test or another. An existing split is replaced.")
@click.option(
    "--text",
    default="",
    metavar="COLUMN",
    help="A name, or a position from 1.  [default: as the task was made]",
)
@click.option(
    "--labelled", "has_labels", is_flag=True, help="Read the label columns that the task was made from."
)
@click.option(
    "--label",
    multiple=True,
    metavar="COLUMN",
    help="Read these label columns. Omit both if the labels come later.",
)
@click.option("--attachment-dir", type=PATH, metavar="DIR", help="[default: beside FILE, or one level down]")
@click.option("--id", default="", metavar="COLUMN", help="Keep these ids.  [default: as the task was made]")
@click.option(
    "--hidden/--visible",
    default=None,
    help="Whether teams get its labels.  [default: as before; if new, visible only for train and dev]",
)
@decoding_options
@preview_and_apply
def stage_split(
    db: Session, organizer: Viewer, task: TaskOrTrack, split: str, **options: Any
) -> list[TaskVersion]:
    """Stage a new or replaced split, such as the test texts.

    The masking and label mapping that the task was made with apply to it. For a track whose tasks have
    different texts, FILE is a directory or zip with a file named after each task.
    """
    settings = SplitOptions(**{name: options.pop(name) for name in SplitOptions.__dataclass_fields__})
    return source_files.stage_split(db, organizer, task, split, _open_file(**options), options=settings)


@group.command("gold")
@task_argument
@click.argument("file", type=PATH)
@split_option
@click.option("--label", multiple=True, metavar="COLUMN", help="Repeatable.  [default: as the task was made]")
@decoding_options
@preview_and_apply
def stage_gold(
    db: Session, organizer: Viewer, task: TaskOrTrack, split: str, label: Sequence[str], **file_options: Any
) -> list[TaskVersion]:
    """Stage the labels of a hidden split.

    FILE has a label for every item, with the task's ids, your own ids or the texts. For a track whose tasks
    have different texts, it is a directory or zip with a file named after each task.
    """
    return source_files.stage_gold(db, organizer, task, split, _open_file(**file_options), label=label)


@group.command("correct")
@task_argument
@click.argument("file", type=PATH)
@note_option
@split_option
@decoding_options
@preview_and_apply
def stage_corrections(
    db: Session, organizer: Viewer, task: TaskOrTrack, note: str, split: str, **file_options: Any
) -> list[TaskVersion]:
    """Stage corrected labels, or mark bad items as unscored.

    FILE has the columns id and label, with a row for each item to change. An id may be the one in your
    source file, and the label may be "unscored". A multi-label or distribution task also takes a column for
    each class.
    """
    row = organizer.get_task(task.slug)
    corrections = source_files.read_corrections(db, row, _open_file(**file_options))
    return source_files.stage_corrections(db, organizer, row, split, corrections, note=note)


@group.command("remove")
@task_argument
@click.option("--split", required=True, help="The split to remove.")
@click.option("--labels-only", is_flag=True, help="Remove only its hidden labels, and keep the texts.")
@preview_and_apply
def stage_removal(
    db: Session, organizer: Viewer, task: TaskOrTrack, split: str, labels_only: bool
) -> list[TaskVersion]:
    """Stage the removal of a split, such as last year's test set."""
    return source_files.stage_removal(db, organizer, task, split, labels_only=labels_only)


@group.command("metric")
@task_argument
@click.argument("metric")
@click.option(
    "--positive", multiple=True, metavar="LABEL", help="A class that class_f1 averages. Repeatable."
)
@preview_and_apply
def stage_metric(
    db: Session, organizer: Viewer, task: TaskOrTrack, metric: str, positive: Sequence[str]
) -> list[TaskVersion]:
    """Stage another official metric."""
    return source_files.stage_metric(db, organizer, task, metric, positive)


@group.command("parent")
@task_argument
@click.argument("parent", required=False)
@preview_and_apply
def stage_parent(db: Session, organizer: Viewer, task: TaskOrTrack, parent: str | None) -> list[TaskVersion]:
    """Stage a task's parent. Without PARENT, it has none.

    A child's test texts reveal its parent's labels, so they are withheld until the parent has closed.
    """
    return source_files.stage_parent(
        db, organizer, organizer.get_task(task.slug), organizer.get_task(parent) if parent else None
    )


@group.command("fix")
@task_argument
@click.argument("remedy")
@preview_and_apply
def stage_remedy(db: Session, organizer: Viewer, task: TaskOrTrack, remedy: str) -> list[TaskVersion]:
    """Stage a remedy that the audit suggests.

    REMEDY is remove-copies, follow-splits, align-parts, exclude-items, hide-labels, set-parent or shuffle.
    """
    if remedy not in RemedyAction:
        raise click.BadParameter(f"{remedy!r} is not one of {', '.join(RemedyAction)}.", param_hint="REMEDY")
    return remedies.stage_remedy(db, organizer, task, RemedyAction(remedy))


@group.command("preview")
@task_argument
def preview_version(db: Session, organizer: Viewer, task: str) -> None:
    """Show the staged version, and how the ranks would change."""
    task_row = organizer.get_task_or_track(task)
    _print_next_step(task_row, _print_preview(db, organizer, task_row))


@group.command("apply")
@task_argument
@click.argument("checksum", required=False)
@override_option
def apply_version(db: Session, organizer: Viewer, task: str, checksum: str | None, override: str) -> None:
    """Apply the staged version, and rescore every run.

    CHECKSUM, from the preview, ensures that this is the version you saw. Without it, the command prints the
    preview and asks for confirmation.
    """
    task_row = organizer.get_task_or_track(task)
    if checksum is None:
        checksum = _print_preview(db, organizer, task_row)
        click.confirm("Apply this version?", abort=True, err=True)
    elif (
        checksum
        == (full := versions.get_checksum(versions.require_staged_versions(task_row)))[
            : versions.CHECKSUM_DIGITS
        ]
    ):
        checksum = full
    _apply_version(db, organizer, task_row, checksum, override)


@group.command("discard")
@task_argument
def discard_version(db: Session, organizer: Viewer, task: str) -> None:
    """Discard the staged version."""
    versions.discard_staged_version(db, organizer, organizer.get_task_or_track(task))
    echo_sanitized("The staged version is discarded.")
