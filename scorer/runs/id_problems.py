"""Report invalid ids in a run, with their probable cause."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scorer.errors import Problem
from scorer.messages import format_count, format_list, quote_value, take_examples
from scorer.tables import Table
from scorer.tables.decoding import find_invalid_bytes
from scorer.tables.table import find_unmatched_rows, sample_evenly
from scorer.task.ids import are_row_numbers, is_rounded
from scorer.task.items import Items
from scorer.task.validation import report_empty_ids
from scorer.task_types.metric import Targets

_KEEP_AS_TEXT = (
    "Keep ids as text (in pandas, read_csv(..., dtype=str)), and do not save the file from a spreadsheet."
)


def build_no_ids_problem(items: Items, has_row_index: bool) -> Problem:
    fix = f"Add a column called id with the ids of the test file, such as {quote_value(items.ids[0])}."
    if items.layout:
        fix += " Or add --by-order, if the rows are in the gold's order."
    if has_row_index:
        fix += " If the index of a data frame holds the ids, name it id."
        return Problem("no_ids", "The file has no ids, only a row index, which is not an id.", fix=fix)
    return Problem("no_ids", "The file has no ids.", fix=fix)


def diagnose_ids(table: Table, index: int, item_indices: NDArray[np.intp], items: Items) -> list[Problem]:
    """`item_indices` has the item index of each row, or -1."""
    row_counts = np.bincount(item_indices[item_indices >= 0], minlength=len(items))
    missing_ids = [items.ids[i] for i in np.flatnonzero(row_counts == 0).tolist()]
    values = table.columns[index]
    empty_rows, unknown_rows = find_unmatched_rows(values, item_indices)
    if invalid_bytes := find_invalid_bytes(table, index, unknown_rows):
        return invalid_bytes
    problems, explained_count = report_empty_ids(table, empty_rows), len(empty_rows)
    if unknown_ids := [values[row].strip() for row in unknown_rows]:
        problem = _diagnose_numeric_conversion(unknown_ids, missing_ids)
        problem = problem or _diagnose_wrong_file(unknown_ids, values, items, len(missing_ids))
        if problem:
            explained_count += len(missing_ids) if len(missing_ids) == len(items) else len(unknown_ids)
        else:
            message = f"{format_count(len(unknown_ids), 'id does', 'ids do')} not belong to this task."
            problem = Problem("unknown_ids", message, fix="Use exactly the ids of the test file.")
        examples = take_examples(table.format_cell(row, values) for row in unknown_rows)
        problems.append(replace(problem, examples=examples))
    if len(missing_ids) > explained_count:
        message = f"{format_count(len(missing_ids), 'id is', 'ids are')} missing, out of {len(items):,}."
        fix = "Add a row for each of them, and check that the file was not cut short."
        problems.append(Problem("missing_ids", message, take_examples(map(quote_value, missing_ids)), fix))
    return problems


def _diagnose_numeric_conversion(unknown_ids: list[str], missing_ids: list[str]) -> Problem | None:
    """Detect valid ids that were altered by conversion to numbers."""
    sampled_ids, count = sample_evenly(unknown_ids), format_count(len(unknown_ids), "id")
    rounded = list(filter(is_rounded, sampled_ids))
    if round_numbers := list(filter(_has_lost_precision, sampled_ids)):
        floats = {f"{float(item):.13e}" for item in missing_ids if _is_long_number(item)}
        rounded += [value for value in round_numbers if f"{float(value):.13e}" in floats]
    if len(rounded) > len(sampled_ids) / 2:
        message = f"A spreadsheet, or a conversion to floats, has rounded {count}."
        fix = f"The lost digits cannot be restored: write the run again. {_KEEP_AS_TEXT}"
        return Problem("rounded_ids", message, fix=fix)
    unpadded = {item.lstrip("0") or "0" for item in missing_ids if item.startswith("0")}
    if sum(value in unpadded for value in sampled_ids) > len(sampled_ids) / 2:
        return Problem("unpadded_ids", f"The leading zeros of {count} have been lost.", fix=_KEEP_AS_TEXT)
    return None


def _is_long_number(value: str) -> bool:
    return 15 < len(value) < 100 and value.isascii() and value.isdigit()


def _has_lost_precision(value: str) -> bool:
    """Return whether a long integer has the trailing digits that Excel or a float leaves."""
    return _is_long_number(value) and (not value[15:].strip("0") or int(float(value)) == int(value))


def _diagnose_wrong_file(
    unknown_ids: list[str], values: Sequence[str], items: Items, missing_count: int
) -> Problem | None:
    """Detect ids that are row numbers, or belong to another split or task."""
    example = f"The right ids look like {format_list(map(quote_value, items.ids[:2]))}."
    if are_row_numbers(values) and (len(values) == len(items) or missing_count == len(items)):
        message = "The ids are row numbers, not the ids of this task."
        return Problem("row_numbers", message, fix=f"Copy each id from the test file. {example}")
    if len(unknown_ids) > len(values) / 2:
        for name, index in items.load_other_splits().items():
            if (index.find_indices(sample_evenly(unknown_ids)) >= 0).mean() > 0.5:
                count = format_count(len(unknown_ids), "id is", "ids are")
                message = f"{count} from another split, {quote_value(name)}."
                return Problem("other_split", message, fix=f"Predict the split being scored. {example}")
    if missing_count == len(items):
        message = "None of the ids is in this task: the file may be for another task or split."
        return Problem("other_task", message, fix=f"Check that this is the right file. {example}")
    return None


def find_conflicting_ids(
    table: Table, rows: NDArray[np.intp], item_indices: NDArray[np.intp], targets: Targets, items: Items
) -> list[Problem]:
    """Report ids with two different targets among `rows`. An identical duplicate row is allowed."""
    _, first, inverse = np.unique(item_indices[rows], return_index=True, return_inverse=True)
    earlier = rows[first][inverse]
    rows, earlier = rows[rows != earlier], earlier[rows != earlier]
    if (
        not len(rows)
        or not (is_conflict := ~items.task_type.are_equal(targets[rows], targets[earlier])).any()
    ):
        return []

    def format_conflict(first_row: int, row: int) -> str:
        cells = items.task_type.format(targets[np.array([first_row, row])])
        pairs = zip(map(quote_value, cells), map(table.format_row_location, (first_row, row)), strict=True)
        return f"{quote_value(items.ids[item_indices[row]])}: {', '.join(map(' on '.join, pairs))}"

    count = len(np.unique(item_indices[rows[is_conflict]]))
    message = f"{format_count(count, 'id appears', 'ids appear')} twice or more, with two different labels."
    examples = take_examples(map(format_conflict, earlier[is_conflict], rows[is_conflict], strict=True))
    return [Problem("conflicting_ids", message, examples, "Keep only one row for each id.")]
