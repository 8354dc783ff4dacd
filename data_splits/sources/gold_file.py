"""Match the rows of an organizer's gold file to a split's items: by task id, source id or text."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from data_splits.duplicates.index import canonicalize_text, find_duplicates
from data_splits.duplicates.masking import mask_text
from data_splits.hashing import Indices
from data_splits.sources import provenance
from data_splits.sources.columns import find_label_columns, find_text_column, get_column_indices, get_header
from data_splits.sources.garbled_text import is_garbled
from data_splits.sources.label_reader import LabelReader
from data_splits.sources.label_rules import is_missing_value
from data_splits.sources.target_reader import select_rows, select_texts
from data_splits.sources.task_editing import read_split
from data_splits.splitting.blinding import has_generated_ids
from scorer.errors import InputError, Problem, reject_if_problems
from scorer.messages import format_count, format_list, quote_value, take_examples
from scorer.tables import Table
from scorer.tables.column_roles import get_column_role
from scorer.tables.normalization import normalize_id
from scorer.task import Split, Task
from scorer.task.ids import IdIndex
from scorer.task_types.base import TargetColumns
from scorer.task_types.single_label import normalize_label


class _IdColumn(NamedTuple):
    column_index: int
    ids: Sequence[str]  # of the split's items: task ids or source ids
    positions: Indices  # each row's index in `ids`, or -1

    def count_items(self) -> int:
        return len(set(self.positions.tolist()) - {-1})


def read_gold_split(task: Task, name: str, table: Table, label_keys: Sequence[str | int] = ()) -> Split:
    """Return the split `name` with the labels of `table`, and with any hidden slice column that it has."""
    split, reader = task.split(name), LabelReader(task)
    label_indices = find_label_indices(task, table, label_keys)
    other_indices = [index for index in range(len(table.columns)) if index not in label_indices]
    source_ids = provenance.read_source_ids(task, name)
    text_index = _find_column_with_texts(table, other_indices, split.texts)
    id_indices = [index for index in other_indices if index != text_index]
    id_column = _find_id_column(table, id_indices, split.ids, source_ids)
    targets = TargetColumns(table, label_indices, is_gold=True)
    if id_column is not None and (text_index is None or id_column.count_items() == len(split)):
        rows = _match_ids(task, table, *id_column)
        if text_index is None:
            text_index = find_text_column(table, set(id_indices) - {id_column.column_index})
        if text_index is not None:
            _reject_changed_texts(table, text_index, rows, split, id_column.ids)
    elif text_index is not None:
        cells = list(map("\n".join, zip(*targets.columns, strict=True)))
        rows = _match_texts(table, text_index, cells, split, source_ids)
    else:
        raise InputError(
            f"No column holds the ids or the texts of {name}. Its ids look like {quote_value(split.ids[0])}; "
            "the ids or texts of its source file work too."
        )
    from_source = not any(has_generated_ids(table.columns[index][:1]) for index in id_indices)
    if text_index is not None and task.info.bound_type.has_text_offsets:
        texts = select_texts(type(task.info.bound_type), replace(targets, texts=table.columns[text_index]))
        _reject_shifted_offsets(table, texts, rows, split)
    labels = reader.read_targets(
        replace(select_rows(targets, rows), texts=split.texts), from_source=from_source
    )
    columns = dict(read_split(task, name).columns)
    for key in filter(table.has_column, task.info.hidden_columns):
        cells = table.get_column(key)
        columns[key] = ["" if is_missing_value(cells[row]) else cells[row].strip() for row in rows]
    return replace(split, labels=labels, columns=columns)


def find_label_indices(task: Task, table: Table, label_keys: Sequence[str | int]) -> list[int]:
    """Return the columns `label_keys`, or else those with the task's targets. It may modify `table`."""
    return _find_target_columns(task, table, label_keys) or [_find_label_column(task, table)]


def _find_target_columns(task: Task, table: Table, label_keys: Sequence[str | int]) -> list[int]:
    """Return the columns `label_keys`, or else the file's column for each class, if it has them.

    A column that was a nested object, as in JSON, is joined again, which modifies `table`.
    """
    recorded = provenance.read_options(task).get("label", ())
    for key in label_keys or [task.info.label_column]:
        table.nest_columns(str(key))
    if not label_keys and isinstance(recorded, list) and all(map(table.has_column, recorded)):
        label_keys = recorded
    indices = get_column_indices(table, *label_keys)
    return indices or task.info.bound_type.select_run_columns(table, range(len(table.columns))) or []


