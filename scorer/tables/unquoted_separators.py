"""Restore a text that holds the separator but was written without quotes."""

import re
from collections.abc import Callable, Sequence

from scorer.tables.column_roles import get_column_roles
from scorer.tables.table import Table, is_free_text, sample_evenly


def rejoin_split_texts(table: Table) -> None:
    """Join the extra fields of each long row into the table's one text column, where that is unambiguous.

    The other cells must then fit their columns, and no joined field may be a value of another column.
    """
    rows = (
        [row for row, line in enumerate(table.line_numbers) if line in table.long_rows]
        if table.long_rows
        else []
    )
    if not rows or len(rows) > len(table) / 2:
        return
    regular_rows = sorted(set(range(len(table))).difference(rows))
    columns = [[column[row] for row in regular_rows] for column in table.columns]
    column_roles = get_column_roles(table.header, len(columns))
    text_indices = [
        i
        for i, values in enumerate(columns)
        if column_roles[i] == "text" or is_free_text(sample_evenly(values))
    ]
    text_indices = text_indices or [
        i for i, values in enumerate(columns) if _has_short_texts(sample_evenly(values))
    ]
    if len(text_indices) != 1:
        # A row that spills into an otherwise empty column has shifted cells.
        empty_columns = [table.columns[i] for i, values in enumerate(columns) if not any(values)]
        for row in rows:
            if any(column[row] for column in empty_columns):
                table.ragged_field_counts[table.line_numbers[row]] = len(
                    table.long_rows[table.line_numbers[row]]
                )
        return
    (text_index,) = text_indices
    validators = {
        index: _build_validator(values) for index, values in enumerate(columns) if index != text_index
    }
    rejoined_rows = {}
    for row in rows:
        line = table.line_numbers[row]
        fields = table.long_rows[line]
        end = text_index + 1 + len(fields) - len(columns)
        pieces = fields[text_index:end]
        cells = [*fields[:text_index], table.separator.join(pieces), *fields[end:]]
        left, right = validators.get(text_index - 1), validators.get(text_index + 1)
        is_ambiguous = any(
            piece.strip() and is_valid(piece)
            for is_valid, candidates in ((left, pieces), (right, pieces[1:]))
            if is_valid
            for piece in candidates
        )
        # A separator at the end of one line is not part of its text.
        is_padded = line not in table.ragged_field_counts and all(
            is_valid(fields[index]) for index, is_valid in validators.items()
        )
        if is_padded:
            continue
        if is_ambiguous or not all(is_valid(cells[index]) for index, is_valid in validators.items()):
            table.ragged_field_counts[line] = len(fields)
            continue
        rejoined_rows[row] = cells
        table.ragged_field_counts.pop(line, None)
    table.replace_rows(rejoined_rows)


def _has_short_texts(values: Sequence[str]) -> bool:
    return len({value for value in values if " " in value.strip()}) > len(values) / 2


def _build_validator(values: list[str]) -> Callable[[str], bool]:
    """Return a test for one of a column's categories or, if its values vary, for their pattern."""
    distinct = set(values)
    if 2 * len(distinct) <= len(values):
        return distinct.__contains__
    patterns = set(map(_get_pattern, distinct))
    return lambda value: value in distinct or _get_pattern(value) in patterns


def _get_pattern(value: str) -> str:
    return re.sub(r"[^\W_]+", lambda word: word[0] if word[0].isalpha() else "9", value)
