"""Report a run whose prediction column is missing, is ambiguous or belongs to another subtask."""

from pathlib import PurePosixPath

from scorer.errors import Problem
from scorer.messages import format_count, format_list, quote_value, take_examples
from scorer.tables import Table
from scorer.task.items import Items
from scorer.task.subtask_names import get_qualifiers, is_other_subtask


def build_no_labels_problem(items: Items) -> Problem:
    task_type = items.task_type
    fix = "Add a column called label."
    if not task_type.has_label_targets:
        (cell,) = task_type.format(task_type.make_sample_targets(1))
        fix = f"Add a column called prediction, with cells such as {quote_value(cell, 100)}."
    if items.labels:
        fix += f" The labels are {format_list(map(quote_value, items.labels))}."
    return Problem("no_labels", "The file has no column of predictions.", fix=fix)


def find_subtask_problems(table: Table, column_name: str, items: Items) -> list[Problem]:
    # Teams number their files arbitrarily, so only a sibling's full name disqualifies a table.
    table_words = get_qualifiers(PurePosixPath(table.name).stem)
    has_sibling_name = table_words and table_words in map(get_qualifiers, items.sibling_columns)
    if is_other_subtask(column_name, items):
        message = f"The prediction column {quote_value(column_name)} is named for another subtask."
    elif has_sibling_name and is_other_subtask(table.name, items):
        message = f"{quote_value(table.name)} is named for another subtask."
    else:
        return []
    fix = f"Send this task's predictions, in a column called {quote_value(items.label_column or 'label')}."
    return [Problem("other_subtask", message, fix=fix)]


def report_column_conflict(table: Table, first: int, second: int, rows: list[int]) -> list[Problem]:
    """Report two columns that could each be the prediction, if they differ in any `rows`."""
    first_values, second_values = table.columns[first], table.columns[second]
    names = format_list(map(table.format_column_name, (first, second)))
    message = f"The prediction column is ambiguous: {names} differ in {format_count(len(rows), 'row')}."
    examples = (f"{table.format_cell(r, first_values)} and {quote_value(second_values[r])}" for r in rows)
    fix = "Keep only the predictions and the ids."
    if any(len(second_values[row]) > 2 and second_values[row].isdecimal() for row in rows[:20]):
        fix = f"If these are numbers with decimal commas, write decimal points. Otherwise: {fix.lower()}"
    return [Problem("two_label_columns", message, take_examples(examples), fix)] if rows else []
