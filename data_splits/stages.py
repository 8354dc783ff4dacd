"""Add, replace or remove data of an existing task: test texts, the gold, and corrections.

Each function returns a new task and leaves its other files unchanged.
"""

import re
import secrets
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from data_splits.assignment.parts import assign_parts, get_saved_parts_path, serialize_parts
from data_splits.duplicates.masking import mask_text
from data_splits.options import SPLITS, TRAIN, UNSCORED, MakeOptions
from data_splits.sources import provenance
from data_splits.sources.attachments import AttachmentDirectory
from data_splits.sources.columns import find_text_column, get_column_indices
from data_splits.sources.corrections import read_corrections, with_corrections
from data_splits.sources.gold_file import find_label_indices, read_gold_split
from data_splits.sources.item_columns import ItemColumns, read_item_columns
from data_splits.sources.label_reader import LabelReader
from data_splits.sources.provenance import ProvenanceRow
from data_splits.sources.rows import describe_drop, read_ids
from data_splits.sources.split_column import find_split_column, parse_splits
from data_splits.sources.target_reader import find_drop_reasons, select_texts
from data_splits.sources.task_editing import (
    get_item_contents,
    list_split_paths,
    read_split,
    replace_files,
    replace_labels,
    replace_splits,
)
from data_splits.splitting.blinding import draw_blind_order, generate_ids, has_generated_ids
from data_splits.splitting.folds import select_items
from scorer.errors import InputError, prefix_errors
from scorer.messages import format_count, format_list, quote_value
from scorer.tables import Table, read_table
from scorer.task import Split, Task, TaskInfo
from scorer.task_types.base import TargetColumns
from scorer.task_types.single_label import normalize_label

__all__ = [
    "UNSCORED",
    "read_corrections",
    "with_corrections",
    "with_gold",
    "with_metric",
    "with_parent",
    "with_split",
    "without_labels",
    "without_split",
]


def with_split(
    task: Task,
    name: str,
    table: Table,
    *,
    text: str | int,
    label: str | int | Sequence[str | int] | None = None,
    id: str | int | None = None,
    hidden: bool,
    like: Sequence[Task] = (),
    notes: list[str] | None = None,
    attachment_directories: Sequence[AttachmentDirectory] = (),
    seed: int | None = None,
) -> Task:
    """Add or replace a split. Items that it already had keep their ids and parts, so earlier runs still fit.

    Without `label`, items whose text is unchanged keep their labels too. The masking, label mapping and
    dropped labels that the task was made with apply, and rows of another published split are dropped.
    `notes` receives a line on each kind of dropped row. An empty `text` selects the task's own text column.
    The file must have the task's input and attachment columns, under the same names. Its rows are shuffled
    by `seed`, a secret by default, unless the task matches runs by order.
    """
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name) or f"hidden/{name}.csv" == provenance.ROWS_PATH:
        raise InputError(f"A split cannot be called {name!r}. Use a short lower-case name, such as test.")
    if not len(table):
        raise InputError("The file has no rows.")
    table, label_keys = replace(table), _list_keys(label)
    label_indices = find_label_indices(task, table, label_keys) if label_keys else []
    text = text or _find_text_position(task, table)
    if set(label_indices) & set(get_column_indices(table, text, id)):
        raise InputError("The label cannot be in the same column as the text or the id.")
    used = [table.get_column(text), *(table.columns[index] for index in label_indices)]
    all_source_ids = provenance.find_source_ids(table, used)
    if id is not None:
        all_source_ids = [item.strip() for item in table.get_column(id)]
    all_lines, drop_reasons = table.line_numbers, _find_dropped_rows(task, name, table, label_indices)
    kept_rows = [row for row in range(len(table)) if row not in drop_reasons]
    drop_notes = [
        describe_drop(name, [all_lines[row] for row in drop_reasons if drop_reasons[row] == reason], reason)
        for reason in dict.fromkeys(drop_reasons.values())
    ]
    if not kept_rows:
        raise InputError(" ".join([f"No row is left for {name}.", *drop_notes]))
    table.keep_rows(kept_rows)

    texts, source_ids = table.get_column(text), [all_source_ids[row] for row in kept_rows]
    info, is_masked = task.info, bool(provenance.read_options(task).get("mask"))
    if label_indices:
        texts = select_texts(type(info.bound_type), TargetColumns(table, label_indices, texts, is_gold=True))
    texts = list(map(mask_text, texts)) if is_masked else texts
    columns = _read_item_columns(info, table, label_indices, is_masked, attachment_directories)
    split = Split([""] * len(texts), texts, columns=columns.cells, task_type=info.bound_type)
    contents = get_item_contents(info, split, columns.contents)
    before = read_split(task, name) if name in task.split_names else None
    earlier = (
        dict(zip(before.ids, get_item_contents(info, before, task.files), strict=True)) if before else {}
    )
    if id is None:
        ids = _find_earlier_ids(contents, source_ids, earlier, provenance.read_source_ids(task, name))
    else:
        ids = read_ids(table, id)
    labels = None
    if label_indices:
        targets = TargetColumns(table, label_indices, texts, is_gold=True)
        labels = LabelReader(task).read_targets(targets, from_source=not has_generated_ids(source_ids[:1]))
    elif before and before.labels:
        label_by_key = dict(zip(earlier.items(), before.labels, strict=True))
        labels = _find_earlier_labels(name, list(zip(ids, contents, strict=True)), label_by_key)
        hidden = hidden or task.is_hidden(name)
    seed = secrets.randbits(128) if seed is None else seed
    order = np.arange(len(ids)) if info.by_order else draw_blind_order(contents, ids, seed)
    split = _fill_in_ids(name, select_items(replace(split, ids=ids, labels=labels), order))
    if hidden and labels:
        split = replace(split, parts=assign_parts(task, name, split, like))

    item_ids = {kept_rows[row]: item for row, item in zip(order.tolist(), split.ids, strict=True)}
    provenance_rows = _remove_provenance(task, name) + [
        ProvenanceRow(name, str(line), source_id, name, item_ids[row])
        if row in item_ids
        else ProvenanceRow(name, str(line), source_id, dropped_because=drop_reasons[row])
        for row, (line, source_id) in enumerate(zip(all_lines, all_source_ids, strict=True))
    ]
    if notes is not None:
        notes += drop_notes
    return replace_splits(
        task, {name: split}, [name] if hidden else [], provenance_rows, attachments=columns.contents
    )


