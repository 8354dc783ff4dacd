"""Detect and read a source column that holds each row's published split."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from data_splits.hashing import Indices
from data_splits.options import DEV, TEST, TRAIN
from data_splits.sources.label_validation import quote_labels
from scorer.errors import InputError
from scorer.messages import escape_controls, format_count, format_list
from scorer.tables import Table
from scorer.tables.table import factorize, sample_evenly
from scorer.task_types.single_label import normalize_label

SPLIT_BY_VALUE = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation"), DEV),
    **dict.fromkeys(("test", "testing"), TEST),
}
_SPLIT_NAME = re.compile(rf"({'|'.join(SPLIT_BY_VALUE)})([_ .-]?set|[_.-]\w+)?")
_COLUMN_NAME = re.compile(r"((data|dataset)[_ ]?)?(split|partition)")
_MAX_DISTINCT_VALUES = 20


def parse_splits(column: Sequence[str], split_map: Mapping[str, str]) -> Indices:
    """Return each cell's index in SPLITS, or -1."""
    if invalid := [split for split in split_map.values() if normalize_label(split) not in SPLIT_BY_VALUE]:
        raise InputError(f"--map-split must map to train, dev or test; got {quote_labels(invalid)}.")
    known = SPLIT_BY_VALUE | {
        normalize_label(old): SPLIT_BY_VALUE[normalize_label(new)] for old, new in split_map.items()
    }
    values, codes = factorize(column)
    return np.array([known.get(normalize_label(value), -1) for value in values], np.intp)[codes]


def read_split_column(table: Table, key: str | int, split_map: Mapping[str, str]) -> Indices:
    """As `parse_splits`, but reject a cell that names no split."""
    column = table.get_column(key)
    splits = parse_splits(column, split_map)
    if rows := np.flatnonzero(splits < 0).tolist():
        column_name = table.format_column_name(table.get_column_index(key))
        raise InputError(
            f"The splits in {column_name} are not train, dev or test in {format_count(len(rows), 'row')}, "
            f"first on {table.format_row_location(rows[0])}: {quote_labels(column[row] for row in rows)}. "
            "Assign each value to a split with --map-split."
        )
    return splits


def find_split_column(table: Table, used_indices: Collection[int]) -> int | None:
    """Return the index of a column with a few values, whose name or values say that they are splits."""
    for index, column in enumerate(table.columns):
        if index in used_indices or len(set(sample_evenly(column, 1000))) > _MAX_DISTINCT_VALUES:
            continue
        counts = Counter(map(normalize_label, column))
        is_named = bool(table.header and _COLUMN_NAME.fullmatch(normalize_label(table.header[index])))
        recognized_count = sum(count for value, count in counts.items() if _SPLIT_NAME.fullmatch(value))
        if len(counts.keys() - {""}) > 1 and (is_named or recognized_count > len(table) / 2):
            return index
    return None


def reject_unused_split_column(table: Table, used_indices: Collection[int]) -> None:
    """A new split would move published test items into train, so the choice must be explicit."""
    if (index := find_split_column(table, used_indices)) is not None:
        sizes = Counter(filter(None, map(normalize_label, table.columns[index]))).most_common()
        raise InputError(
            f"The file has a published split in {table.format_column_name(index)}: "
            f"{format_list(f'{size:,} {escape_controls(name[:40])}' for name, size in sizes)}. "
            "Name that column with --split-column to keep that split, or draw a new one with "
            "--ignore-split-column."
        )
