"""Choose the label list of task.toml so that it leaks nothing about hidden rows."""

import numpy as np

from data_splits.hashing import Indices
from data_splits.options import DEV, TEST, TRAIN, MakeOptions
from data_splits.sources.rows import SourceRows
from scorer.errors import InputError
from scorer.messages import format_count, format_list
from scorer.task_types.single_label import normalize_label


def resolve_labels(
    rows: SourceRows, hidden: set[int], options: MakeOptions
) -> tuple[list[str], dict[int, str]]:
    """Return the task's labels and the label of each spelling code. Hidden rows influence neither.

    A test set alone has no other rows, so its labels do come from hidden ones.
    """
    visible_splits = {TEST} if options.is_test_only else {TRAIN, DEV} - hidden

    if reader := rows.target_reader:
        is_visible = np.isin(rows.splits[rows.files == TRAIN], list(visible_splits))
        if hidden_labels := reader.list_hidden_labels(set(np.flatnonzero(is_visible).tolist())):
            _reject_hidden_labels(list(map(repr, hidden_labels)), rows)
        return list(reader.task_type.labels), dict(enumerate(rows.spellings))

    def count_rows(splits: set[int]) -> Indices:
        codes = rows.spelling_codes[np.isin(rows.splits, list(splits))]
        return np.bincount(codes[codes >= 0], minlength=len(rows.spellings))

    visible_counts, row_counts = count_rows(visible_splits), count_rows({TRAIN, DEV, TEST})
    label_by_key = {normalize_label(label): label for label in options.labels}
    if not label_by_key:
        visible = [(-visible_counts[code], rows.spellings[code]) for code in np.flatnonzero(visible_counts)]
        for _, spelling in sorted(visible):
            label_by_key.setdefault(normalize_label(spelling), spelling)
    spellings = {code: rows.spellings[code] for code in np.flatnonzero(row_counts).tolist()}
    unknown_labels = [
        f"{spelling!r} ({format_count(int(row_counts[code]), 'row')})"
        for code, spelling in spellings.items()
        if normalize_label(spelling) not in label_by_key
    ]
    if unknown_labels and options.labels:
        raise InputError(
            f"The files have labels that are not among {format_list(map(repr, options.labels))}: "
            f"{format_list(unknown_labels)}."
        )
    if unknown_labels:
        _reject_hidden_labels(unknown_labels, rows)
    label_by_code = {code: label_by_key[normalize_label(spelling)] for code, spelling in spellings.items()}
    for code, label in label_by_code.items():
        if spellings[code] != label:
            row_count = format_count(int(row_counts[code]), "row")
            rows.notes.append(f"Read {spellings[code]!r} as {label!r} in {row_count}.")
    return list(options.labels) or sorted(label_by_key.values()), label_by_code


def _reject_hidden_labels(labels: list[str], rows: SourceRows) -> None:
    raise InputError(
        f"task.toml would reveal labels that occur only in hidden rows: {format_list(labels)}. "
        "Merge them with --map, drop them with --drop-label, or name every label with --labels. "
        + " ".join(rows.describe_drops())
    )