def with_gold(
    task: Task,
    split: str,
    source: bytes,
    name: str = "",
    *,
    label: str | int | Sequence[str | int] | None = None,
    encoding: str | None = None,
    replace_invalid_bytes: bool = False,
    like: Sequence[Task] = (),
) -> Task:
    """Label a hidden split from a file that has the task's ids, the source's ids or the texts."""
    table = read_table(
        source,
        name,
        encoding=encoding,
        replace_invalid_bytes=replace_invalid_bytes,
        column_names=_list_keys(label),
        allow_conll=task.info.bound_type.has_text_offsets,
    )
    with prefix_errors(name):
        return with_gold_table(task, split, table, _list_keys(label), like)


def with_gold_table(
    task: Task, split: str, table: Table, label_keys: Sequence[str | int], like: Sequence[Task] = ()
) -> Task:
    if not task.is_hidden(split):
        raise InputError(f"The labels of {split} are visible to participants. Replace the split instead.")
    labelled = read_gold_split(task, split, table, label_keys)
    return replace_labels(task, split, replace(labelled, parts=assign_parts(task, split, labelled, like)))


def find_label_positions(task: Task, table: Table, label_keys: Sequence[str | int] = ()) -> list[int]:
    """Return the positions from 1 of `label_keys`, or else of the task's targets. It may modify `table`."""
    return [index + 1 for index in find_label_indices(task, table, label_keys)]


def with_metric(task: Task, metric: str, positive: Sequence[str] = ()) -> Task:
    """Set the official metric. An empty `metric` is the task type's default."""
    info = replace(task.info, metric=metric, positive=tuple(positive))
    info.get_metric()  # rejects an unknown one
    return task if info == task.info else replace_files(task, {"task.toml": info.to_toml().encode()})


def with_parent(task: Task, parent: str) -> Task:
    """Set the task whose gold this task's test texts leak. An empty `parent` clears the setting."""
    if parent == task.info.name:
        raise InputError(f"{parent} cannot be its own parent.")
    return replace_files(task, {"task.toml": replace(task.info, parent=parent).to_toml().encode()})


def without_split(task: Task, name: str) -> Task:
    """Remove a split with its labels and parts."""
    if name not in task.split_names:
        raise InputError(
            f"The task has no split {quote_value(name)}. It has {format_list(task.split_names)}."
        )
    if len(task.split_names) == 1:
        raise InputError(f"{name} is the task's only split. Replace it, or remove the task.")
    data = provenance.serialize_rows(_remove_provenance(task, name))
    paths = [*list_split_paths(task, name), get_saved_parts_path(name)]
    files = {provenance.ROWS_PATH: data} if provenance.ROWS_PATH in task.files else {}
    return replace_files(task, files, paths)


