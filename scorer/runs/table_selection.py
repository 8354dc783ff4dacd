"""Select the run among the members of an archive, the sheets of a workbook or the lists in a JSON object."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from posixpath import commonpath, dirname

from scorer.errors import Problem
from scorer.messages import format_list, quote_value
from scorer.runs.matching import MatchResult
from scorer.runs.priorities import TablePriority, get_table_priority
from scorer.task.items import Items
from scorer.task.subtask_names import is_other_subtask

_OTHER_TASK_KINDS = {"other_subtask", "other_split", "other_task"}


def select_table(results: Sequence[MatchResult], items: Items, depth: int = 0) -> MatchResult:
    """Return the result of the table with the highest priority, valid or not.

    The name of a nested table, such as `run.xlsx: Sheet1`, is resolved one level at a time.
    """
    if len(results) == 1:
        return results[0]
    names: dict[MatchResult, str] = {}
    for name, group in groupby(results, lambda result: "".join(result.table.name.split(": ")[depth:][:1])):
        nested = list(group)
        names |= dict.fromkeys(
            [select_table(nested, items, depth + 1)] if name and depth < 5 else nested, name
        )
    root = commonpath([dirname(name).lstrip("/") for name in names.values()])
    priorities = {
        result: _get_priority(result, name.removeprefix(root), items) for result, name in names.items()
    }
    priority = max(priorities.values())
    selected = [result for result in names if priorities[result] is priority]
    # Skip runs for other tasks, but never in favour of a table of lower priority.
    selected = [result for result in selected if not _is_for_other_task(result, priority, items)] or selected
    invalid = [result for result in selected if result.run is None]
    if invalid and (invalid == selected or not invalid[0].has_ids):
        return invalid[0]
    selected += [r for r in names if r.run is not None and TablePriority.UNNAMED <= priorities[r] < priority]
    if all(selected[0].has_same_predictions(result, items) for result in selected):
        return selected[0]
    table_names = format_list(quote_value(result.table.name) for result in selected)
    message = f"The archive or workbook contains {len(selected)} runs that differ: {table_names}."
    problem = Problem("two_runs", message, fix="Send one run at a time.")
    return MatchResult(replace(selected[0].table, name="", error=None), [problem], has_ids=True)


def _get_priority(result: MatchResult, name: str, items: Items) -> TablePriority:
    table, priority = result.table, get_table_priority(name, items)
    if table.is_blank and table.unit != "line" and priority < TablePriority.PREDICTION:
        return TablePriority.UNUSED
    # predictions.npy does not outrank the predictions.csv beside it.
    max_priority = TablePriority.UNNAMED if table.error and not table.has_table_suffix else priority
    could_be_run = (
        priority is TablePriority.PREDICTION
        or result.has_ids
        or (len(items) / 2 <= len(table) <= 2 * len(items) if table else table.has_table_suffix)
    )
    return min(
        priority,
        max_priority if could_be_run and not is_other_subtask(name, items) else TablePriority.AUXILIARY,
    )


def _is_for_other_task(result: MatchResult, priority: TablePriority, items: Items) -> bool:
    kinds = {problem.kind for problem in result.problems} & _OTHER_TASK_KINDS
    # A table named as predictions, with one row for each item, is this task's run with corrupt ids.
    has_corrupt_ids = (
        kinds == {"other_task"} and priority is TablePriority.PREDICTION and len(result.table) == len(items)
    )
    return bool(kinds) and not has_corrupt_ids
