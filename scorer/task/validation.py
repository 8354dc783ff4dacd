"""Validate the ids and labels of a gold file or a task's own files."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from scorer.errors import Problem
from scorer.messages import format_count, format_list, quote_value, take_examples
from scorer.tables import Table
from scorer.tables.table import find_unmatched_rows, sample_evenly
from scorer.task.gold import PARTS
from scorer.task.ids import are_row_numbers, is_rounded
from scorer.task.items import Items
from scorer.task_types.base import TaskType


def parse_parts(table: Table) -> tuple[list[str] | None, list[Problem]]:
    """Return the `part` column of a task's file in its canonical spelling, or None if it has none."""
    if not table.has_column("part"):
        return None, []
    values = table.get_column("part")
    indices = Items(PARTS, ()).encode(values)
    empty_rows, unknown_rows = find_unmatched_rows(values, indices)
    fix = f"The parts are {format_list(map(quote_value, PARTS))}."
    return np.array(PARTS, object)[indices].tolist(), [
        *table.report_rows("empty_labels", empty_rows, "no part", fix),
        *table.report_rows("unknown_labels", unknown_rows, "an unknown part", fix, values=values),
    ]


def find_decimal_commas(table: Table, task_type: TaskType) -> list[Problem]:
    """In a file without ids, one column of numbers such as `0,75` is parsed as two columns of integers."""
    if not task_type.has_numeric_targets or task_type.has_class_columns or table.unit != "line":
        return []
    if len(table.columns) != 2 or all(table.header or [""]) or are_row_numbers(table.columns[0]):
        return []
    integers, fractions = map(sample_evenly, table.columns)
    if not all(cell.lstrip("-").isdecimal() for cell in (*integers, *filter(None, fractions))):
        return []
    message = "The file has either two columns of integers or one column with decimal commas."
    return [
        Problem(
            "two_label_columns", message, fix="Write decimal points, or add a header that names both columns."
        )
    ]


def find_blank_lines(table: Table, task_type: TaskType) -> list[Problem]:
    """The reader skips blank lines. In a file of one column, they could be empty targets."""
    if len(table.columns) != 1 or not task_type.has_empty_target or table.unit not in ("line", "row"):
        return []
    expected = table.leading_rows[-1][0] + 1 if table.leading_rows else 1
    for line, cell in zip(table.line_numbers, table.columns[0], strict=True):
        if line > expected:
            message = (
                f"{table.unit.capitalize()} {expected} is blank, so it is unclear whether it is an item."
            )
            return [Problem("empty_labels", message, fix="Write [] for an empty target, or remove the line.")]
        expected = line + 1 + (cell.count("\n") if table.unit == "line" else 0)
    return []


def report_empty_ids(table: Table, rows: Sequence[int]) -> list[Problem]:
    return table.report_rows("empty_ids", rows, "no id", "Give each row its id.")


def find_id_problems(table: Table, items: Items) -> list[Problem]:
    ids = items.ids
    if any(map(is_rounded, sample_evenly(ids))):
        rows = [row for row, item_id in enumerate(ids) if is_rounded(item_id)]
        fix = "The lost digits cannot be restored. Take the ids from the original file, as text."
        return table.report_rows("rounded_ids", rows, "an id that a spreadsheet rounded", fix, values=ids)
    problems = report_empty_ids(
        table, [row for row, item_id in enumerate(ids) if not item_id] if "" in ids else []
    )
    if duplicates := [(first, row) for first, row in items.index.find_duplicates() if ids[first]]:
        message = f"{format_count(len(duplicates), 'row repeats', 'rows repeat')} the id of an earlier row."
        examples = take_examples(
            f"{table.format_cell(row, ids)} is also on {table.format_row_location(first)}"
            for first, row in duplicates
        )
        problems.append(Problem("repeated_ids", message, examples, "List each item once, with its own id."))
    return problems


def find_coverage_problems(table: Table, items: Items, item_indices: NDArray[np.intp]) -> list[Problem]:
    """Check that `table` has one row for each item. `item_indices` has each row's item index, or -1."""
    row_counts = np.bincount(item_indices[item_indices >= 0], minlength=len(items))
    problems = []
    for kind, description, ids, mask in (
        ("unknown_ids", "not in the split", table.get_column("id"), item_indices < 0),
        ("missing_ids", "missing", items.ids, row_counts == 0),
        ("repeated_ids", "there more than once", items.ids, row_counts > 1),
    ):
        if indices := np.flatnonzero(mask).tolist():
            message = f"{format_count(len(indices), 'id is', 'ids are')} {description}."
            examples = take_examples(quote_value(ids[index]) for index in indices)
            problems.append(Problem(kind, message, examples, "Give each item of the split exactly one row."))
    return problems