def _reject_shifted_offsets(table: Table, texts: Sequence[str], rows: Sequence[int], split: Split) -> None:
    edited = [row for row, text in zip(rows, split.texts, strict=True) if texts[row] != text]
    fix = "Offsets must count the characters of the task's texts. If they do, remove the text column."
    problems = table.report_rows("changed_texts", edited, "a text that differs from the task's", fix)
    reject_if_problems("The file's offsets refer to other texts.", problems)


def _find_label_column(task: Task, table: Table) -> int:
    """Prefer the column that the task was made from, and never select another subtask's column."""
    options = provenance.read_options(task)
    for key in (options.get("test_label"), task.info.label_column, options.get("label")):
        if isinstance(key, str) and key and table.has_column(key):
            return table.get_column_index(key)
    siblings = set(map(normalize_label, task.info.sibling_columns)) - {"label"}
    headers = [normalize_label(get_header(table, index)) for index in range(len(table.columns))]
    indices = [index for index, header in enumerate(headers) if header not in siblings]
    named = [index for index in indices if headers[index] == "label"]
    matches = named or find_label_columns(table, indices, LabelReader(task).spellings)
    matches = matches or [index for index in indices if get_column_role(get_header(table, index)) == "label"]
    if len(matches) > 1:
        raise InputError(
            f"The labels could be in {format_list(map(table.format_column_name, matches))}. "
            "Name the label column, or remove the others from the file."
        )
    if not matches:
        labels = format_list(map(quote_value, task.info.labels))
        expected = format_list(map(quote_value, dict.fromkeys([task.info.label_column or "label", "label"])))
        raise InputError(
            f"No column holds this task's labels{labels and f', {labels}'}. "
            f"The usual names of that column are {expected}."
        )
    return matches[0]


def _canonicalize_masked_text(text: str) -> str:
    """Equal for a source text and its item, whether or not the task masks handles and links."""
    return canonicalize_text(mask_text(text))


def _find_column_with_texts(table: Table, indices: Sequence[int], texts: Sequence[str]) -> int | None:
    """Return the column with the most of `texts`. Ignore chance matches, as of the text "42" and an id."""
    known = set(map(_canonicalize_masked_text, texts)) - {""}
    counts = {
        index: len(known.intersection(map(_canonicalize_masked_text, table.columns[index])))
        for index in indices
        if get_column_role(get_header(table, index)) != "id"
    }
    candidates = [index for index in counts if counts[index] > len(known) / 5]
    return max(candidates, key=counts.__getitem__, default=None)


def _find_id_column(
    table: Table, indices: Sequence[int], item_ids: Sequence[str], source_ids: Mapping[str, str]
) -> _IdColumn | None:
    """Return the column that identifies the most items, by task ids or by source ids."""
    id_lists = [item_ids]
    if all(source_ids.get(item) for item in item_ids):
        id_lists.append([source_ids[item] for item in item_ids])
    # A row number matches numeric ids by coincidence, so a column that is named as an id excludes the rest.
    roles = {index: get_column_role(get_header(table, index)) if table.header else None for index in indices}
    candidates = [
        _IdColumn(index, ids, IdIndex(ids).find_indices(table.columns[index]))
        for ids in id_lists
        for index in [index for index in indices if roles[index] == "id"] or indices
    ]
    return max(filter(_IdColumn.count_items, candidates), key=_IdColumn.count_items, default=None)


