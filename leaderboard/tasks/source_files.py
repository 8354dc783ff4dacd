"""Convert an organizer's source files into new tasks, or into a staged change to a task or a track."""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sqlalchemy.orm import Session

from data_splits import stages, track_stages
from data_splits.corpus_files import Corpus, make_corpus_tasks
from data_splits.following import find_related_tasks
from data_splits.make import MakeResult
from data_splits.options import MakeOptions
from data_splits.sources.source_file import SourceFile
from data_splits.track_stages import SplitOptions
from data_splits.tracks import open_tasks
from leaderboard.core import clock
from leaderboard.core.errors import Conflict
from leaderboard.models import TaskRow, TaskVersion
from leaderboard.policy import schedule, visibility
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.policy.viewer import Viewer
from leaderboard.storage import task_versions
from leaderboard.tasks.service import NewTask
from leaderboard.tasks.versions import NewVersion, load_latest_task, stage_changes, stage_edit, stage_versions
from scorer.errors import InputError, prefix_errors
from scorer.messages import format_list, quote_value
from scorer.task import Task
from scorer.task.track import Track

# An id, then a list or map whose commas and quotes are its own.
_STRUCTURED_CORRECTION = re.compile(r'\s*(?:"(?:[^"]|"")*"|[^,\t]*)\s*[,\t]\s*([\[{].*)')


def make_tasks(
    db: Session,
    organizer: Viewer,
    corpora: Sequence[Corpus],
    options: MakeOptions,
    label_columns: Sequence[str],
    *,
    like: Sequence[Task] = (),
    is_independent: bool = False,
) -> list[NewTask]:
    """Make the tasks of `corpora`, which follow the splits of `like` and of their parent.

    Unless `is_independent`, they also reuse the splits of the competition's tasks that have the same texts.
    Otherwise one task's training data would contain another's test items.
    """
    directories = {task: task_versions.load_task(db, task.sha256) for task in organizer.competition.tasks}
    followed = [*like, *[each for each in directories.values() if each.info.name == options.parent][:1]]
    # Reusing the splits of a task with released gold would give the new task an exposed test set.
    candidates = [
        directory
        for task, directory in directories.items()
        if not (is_independent or directory in followed)
        and not visibility.are_labels_released(task, "test", clock.now())
    ]

    def find_followed_tasks(corpus: Corpus) -> list[Task]:
        labelled = replace(options, label=label_columns)
        return [
            *followed,
            *find_related_tasks(corpus.source, labelled, candidates, corpus.tables.get("test")),
        ]

    results = make_corpus_tasks(corpora, options, label_columns, find_followed_tasks)
    return [NewTask(result.task, notes=result.notes) for result in results]


def _load_other_tasks(db: Session, subject: TaskOrTrack) -> list[Task]:
    """New parts follow these tasks' parts, so that no item is public in one task and private in another."""
    own_tasks = schedule.list_tasks(subject)
    return [load_latest_task(db, task) for task in subject.competition.tasks if task not in own_tasks]


def stage_replacement(
    db: Session, organizer: Viewer, subject: TaskOrTrack, source: Path | bytes, note: str
) -> list[TaskVersion]:
    """Stage the task directories in `source`. For a track, they may be only some of its tasks."""
    opened = open_tasks(source)
    named = list(opened.tasks.items()) if isinstance(opened, Track) else [(t.info.name, t) for t in opened]
    if isinstance(subject, TaskRow):
        if len(named) > 1:
            raise InputError(f"This holds {len(named)} tasks, but one task is needed here.")
        return stage_versions(db, organizer, [NewVersion(subject, named[0][1], note)])
    tasks = {key: task for task in subject.tasks for key in (task.summary["name"], task.name_in_track)}
    if unknown := [quote_value(name) for name, _ in named if name not in tasks]:
        raise InputError(f"{subject.title} has no task named {format_list(unknown, 10)}.")
    if len({tasks[name] for name, _ in named}) < len(named):
        raise InputError("Two of the directories are versions of the same task. Keep one of them.")
    return stage_versions(db, organizer, [NewVersion(tasks[name], each, note) for name, each in named])