def without_labels(task: Task, name: str) -> Task:
    """Remove a hidden split's gold. Its texts stay, and keep their parts when a gold arrives again."""
    if not task.is_hidden(name):
        raise InputError(f"The labels of {name} are visible to participants. Remove the split instead.")
    if not task.has_gold(name):
        raise InputError(f"{name} has no labels to remove.")
    return replace_files(task, serialize_parts(task, name), [f"hidden/{name}.csv"])


def _read_item_columns(
    info: TaskInfo,
    table: Table,
    label_indices: Sequence[int],
    is_masked: bool,
    directories: Sequence[AttachmentDirectory],
) -> ItemColumns:
    """The cells have the task's column names, whatever their case in `table`. A missing slice is empty."""
    slices = [key for key in info.slices if table.has_column(key)]
    options = MakeOptions(info.name, "", [index + 1 for index in label_indices], mask=is_masked)
    options = replace(options, inputs=info.inputs, slices=slices, attachment=info.attachment or None)
    columns = read_item_columns({TRAIN: table}, options, {"source": directories})
    by_key = {normalize_label(key): cells for key, cells in columns.cells.items()}
    names = (*info.visible_columns, *info.hidden_columns)
    return replace(columns, cells={key: by_key.get(normalize_label(key), [""] * len(table)) for key in names})


def _list_keys(label: str | int | Sequence[str | int] | None) -> list[str | int]:
    return [] if not label else [label] if isinstance(label, str | int) else list(label)


def _find_text_position(task: Task, table: Table) -> int:
    options = provenance.read_options(task)
    for key in (options.get("text"), options.get("test_text"), "text"):
        if key and table.has_column(key):
            return table.get_column_index(key) + 1
    if (index := find_text_column(table, range(len(table.columns)))) is None:
        raise InputError("The text column was not found. Name it.")
    return index + 1


def _find_dropped_rows(task: Task, name: str, table: Table, label_indices: Sequence[int]) -> dict[int, str]:
    """Map each row that `make_task` would have left out of the split `name` to the reason."""
    type_class = type(task.info.bound_type)
    all_reasons = find_drop_reasons(TargetColumns(table, label_indices), LabelReader(task).rules, type_class)
    reasons = {row: reason for row, reason in enumerate(all_reasons) if reason}
    options = provenance.read_options(task)
    if (key := options.get("split_column")) and table.has_column(key):
        split_index: int | None = table.get_column_index(key)
    else:
        split_index = find_split_column(table, label_indices)
    if name in SPLITS and split_index is not None and not options.get("ignore_split_column"):
        splits = parse_splits(table.columns[split_index], options.get("split_map", {}))
        for row, split in enumerate(splits.tolist()):
            if split >= 0 and SPLITS[split] != name:
                reasons[row] = f"its published split is {SPLITS[split]}"
    return reasons


def _remove_provenance(task: Task, name: str) -> list[ProvenanceRow]:
    return [row for row in provenance.read_rows(task) if name not in (row.split, row.file)]


def _fill_in_ids(name: str, split: Split) -> Split:
    new_texts = [text for text, item in zip(split.texts, split.ids, strict=True) if not item]
    generated = iter(generate_ids(name, new_texts))
    return replace(split, ids=[item or next(generated) for item in split.ids])


def _find_earlier_labels(
    name: str, keys: Sequence[tuple[str, str]], label_by_key: Mapping[tuple[str, str], str]
) -> list[str]:
    """Return the previous label of each id and content. Reject an item that is new or has changed."""
    if unlabelled := [quote_value(item or text) for item, text in keys if (item, text) not in label_by_key]:
        raise InputError(
            f"{name} has labels, and {format_count(len(unlabelled), 'item')} of the file would have none, "
            f"being new or having a changed text: {format_list(unlabelled, 3)}. Give a label column too, or "
            f"remove the labels of {name} or the whole split first."
        )
    return [label_by_key[key] for key in keys]


def _find_earlier_ids(
    texts: list[str],
    source_ids: list[str],
    earlier_texts: Mapping[str, str],
    earlier_source_ids: Mapping[str, str],
) -> list[str]:
    """Return each text's previous id, or "". Source ids disambiguate equal texts."""
    ids, unassigned = [""] * len(texts), dict(earlier_texts)
    for earlier, current in ((earlier_source_ids, source_ids), ({}, [""] * len(texts))):
        ids_by_key = defaultdict(list)
        for item, text in unassigned.items():
            ids_by_key[text, earlier.get(item, "")].append(item)
        for row, text in enumerate(texts):
            if not ids[row] and (candidates := ids_by_key.get((text, current[row]))):
                ids[row] = candidates.pop()
                del unassigned[ids[row]]
    return ids