def _match_ids(task: Task, table: Table, id_index: int, ids: Sequence[str], positions: Indices) -> list[int]:
    """Return each item's row. Rows that went to another split, or were dropped, are ignored."""
    column = table.columns[id_index]
    source_ids = {normalize_id(row.source_id) for row in provenance.read_rows(task)} - {""}
    row_counts = np.bincount(positions[positions >= 0], minlength=len(ids))
    unknown = [column[row] for row in np.flatnonzero(positions < 0).tolist()]
    checks = [
        ("missing_ids", "missing", [ids[index] for index in np.flatnonzero(row_counts == 0).tolist()]),
        ("repeated_ids", "repeated", [ids[index] for index in np.flatnonzero(row_counts > 1).tolist()]),
        ("unknown_ids", "not in the split", [key for key in unknown if normalize_id(key) not in source_ids]),
    ]
    problems = [
        _build_problem(kind, f"id is {state}", f"ids are {state}", list(map(quote_value, items)))
        for kind, state, items in checks
        if items
    ]
    reject_if_problems(f"The ids in {table.format_column_name(id_index)} must list each item once.", problems)
    rows = np.empty(len(ids), np.intp)
    rows[positions[positions >= 0]] = np.flatnonzero(positions >= 0)
    return rows.tolist()


def _reject_changed_texts(
    table: Table, text_index: int, rows: Sequence[int], split: Split, ids: Sequence[str]
) -> None:
    """Equal ids do not prove equal items: two years' test sets may both be numbered from 1."""
    texts = [table.columns[text_index][row] for row in rows]
    differing = [
        index
        for index, text in enumerate(texts)
        if text.strip()
        and _canonicalize_masked_text(text) != _canonicalize_masked_text(split.texts[index])
        and not is_garbled(text)
    ]
    if not differing:
        return
    pairs = [text for index in differing for text in (texts[index], split.texts[index])]
    clusters = find_duplicates(pairs).clusters
    if changed := [differing[pair] for pair in np.flatnonzero(clusters[::2] != clusters[1::2]).tolist()]:
        locations = [f"{table.format_row_location(rows[i])}: {quote_value(ids[i])}" for i in changed]
        message = f"{format_count(len(changed), 'id has', 'ids have')} another text in the task."
        column_name = table.format_column_name(text_index)
        fix = f"Use the gold of this split. If the ids are right, remove {column_name}."
        problem = Problem("changed_texts", message, take_examples(locations), fix)
        raise InputError("The file labels other texts than those of the split.", [problem])


def _match_texts(
    table: Table, text_index: int, cells: Sequence[str], split: Split, source_ids: Mapping[str, str]
) -> list[int]:
    """Return each item's row. Items with equal texts take their rows in the order of the source file."""
    exact_texts = set(map(str.strip, table.columns[text_index])) & set(map(str.strip, split.texts))

    def get_key(text: str) -> str:
        """Posts that differ only in handles or links are equal once normalized, so exact matches go first."""
        return text.strip() if text.strip() in exact_texts else f" {_canonicalize_masked_text(text)}"

    rows_by_text, items_by_text = defaultdict(list), defaultdict(list)
    for row, text in enumerate(table.columns[text_index]):
        rows_by_text[get_key(text)].append(row)
    source_order = {item: rank for rank, item in enumerate(source_ids)}
    for index in sorted(range(len(split)), key=lambda index: source_order.get(split.ids[index], index)):
        items_by_text[get_key(split.texts[index])].append(index)
    matched = [0] * len(split)
    missing, ambiguous = [], []
    for text, items in items_by_text.items():
        rows = rows_by_text[text]
        has_one_text = len({split.texts[index].strip() for index in items}) == 1
        are_interchangeable = has_one_text and len(rows) == len(items) and not split.columns
        if not rows:
            missing += [f"{quote_value(split.ids[i])}: {quote_value(split.texts[i])}" for i in items]
        elif not are_interchangeable and len({normalize_label(cells[row]) for row in rows}) > 1:
            locations = format_list(map(table.format_row_location, rows), 4)
            ambiguous.append(f"{locations}: {quote_value(text.strip())}")
        else:
            for rank, index in enumerate(items):
                matched[index] = rows[min(rank, len(rows) - 1)]
    checks = [
        ("missing_texts", "text is missing", "texts are missing", missing),
        ("ambiguous_texts", "text has several labels", "texts have several labels", ambiguous),
    ]
    problems = [_build_problem(*check) for check in checks if check[-1]]
    reject_if_problems(f"The texts in {table.format_column_name(text_index)} must cover the split.", problems)
    return matched


def _build_problem(kind: str, singular: str, plural: str, occurrences: Sequence[str]) -> Problem:
    return Problem(kind, f"{format_count(len(occurrences), singular, plural)}.", take_examples(occurrences))
