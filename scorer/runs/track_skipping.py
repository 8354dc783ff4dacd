"""Decide which tasks an upload skips. Any sign of a task makes it entered, so that it is read or rejected."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from scorer.errors import Problem
from scorer.messages import format_list, quote_value
from scorer.runs.matching import Run
from scorer.runs.priorities import ColumnPriority, TablePriority, get_column_priority
from scorer.runs.track_tables import TrackIndex, TrackTable
from scorer.tables.column_roles import get_column_role
from scorer.tables.table import sample_evenly
from scorer.task.ids import is_counter


def find_entered_tasks(upload: TrackTable) -> set[str]:
    """Return the tasks that a table is named for, has a column for, or has rows of."""
    table, index, owner = upload.table, upload.index, upload.owner
    priority = upload.get_priority(owner or next(iter(index.tasks)))
    if priority is TablePriority.AUXILIARY and not _has_many_ids(upload):
        return set()  # such as deu_config.json
    if priority is TablePriority.SAMPLE and not owner:
        return set()
    tasks = {owner} if owner else set()
    if upload.row_tasks is not None:
        tasks.update(map(str, set(upload.row_tasks)))
    for name in table.header or ():
        task = index.find_column_task(name)
        if task and task not in tasks and (index.tasks[task].by_order or upload.find_rows(task).any()):
            tasks.add(task)
    # A table of exactly its owner's size has no rows of another task, or else it is rejected.
    if table and not (owner and len(table) == len(index.tasks[owner])):
        is_exclusive = ~index.is_shared_id[upload.id_indices]
        tasks.update(task for task in index.tasks if (upload.find_rows(task) & is_exclusive).any())
    return tasks


def _has_many_ids(upload: TrackTable) -> bool:
    return 2 * int((upload.id_indices >= 0).sum()) >= min(map(len, upload.index.tasks.values()))


def _could_be_run(upload: TrackTable) -> bool:
    table, priority = upload.table, upload.get_priority(next(iter(upload.index.tasks)))
    if priority is TablePriority.AUXILIARY:
        return _has_many_ids(upload)
    return priority is TablePriority.PREDICTION or (
        priority > TablePriority.AUXILIARY
        and (
            (table.error is not None and table.has_table_suffix)
            or 2 * len(table) >= min(map(len, upload.index.tasks.values()))
            or any(get_column_role(name) == "id" for name in table.header or ())
            or bool((upload.id_indices >= 0).any())
        )
    )


def find_unmatched_tables(uploads: Sequence[TrackTable], index: TrackIndex) -> Iterator[Problem]:
    """Report those of `uploads`, which refer to no task, that could be a skipped task's predictions."""
    for upload in filter(_could_be_run, uploads):
        subject = quote_value(upload.table.name) if upload.table.name else "The file"
        message = f"{subject} looks like predictions, but matches no task."
        yield Problem("unmatched_table", message, fix=_format_fix(index))


def find_unmatched_columns(
    upload: TrackTable, runs: Mapping[str, Run], skipped: Collection[str]
) -> Iterator[Problem]:
    """Report the columns beside those of `runs`, all read from `upload`, that could be a skipped task's."""
    table, index = upload.table, upload.index
    candidates = [
        index.tasks[task] for task in skipped if index.tasks[task].by_order or upload.find_rows(task).any()
    ]
    used_positions = {
        position
        for run in runs.values()
        for position in (run.read.id_position, run.read.prediction_position, *run.read.class_positions)
    }
    for position, cells in enumerate(table.columns, 1):
        name = table.header[position - 1] if table.header else "column"
        if position in used_positions or index.find_column_task(name) or is_counter(cells):
            continue
        if get_column_role(name) in ("id", "text"):
            continue
        sample = sample_evenly(cells)
        for items in candidates:
            priority = get_column_priority(name, items)
            has_targets = 2 * sum(map(items.task_type.is_target, sample)) > len(sample)
            if priority >= ColumnPriority.OUTPUT or (priority >= ColumnPriority.UNNAMED and has_targets):
                location = f" of {quote_value(table.name)}" if table.name else ""
                yield Problem(
                    "unmatched_column",
                    f"No task matches {table.format_column_name(position - 1)}{location}, which looks like "
                    "predictions.",
                    fix=_format_fix(index),
                )
                break


def _format_fix(index: TrackIndex) -> str:
    names = format_list(map(quote_value, index.tasks), max_count=100)
    return f"Name it after its task, or remove it. The tasks are {names}."
