"""Detect the separator and column count of delimited text from its first rows."""

import csv
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import Any

from scorer.tables.column_roles import count_column_names
from scorer.tables.table import has_digit, is_id_like

# In order of preference: texts and decimal numbers hold commas far more often than tabs.
_SEPARATORS = "\t;,|"
NO_SEPARATOR = "\x1f"
_SAMPLE_ROWS = 60


@dataclass(frozen=True)
class Dialect:
    separator: str
    width: int
    has_space_after_separator: bool = False


def detect_dialect(lines: list[str], declared: str | None = None) -> Dialect:
    """Select the separator that yields a recognizable header, then the most rows of equal width."""
    text = "".join(lines)
    best, best_score = Dialect(declared or NO_SEPARATOR, 1), (0, 0.0, False)
    for separator in declared or _SEPARATORS:
        if separator not in text:
            continue
        # A comma inside a quoted text separates nothing, but tabs are often written with no quoting.
        quoting_modes: list[Any] = [csv.QUOTE_MINIMAL] if '"' in text else []
        if not quoting_modes or separator == "\t" or text.count('"') % 2:
            quoting_modes.append(csv.QUOTE_NONE)
        for quoting in quoting_modes:
            rows = _parse_sample_rows(lines, separator, quoting)
            width, name_count, fit_fraction = _measure_rows(rows)
            score = (name_count, fit_fraction, bool(rows) and _is_bare_id(rows[-1][0]))
            is_plausible = name_count or declared or fit_fraction >= (0.5 if separator == "\t" else 0.8)
            if width > 1 and (is_plausible or _has_leading_ids(rows)) and score > best_score:
                best = Dialect(separator, width, _has_space_after_separator(lines, separator))
                best_score = score
    return best


def _is_bare_id(cell: str) -> bool:
    return is_id_like(cell) and not set(cell) & set(_SEPARATORS)


def _parse_sample_rows(lines: list[str], separator: str, quoting: Any) -> list[list[str]]:
    stripped = (line.replace("\r", "") for line in lines)
    reader = csv.reader(stripped, delimiter=separator, quoting=quoting, skipinitialspace=True)
    return list(islice((row for row in reader if "".join(row).strip()), _SAMPLE_ROWS))


def _measure_rows(rows: list[list[str]]) -> tuple[int, int, float]:
    """Return the width, the count of recognized header names (up to 2), and the fraction of fitting rows."""
    widths = [len(row) for row in rows]
    if max(widths, default=1) == 1:
        return 1, 0, 0
    counts = Counter(widths)
    modal_width = max((width for width in counts if width > 1), key=lambda width: (counts[width], width))
    start = widths.index(modal_width)
    name_counts = [count_column_names(row) if len(row) > 1 else 0 for row in rows[: start + 2]]
    if max(name_counts) >= 2 or name_counts[0] or name_counts[start]:
        start = name_counts.index(max(name_counts))
        name_count, header_width, data_widths = max(name_counts), widths[start], widths[start + 1 :]
        has_other_separator = any(all(separator in row[0] for row in rows[-3:]) for separator in _SEPARATORS)
        if len(rows) > 3 and set(data_widths) == {1} and has_other_separator:
            return 1, 0, 0  # a header typed with another separator than the rows
        # A header may lack a name for row numbers or for a last column, if all the rows agree.
        is_header_short = set(data_widths) == {modal_width} == {header_width + 1}
        is_header_short &= not any(cell.endswith('"') for cell in rows[-1])
        if not is_header_short and (name_count >= 2 or header_width > modal_width):
            modal_width = header_width
        return modal_width, min(2, name_count), (1 + data_widths.count(modal_width)) / len(widths[start:])
    if counts[modal_width] <= start:
        start = 0  # too few rows remain to treat the earlier ones as titles
    return modal_width, 0, counts[modal_width] / len(widths[min(start, 8) :])


def _has_leading_ids(rows: list[list[str]]) -> bool:
    """Return whether each row starts with an id, which indicates a table even if the widths vary."""
    return len(rows) > 1 and all(len(row) > 1 and is_id_like(row[0]) for row in rows[1:])


def _has_space_after_separator(lines: list[str], separator: str) -> bool:
    suffixes = [line.partition(separator)[2] for line in lines[:8] if separator in line][:3]
    return bool(suffixes) and suffixes[0].startswith(" ") and suffixes[-1].startswith(" ")


def convert_spaces_to_tabs(text: str, lines: list[str]) -> str | None:
    """Rewrite `17 HOF` with tabs. Return None unless an id column shows that spaces are separators."""
    rows = [row for row in map(str.split, lines[:_SAMPLE_ROWS]) if row]
    rows = rows[1:] if len(rows) > 1 else rows
    widths = set(map(len, rows))
    if not rows or min(widths) < 2 or max(widths) > 5:
        return None
    for end, split in ((0, str.split), (-1, str.rsplit)):
        ids = {row[end] for row in rows}
        others = [row[1:] if end == 0 else row[:-1] for row in rows]
        has_numeric_ids = sum(map(has_digit, ids)) > 0.8 * len(ids)
        has_few_labels = 4 * len(set(map(tuple, others))) <= len(rows)
        if len(ids) > max(1, 0.8 * len(rows)) and (has_numeric_ids or has_few_labels):
            # Uneven rows mean that a label has a space in it, and so do even rows of words alone.
            max_splits = 4 if len(widths) == 1 and any(map(has_digit, others[-1])) else 1
            return "\n".join("\t".join(split(line.strip(), None, max_splits)) for line in text.split("\n"))
    return None
