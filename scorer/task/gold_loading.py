"""Load a gold from a task directory, a track directory or a gold file."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from scorer.errors import InputError, prefix_errors
from scorer.messages import format_list, quote_value
from scorer.tables.column_roles import get_column_role
from scorer.tables.frames import convert_to_table, format_cells
from scorer.tables.reader import get_source_name, read_packed_table
from scorer.tables.sources import FileSource
from scorer.task.gold import Gold, TrackGold
from scorer.task.gold_table import GoldSettings, build_gold
from scorer.task.storage import TRACK_FILE, has_zip_member
from scorer.task.subtask_names import is_other_subtask
lazy from scorer.task.directory import Task
lazy from scorer.task.track import Track, open_task_or_track


def is_task(path: Path) -> bool:
    """Return whether `path` is a task or a track, as opposed to a gold file."""
    return path.is_dir() or path.name in ("task.toml", TRACK_FILE) or has_zip_member(path, "task.toml")


def load_gold(path: FileSource, **options: Any) -> Gold:
    """Load the gold of one task. The arguments are those of `load_gold_or_track`."""
    gold = load_gold_or_track(path, **options)
    if isinstance(gold, TrackGold):
        names = format_list(map(quote_value, gold.golds))
        raise InputError(f"This is a track of the tasks {names}, but one task is needed here.")
    return gold


def load_gold_or_track(
    path: FileSource, *, split: str = "test", encoding: str | None = None, run: Any = None, **options: Any
) -> Gold | TrackGold:
    """Load the gold of a task or track (a directory or its zip), or of a file with ids and targets.

    `options` are those of `parse_gold_settings`. If a file has several label columns and `column` is None,
    the header of `run` selects one. For a task, `column` names the prediction column of the runs.
    """
    settings = parse_gold_settings(**options)
    if isinstance(path, bytes) or not is_task(Path(path)):
        names = (*settings.columns, settings.id_column)
        table = read_packed_table(
            path,
            encoding=encoding,
            replace_invalid_bytes=True,
            column_names=names,
            allow_conll=settings.type_class.has_text_offsets,
        )
        with prefix_errors(get_source_name(path)):
            return build_gold(table, settings, partial(get_run_column, run, encoding))
    return load_task_gold(open_task_or_track(Path(path)), split, settings)


def parse_gold_settings(
    *,
    column: str | int | Sequence[str | int] | None = None,
    id_column: str | int | None = None,
    labels: Iterable[Any] | None = None,
    by_order: bool = False,
    task_type: str | None = None,
    positive: Any = None,
    slice_by: str | Sequence[str] | None = None,
) -> GoldSettings:
    """The arguments are the options of `scorer score`. A repeatable option takes one value or a list."""
    return GoldSettings(
        columns=_convert_to_list(column),
        id_column=id_column,
        labels=None if labels is None else format_cells(labels),
        by_order=by_order,
        task_type=task_type,
        positive=format_cells(_convert_to_list(positive)),
        slice_by=_convert_to_list(slice_by),
    )


def _convert_to_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def load_task_gold(task: Task | Track, split: str, settings: GoldSettings) -> Gold | TrackGold:
    if isinstance(task, Task):
        return _load_one_gold(task, split, settings)
    if settings.columns:
        raise InputError("--column does not apply to a track directory. Name each column after its task.")
    golds = {}
    for name, member in task.tasks.items():
        with prefix_errors(name):
            golds[name] = _load_one_gold(member, split, settings)
    return TrackGold(golds)


def _load_one_gold(task: Task, split: str, settings: GoldSettings) -> Gold:
    columns = list(map(str, settings.columns))
    has_position = any(map(str.isdecimal, columns))
    if settings.id_column is not None or settings.labels is not None or has_position or len(columns) > 1:
        raise InputError(
            "--id-column, --labels, and a repeated or numeric --column are for a gold file. "
            "A task directory defines its own columns and labels."
        )
    if settings.task_type not in (None, task.info.task_type):
        raise InputError(f"--task-type is {settings.task_type}, but the task is {task.info.task_type}.")
    gold = task.gold(split, slice_by=settings.slice_by)
    if settings.positive:
        task_type = replace(gold.items.task_type, positive=tuple(settings.positive))
        gold = replace(gold, items=replace(gold.items, declared_type=task_type))
    if columns:
        if is_other_subtask(columns[0], gold.items):
            raise InputError(f"--column {quote_value(columns[0])} names another subtask.")
        gold = replace(gold, items=replace(gold.items, prediction_column=columns[0]))
    return gold.allow_order_matching() if settings.by_order else gold


def get_run_column(run: Any, encoding: str | None) -> str:
    """Return the name of the run's only column besides ids, texts and scores, or ""."""
    # A pipe can be read only once.
    if run is None or (isinstance(run, str | PathLike) and not Path(run).is_file()):
        return ""
    try:
        if isinstance(run, FileSource):
            table = read_packed_table(run, encoding=encoding, replace_invalid_bytes=True)
        else:
            table = convert_to_table(run)
    except InputError:
        return ""  # reading it as a run reports the cause
    names = [
        name for name in table.header or () if get_column_role(name) not in ("id", "index", "text", "other")
    ]
    return names[0] if len(names) == 1 else ""
