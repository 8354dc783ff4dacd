"""Detect misaligned rows in a run that has no ids, or whose ids are row numbers."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from scorer.errors import Problem
from scorer.messages import format_count, quote_value, take_examples
from scorer.runs.columns import RunColumns
from scorer.tables.table import SENTENCE_UNIT, is_free_text
from scorer.task.ids import are_row_numbers, is_counter
from scorer.task.validation import find_blank_lines, find_decimal_commas


def _normalize_post(text: str) -> str:
    """Remove what saving a file may change: spaces, quotes, case and the Unicode normal form."""
    return re.sub(r"""[\s"'\\\ufeff]+""", "", unicodedata.normalize("NFKC", text).casefold())


def _is_same_text(actual: str, expected: str) -> bool:
    return actual == expected or (
        len(actual) < 4 * len(expected) + 50 and _normalize_post(actual) == _normalize_post(expected)
    )


def _has_respelled_tokens(actual: str, expected: str, known_texts: set[str]) -> bool:
    """Return whether a CoNLL sentence is `expected`, apart from tokens that a tagger normalized."""
    actual_tokens, expected_tokens = actual.casefold().split(), expected.casefold().split()
    if len(actual_tokens) != len(expected_tokens) or (len(actual_tokens) > 1 and actual in known_texts):
        return False
    equal_count = sum(a == b for a, b in zip(actual_tokens, expected_tokens, strict=True))
    return equal_count >= len(expected_tokens) // 6


def _find_text_column(columns: RunColumns, excluded: Sequence[int | None]) -> Sequence[str] | None:
    """Return the text column that best matches the items' texts, ignoring the `excluded` column indices."""
    texts, table = columns.items.texts, columns.table
    if texts is None:
        return None
    others = [index for index in columns.indices if index not in excluded]
    if identical := [index for index in others if table.columns[index] == texts]:
        return table.columns[identical[0]]
    known_texts = set(texts) if others else set()

    def count_known_texts(index: int) -> int:
        return len(known_texts.intersection(columns.samples[index]) - {""})

    def has_texts(index: int) -> bool:
        sample = columns.samples[index]
        is_text = columns.roles[index] == "text" or (table.header is None and is_free_text(sample))
        return is_text or count_known_texts(index) > len(sample) / 4

    best = max(filter(has_texts, others), key=count_known_texts, default=None)
    return None if best is None else table.columns[best]


def find_order_problems(columns: RunColumns, target_indices: Sequence[int]) -> list[Problem]:
    """Return the reasons why the rows cannot be matched to the items by order."""
    table, items = columns.table, columns.items
    problems = find_blank_lines(table, items.task_type) + find_decimal_commas(table, items.task_type)
    if len(table) != len(items):
        message = f"The file has {format_count(len(table), 'row')} for {format_count(len(items), 'item')}."
        fix = "Rows are matched by order here: give exactly one row for each item, in the test file's order."
        if len(table) == len(items) + 1 and table.header is None and table.get_row(0) == ["0"]:
            fix += " If the first 0 is the header that pandas writes, add header=False."
        problems.append(Problem("row_count", message, fix=fix))
    run_texts = _find_text_column(columns, target_indices)
    if run_texts is not None and (texts := items.texts) is not None:
        pairs = enumerate(zip(run_texts, texts, strict=False))
        rows = [row for row, (actual, expected) in pairs if not _is_same_text(actual, expected)]
        if rows and table.unit == SENTENCE_UNIT:
            known_texts = set(texts)
            rows = [row for row in rows if not _has_respelled_tokens(run_texts[row], texts[row], known_texts)]
        if rows:
            message = f"In {format_count(len(rows), 'row')} the text differs from the test file's row."
            examples = (f"{table.format_cell(row, run_texts)}, not {quote_value(texts[row])}" for row in rows)
            fix = "Keep the test file's order. If you only cleaned the texts, leave their column out."
            problems.append(Problem("other_texts", message, take_examples(examples), fix))
        return problems
    for index, values in enumerate(table.columns):
        if index not in target_indices and are_row_numbers(values) and not is_counter(values):
            message = f"The row numbers in {table.format_column_name(index)} are shuffled."
            fix = "Put the rows in the test file's order, and leave that column out."
            return [*problems, Problem("shuffled_rows", message, fix=fix)]
    return problems


def find_renumbered_rows(
    columns: RunColumns, excluded: Sequence[int | None], item_indices: NDArray[np.intp]
) -> list[Problem]:
    """Detect renumbered rows by their texts. Ids of 1, 2, 3... match any renumbered file."""
    table, items = columns.table, columns.items
    if len(columns.indices) < 3 or items.texts is None or not items.index.are_row_numbers:
        return []
    run_texts = _find_text_column(columns, excluded)
    if run_texts is None:
        return []
    texts, known_texts = items.texts, set(items.texts)
    rows = [
        row
        for row, item_index in enumerate(item_indices.tolist())
        if item_index >= 0
        and run_texts[row] in known_texts
        and run_texts[row].strip()
        and not _is_same_text(run_texts[row], texts[item_index])
    ]
    fix = "Copy each id from the test file, together with its text. Do not renumber the rows."
    return table.report_rows("other_texts", rows, "the text of another id", fix, values=run_texts)
