"""Match the rows of one table to a task's items."""

from dataclasses import dataclass, field, replace
from itertools import islice, takewhile

import numpy as np
from numpy.typing import NDArray

from scorer.errors import InputError, Problem
from scorer.messages import format_count, take_examples
from scorer.runs.columns import RunColumns
from scorer.runs.id_problems import build_no_ids_problem, diagnose_ids, find_conflicting_ids
from scorer.runs.label_problems import build_no_labels_problem, find_subtask_problems, report_column_conflict
from scorer.runs.order_problems import find_order_problems, find_renumbered_rows
from scorer.runs.read_summary import ReadSummary
from scorer.tables import Table
from scorer.tables.column_roles import count_column_names
from scorer.tables.header import MAX_LEADING_ROWS, is_numeric_header
from scorer.tables.normalization import normalize_text
from scorer.tables.table import Row, has_digit, sample_evenly
from scorer.task.ids import is_counter
from scorer.task.items import Items
from scorer.task_types.base import TargetColumns
from scorer.task_types.metric import Targets
from scorer.task_types.single_label import get_label_indices

_MAX_COMMENTS = 1_000


@dataclass(frozen=True, eq=False)
class Run:
    """`targets` has each item's prediction, in the order of the items and the form of their task type."""

    targets: Targets
    read: ReadSummary

    @property
    def label_indices(self) -> NDArray[np.intp]:
        return get_label_indices(self.targets)


@dataclass(eq=False)
class MatchResult:
    """The predictions in a table, or its problems. `has_ids` is whether any of its ids are the task's."""

    table: Table
    problems: list[Problem] = field(default_factory=list)
    run: Run | None = None
    has_ids: bool = False

    def has_same_predictions(self, other: MatchResult, items: Items) -> bool:
        if self.run is None or other.run is None:
            return False
        return bool(items.task_type.are_equal(self.run.targets, other.run.targets).all())


def match_table(table: Table, items: Items, column: str | int | None = None) -> MatchResult:
    if not table:
        _restore_rows(table, [row for row in table.leading_rows if not count_column_names(row[1])])
    if not table:
        problem = Problem("no_rows", "The file has no rows of data.", fix="Add a row for each item.")
        return MatchResult(table, [problem])
    if items.task_type.has_class_columns:
        for name, keys in table.list_nested_objects().items():
            if name == column or all(items.get_label_index(key) >= 0 for key in keys):
                table.nest_columns(name)
    try:
        columns = RunColumns(table, items, column)
        if _correct_data_range(columns):
            columns = RunColumns(table, items, column)
    except InputError as error:
        problem = Problem("no_labels", error.summary, fix="Check the names of the run's columns.")
        return MatchResult(table, list(error.problems) or [problem], has_ids=_has_item_ids(table, items))
    id_index, label_index = columns.id_index, columns.prediction_index
    result = _match_rows(columns, id_index, label_index)
    ambiguities = []
    if label_index is not None:
        if column is None and not columns.class_indices:
            ambiguities += find_subtask_problems(table, columns.names[label_index], items)
        for index in columns.prediction_indices[1:]:
            ambiguities = ambiguities or _find_column_conflicts(columns, label_index, index)
    if id_index is not None and result.run is not None:
        ambiguities += _find_ambiguous_matches(columns, result, id_index, label_index)
    if ambiguities:
        result = MatchResult(table, ambiguities + result.problems)
    result.has_ids = id_index is not None and columns.id_fractions[id_index] > 0
    return result


def _has_item_ids(table: Table, items: Items) -> bool:
    samples = [cell for column in table.columns for cell in sample_evenly(column)]
    return items.has_ids and bool((items.index.find_indices(samples) >= 0).any())


def _parse_targets(
    columns: RunColumns, index: int, item_indices: NDArray[np.intp]
) -> tuple[Targets, list[Problem]]:
    """Parse the prediction that starts at column `index`. `item_indices` has each row's item, or -1."""
    items, texts = columns.items, None
    if items.task_type.has_text_offsets and items.texts is not None:
        texts = [items.texts[i] if 0 <= i < len(items) else None for i in item_indices.tolist()]
    indices = columns.get_target_indices(index)
    source = TargetColumns(columns.table, indices, texts, has_inferred_labels=items.layout is not None)
    targets, problems = items.task_type.parse(source)
    if problems and len(indices) == 1 and len(columns.indices) > 2:
        hint = (
            f"The predictions were read from {columns.table.format_column_name(index)}. "
            "If they are in another column, keep only that one and the ids."
        )
        problems = [*problems[:-1], replace(problems[-1], fix=f"{problems[-1].fix} {hint}")]
    return targets, problems


def _find_item_indices(columns: RunColumns, id_index: int | None) -> NDArray[np.intp]:
    if id_index is not None:
        return columns.items.index.find_indices(columns.table.columns[id_index])
    is_aligned = columns.items.by_order and len(columns.table) == len(columns.items)
    return np.arange(len(columns.table)) if is_aligned else np.full(len(columns.table), -1)


def _find_column_conflicts(columns: RunColumns, first: int, second: int) -> list[Problem]:
    table, item_indices = columns.table, _find_item_indices(columns, columns.id_index)
    first_targets, first_problems = _parse_targets(columns, first, item_indices)
    if first_problems:
        return []  # they are reported instead
    second_targets, second_problems = _parse_targets(columns, second, item_indices)
    if second_problems:
        pairs = zip(table.columns[first], table.columns[second], strict=True)
        is_equal = np.array([a == b or normalize_text(a) == normalize_text(b) for a, b in pairs])
    else:
        is_equal = columns.items.task_type.are_equal(first_targets, second_targets)
    return report_column_conflict(table, first, second, np.flatnonzero(~is_equal).tolist())


