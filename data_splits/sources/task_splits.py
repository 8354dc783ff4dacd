"""Read a task's splits, and select those that may be released to participants."""

from collections.abc import Collection

from data_splits.duplicates.index import flag_duplicates
from scorer.errors import InputError
from scorer.tables import read_table
from scorer.tables.table import unpack_column
from scorer.task import STANDARD_SPLITS, Split, Task


def read_visible_splits(task: Task) -> dict[str, Split]:
    """Read every split without its hidden labels."""
    return {name: task.split(name) for name in _require_split_names(task)}


def read_releasable_splits(task: Task, names: Collection[str] | None = None) -> dict[str, Split]:
    """Read the splits `names`, by default those meant for participants. Copies of the gold are excluded."""
    known = _require_split_names(task)
    if unknown := [name for name in names or () if name not in known]:
        raise InputError(f"The task has no split {unknown[0]!r}. It has: {', '.join(known)}.")
    defaults = [name for name in known if name in STANDARD_SPLITS or _has_only_texts(task, name)]
    splits = {name: task.split(name) for name in known if name in (defaults if names is None else names)}
    return {
        name: split
        for name, split in splits.items()
        if name in defaults or not _is_gold_copy(split, task, defaults)
    }


def attach_gold(task: Task, name: str, split: Split) -> Split:
    """Return `split` with its hidden labels and parts, if the task has them."""
    return task.labelled(name) if split.labels is None and f"hidden/{name}.csv" in task.files else split


def has_hidden_dev(task: Task) -> bool:
    return "dev" in task.split_names and task.is_hidden("dev")


def read_extra_columns(task: Task, name: str) -> dict[str, list[str]]:
    """Return the columns of NAME.csv that `Task.split` ignores, and that `pack` therefore omits."""
    data = task.files[f"{name}.csv"]
    if data.startswith((b"id,text\n", b"id,text,label\n")):
        return {}
    table = read_table(data, f"{name}.csv")
    known = ("id", "text", "label") if task.is_hidden(name) else ("id", "text", "label", "part")
    headers = filter(None, (*known, *task.info.inputs, task.info.attachment))
    used = {table.get_column_index(header) for header in headers if table.has_column(header)}
    return {
        header or f"column {index + 1}": unpack_column(column)
        for index, (header, column) in enumerate(zip(table.header or (), table.columns, strict=False))
        if index not in used and (header or any(column))
    }


def _require_split_names(task: Task) -> list[str]:
    if not task.split_names:
        raise InputError(f"The task {task.info.name} has no train.csv, dev.csv or test.csv.")
    return task.split_names


def _has_only_texts(task: Task, name: str) -> bool:
    """An extra file with further columns may be the source corpus, or an unreleased test set."""
    column_count = 2 + len({*task.info.inputs, task.info.attachment} - {""})
    return len(read_table(task.files[f"{name}.csv"], f"{name}.csv").columns) == column_count


def _is_gold_copy(split: Split, task: Task, others: list[str]) -> bool:
    """Whether `split` is a labelled copy of a hidden split, even one from before masking or cleaning."""
    if split.labels is None:
        return False
    hidden = [task.split(name).texts for name in others if task.is_hidden(name)]
    return any(
        flag_duplicates(texts, split.texts).sum() > min(len(texts), len(split)) / 2 for texts in hidden
    )
