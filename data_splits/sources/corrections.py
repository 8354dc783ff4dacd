"""Change the labels of single items, or mark them unscored."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from data_splits.options import UNSCORED
from data_splits.sources import provenance
from data_splits.sources.label_reader import LabelReader
from data_splits.sources.task_editing import replace_labels
from scorer.errors import InputError, reject_if_problems
from scorer.messages import format_list, quote_value
from scorer.tables import Table
from scorer.tables.column_roles import get_column_roles
from scorer.tables.normalization import normalize_id
from scorer.task import Split, Task
from scorer.task_types.base import TargetColumns, TaskType
from scorer.task_types.single_label import normalize_label


def with_corrections(task: Task, split: str, changes: Mapping[str, str]) -> Task:
    """Apply `changes`, which maps task ids or source ids to a label or "unscored".

    An unscored item that gets a label joins the public part, if there is one: teams may have seen its scores.
    """
    before = task.labelled(split)
    indices = _find_items(task, split, before, list(changes))
    relabelled = {item: change for item, change in changes.items() if normalize_label(change) != UNSCORED}
    cells, reader = list(relabelled.values()), LabelReader(task)
    if task.info.bound_type.has_label_targets:
        labels = reader.read_labels(cells, list(map(quote_value, relabelled)), from_source=False)
    else:
        table = Table(None, [cells], range(1, len(cells) + 1), "correction")
        texts = [before.texts[indices[item]] for item in relabelled]
        columns = TargetColumns(table, [0], texts, is_gold=True)
        labels = reader.read_targets(columns, from_source=False) if cells else []
    change_by_index: dict[int, str] = {}
    resolved = dict.fromkeys(changes, UNSCORED) | dict(zip(relabelled, labels, strict=True))
    for item, change in resolved.items():
        if change_by_index.setdefault(indices[item], change) != change:
            item_id = quote_value(before.ids[indices[item]])
            raise InputError(f"The item {item_id} is given two different corrections.")
    has_unscored = len(relabelled) < len(changes)
    if has_unscored and not task.is_hidden(split):
        raise InputError(f"Only the items of a hidden split can be unscored, and {split} is visible.")
    labels, parts = list(before.labels or ()), list(before.parts or ["private"] * len(before))
    restored_part = "public" if "public" in parts else "private"
    for index, change in change_by_index.items():
        if change == UNSCORED:
            parts[index] = UNSCORED
        else:
            labels[index] = change
            parts[index] = restored_part if parts[index] == UNSCORED else parts[index]
    if set(parts) == {UNSCORED}:
        raise InputError(f"That would leave no item of {split} to score.")
    after = replace(before, labels=labels, parts=parts if before.parts or has_unscored else None)
    return replace_labels(task, split, after)


def read_corrections(table: Table, task_type: TaskType | None = None) -> dict[str, str]:
    """Map each id to its label or "unscored", from two columns, or from those named as an id and a label.

    With `task_type`, the file may instead have a column for each class.
    """
    if task_type and len(table.columns) > 2 and table.header:
        table = _join_class_columns(table, task_type)
    column_roles = get_column_roles(table.header, len(table.columns))
    id_index, label_index = (1, 0) if column_roles[1:] == ["id"] else (0, 1)
    if column_roles.count("id") == column_roles.count("label") == 1:
        id_index, label_index = column_roles.index("id"), column_roles.index("label")
    elif len(table.columns) != 2:
        raise InputError("Corrections need two columns, id and label. A label may be the word unscored.")
    rows = [(line, table.get_row(row)) for row, line in enumerate(table.line_numbers)]
    # In a short file, the table reader can mistake the first corrections for a header.
    if column_roles[id_index] != "id" and column_roles[label_index] != "label":
        rows = table.leading_rows + rows
    changes: dict[str, str] = {}
    for line, cells in rows:
        item, label = cells[id_index].strip(), cells[label_index].strip()
        location = f"{table.unit.capitalize()} {line}"
        if not item or not label:
            raise InputError(f"{location} needs an id, and a label or the word unscored.")
        if normalize_label(changes.setdefault(item, label)) != normalize_label(label):
            raise InputError(f"{location} gives {quote_value(item)} a second label.")
    if not changes:
        raise InputError("There are no corrections.")
    return changes


def _join_class_columns(table: Table, task_type: TaskType) -> Table:
    roles = get_column_roles(table.header, len(table.columns))
    indices = task_type.select_run_columns(table, [index for index, role in enumerate(roles) if role != "id"])
    if not indices or len(indices) == 1 or roles.count("id") != 1:
        return table
    targets, problems = task_type.parse(TargetColumns(table, indices, is_gold=True))
    reject_if_problems("The targets do not fit the task.", problems)
    return replace(
        table, header=["id", "label"], columns=[table.columns[roles.index("id")], task_type.format(targets)]
    )


def _find_items(task: Task, name: str, split: Split, keys: list[str]) -> dict[str, int]:
    """Map each key to its item's index. Task ids take precedence over source ids."""
    indices = dict(zip(keys, task.items(name).index.find_indices(keys).tolist(), strict=True))
    if unresolved := [key for key, index in indices.items() if index < 0]:
        source_ids, by_source_id = provenance.read_source_ids(task, name), defaultdict(list)
        for index, item in enumerate(split.ids):
            if source_id := source_ids.get(item):
                by_source_id[normalize_id(source_id)].append(index)
        if unknown := [quote_value(key) for key in unresolved if len(by_source_id[normalize_id(key)]) != 1]:
            raise InputError(f"{name} has no item with the id or source id {format_list(unknown)}.")
        indices |= {key: by_source_id[normalize_id(key)][0] for key in unresolved}
    return indices