def _find_ambiguous_matches(
    columns: RunColumns, result: MatchResult, id_index: int, label_index: int | None
) -> list[Problem]:
    """Report other ways to match the rows to the items, which would give other predictions."""
    table, items = columns.table, columns.items
    ids, name = table.columns[id_index], table.format_column_name(id_index)
    for other in columns.id_indices[1:4]:
        alternative = _match_rows(columns, other, id_index if other == label_index else label_index)
        if not result.has_same_predictions(alternative, items):
            rows = [row for row, cell in enumerate(table.columns[other]) if cell != ids[row]]
            message = (
                f"The id column is ambiguous: {name} and {table.format_column_name(other)} "
                f"differ in {format_count(len(rows), 'row')}."
            )
            examples = take_examples(map(table.format_row_location, rows))
            fix = "Keep only the column of ids (in pandas, to_csv(..., index=False))."
            return [Problem("two_id_columns", message, examples, fix)]
    if items.by_order and is_counter(ids):
        in_order = _match_rows(columns, None, label_index)
        if in_order.run is not None and not result.has_same_predictions(in_order, items):
            message = f"The numbers in {name} could be ids or row numbers, and the two disagree."
            fix = "Leave it out to match by order, or put the rows in the test file's order with their ids."
            return [Problem("ids_or_order", message, fix=fix)]
    return []


def _match_rows(columns: RunColumns, id_index: int | None, label_index: int | None) -> MatchResult:
    table, items = columns.table, columns.items
    problems, width = [], len(table.columns)
    if long_lines := [line for line, count in table.ragged_field_counts.items() if count > width]:
        problems.append(table.build_ragged_problem(long_lines))
    item_indices = _find_item_indices(columns, id_index)
    target_indices = [] if label_index is None else columns.get_target_indices(label_index)
    targets: Targets
    if label_index is None:
        targets, target_problems = None, [build_no_labels_problem(items)]
    else:
        targets, target_problems = _parse_targets(columns, label_index, item_indices)
    if id_index is not None:
        if not _is_permutation(item_indices, len(items)):
            problems += diagnose_ids(table, id_index, item_indices, items)
            rows = np.flatnonzero(item_indices >= 0)
            if target_problems:
                # An invalid row has an arbitrary target.
                is_repeated = np.bincount(item_indices[rows])[item_indices[rows]] > 1
                rows = rows[is_repeated & (len(target_indices) == 1)]
                valid_rows = [row for row in rows.tolist() if columns.has_target(table.get_row(row))]
                rows = np.array(valid_rows, np.intp)
            problems += find_conflicting_ids(table, rows, item_indices, targets, items)
        problems += find_renumbered_rows(columns, [id_index, *target_indices], item_indices)
    elif items.by_order:
        problems += find_order_problems(columns, target_indices)
    else:
        problems.append(build_no_ids_problem(items, any(map(columns.is_row_index, columns.indices))))
    if problems or target_problems:
        return MatchResult(table, [*problems, *target_problems])
    rows = np.empty(len(items), np.intp)
    rows[item_indices] = np.arange(len(table))
    return MatchResult(
        table, [], Run(targets[rows], ReadSummary.from_table(table, id_index, *target_indices))
    )


def _is_permutation(item_indices: NDArray[np.intp], item_count: int) -> bool:
    return bool(
        len(item_indices) == item_count and item_indices.min() >= 0 and np.bincount(item_indices).max() == 1
    )


def _correct_data_range(columns: RunColumns) -> bool:
    """Correct the header detection using the task's ids and labels. Return whether the rows changed."""
    table, items = columns.table, columns.items
    id_index, label_index = columns.id_index, columns.prediction_index
    extra_count = len(table) - len(items)
    if not extra_count or label_index is None:
        return False

    def is_item(cells: list[str]) -> bool:
        if id_index is None:
            return columns.has_target(cells)
        return bool(items.index.find_indices([cells[id_index]])[0] >= 0)

    if extra_count < 0:
        rows = [row for row in table.leading_rows if is_item(row[1])]
        if id_index is None:
            rows = [row for row in rows[-1:] if extra_count == -1 and not count_column_names(row[1])]
        else:
            rows = [row for row in rows if row[1][id_index] not in table.columns[id_index]]
        _restore_rows(table, rows)
        return bool(rows)

    def is_heading(cells: list[str]) -> bool:
        if id_index is None:
            return extra_count == 1 and table.header is None
        has_words = not has_digit(cells[id_index]) and not columns.has_target(cells)
        return has_words or (table.header is None and is_numeric_header(cells))

    marked_rows = islice(
        (row for row, cell in enumerate(table.columns[0]) if cell.startswith("#")), _MAX_COMMENTS
    )
    comments = {row for row in marked_rows if not is_item(table.get_row(row))}
    if 0 < len(comments) <= extra_count:
        table.remove_rows(comments)
        extra_count -= len(comments)
    top_rows = map(table.get_row, range(min(extra_count, MAX_LEADING_ROWS)))
    headings = list(takewhile(lambda cells: not is_item(cells) and is_heading(cells), top_rows))
    if headings:
        if table.header is None or count_column_names(headings[-1]) >= count_column_names(table.header):
            table.header = [name.strip() for name in headings[-1]]
        table.remove_leading_rows(len(headings))
    return bool(headings or comments)


def _restore_rows(table: Table, rows: list[Row]) -> None:
    for line, cells in reversed(rows):
        table.line_numbers = [line, *table.line_numbers]
        table.columns = [[cell, *column] for column, cell in zip(table.columns, cells, strict=False)]
    if rows and rows[-1] is table.leading_rows[-1]:
        table.header = None