def stage_split(
    db: Session,
    organizer: Viewer,
    subject: TaskOrTrack,
    split: str,
    file: SourceFile,
    *,
    options: SplitOptions,
) -> list[TaskVersion]:
    def add_split(directories: Mapping[str, Task]) -> dict[str, MakeResult]:
        return track_stages.add_split(directories, split, file, options, _load_other_tasks(db, subject))

    return stage_changes(db, organizer, subject, add_split, f"New {split} split.")


def stage_gold(
    db: Session,
    organizer: Viewer,
    subject: TaskOrTrack,
    split: str,
    file: SourceFile,
    *,
    label: Sequence[str] = (),
) -> list[TaskVersion]:
    def add_gold(directories: Mapping[str, Task]) -> dict[str, MakeResult]:
        return track_stages.add_gold(directories, split, file, label, _load_other_tasks(db, subject))

    return stage_changes(db, organizer, subject, add_gold, f"Labels for {split}")


def stage_corrections(
    db: Session, organizer: Viewer, task: TaskRow, split: str, corrections: Mapping[str, str], *, note: str
) -> list[TaskVersion]:
    """`corrections` maps an item's id, or its id in the source file, to a target or to "unscored"."""
    if not corrections:
        raise InputError("There are no corrections.")
    return stage_edit(
        db, organizer, task, lambda directory: stages.with_corrections(directory, split, corrections), note
    )


def read_corrections(db: Session, task: TaskRow, file: SourceFile) -> dict[str, str]:
    table = file.read_table()
    with prefix_errors(file.name):
        return stages.read_corrections(table, load_latest_task(db, task).info.bound_type)


def parse_corrections(text: str) -> dict[str, str]:
    """Parse one id and label per line, separated by a comma or tab. Commas in a label need no quotes."""
    corrections: dict[str, str] = {}
    for line_number, line in enumerate(text.replace("\r", "").split("\n"), start=1):
        if not line.strip():
            continue
        try:
            item_id, *cells = next(csv.reader([line], delimiter="\t" if "\t" in line.strip() else ","))
        except csv.Error as error:
            raise InputError(f"Line {line_number} cannot be read: {error}.") from error
        structured = _STRUCTURED_CORRECTION.fullmatch(line)
        item_id, label = item_id.strip(), (structured[1] if structured else ",".join(cells)).strip()
        if not (item_id and label):
            raise InputError(f"Line {line_number} needs an id, a comma, and a label or the word unscored.")
        if corrections.setdefault(item_id, label) != label:
            raise InputError(f"Line {line_number} gives {quote_value(item_id)} a second label.")
    return corrections


def stage_removal(
    db: Session, organizer: Viewer, subject: TaskOrTrack, split: str, *, labels_only: bool = False
) -> list[TaskVersion]:
    remove = stages.without_labels if labels_only else stages.without_split
    note = f"Removed the {split} {'labels' if labels_only else 'split'}"
    return stage_edit(db, organizer, subject, lambda directory: remove(directory, split), note)


def stage_metric(
    db: Session, organizer: Viewer, subject: TaskOrTrack, metric: str, positive: Sequence[str] = ()
) -> list[TaskVersion]:
    note = f"Set the official metric to {metric or 'the default'}"
    return stage_edit(
        db, organizer, subject, lambda directory: stages.with_metric(directory, metric, positive), note
    )


def stage_parent(db: Session, organizer: Viewer, task: TaskRow, parent: TaskRow | None) -> list[TaskVersion]:
    if parent and parent in schedule.list_descendants(task):
        raise Conflict(f"{parent.title} is a child task of {task.title}, so it cannot be its parent.")
    name = parent.summary["name"] if parent else ""
    note = f"Set the parent to {parent.slug}" if parent else "Removed the parent"
    return stage_edit(db, organizer, task, lambda directory: stages.with_parent(directory, name), note)
