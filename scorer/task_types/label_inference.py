"""Infer the classes of a single-label task from the label column of a gold file."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np

from scorer.errors import InputError, Problem, reject_if_problems
from scorer.messages import format_list, quote_value
from scorer.tables import Table
from scorer.tables.normalization import normalize_id
from scorer.task_types.base import TargetColumns
from scorer.task_types.single_label import is_placeholder, is_score, normalize_label, split_label_list

INVALID_GOLD = "The gold cannot be used."
MAX_LABELS = 2_000
_MAX_DECIMAL_LABELS = 5  # half-star ratings are classes
# Null markers of statistics software and databases. `None` and `NONE` are often real classes.
_MISSING_VALUES = ("NA", "N/A", "n/a", "NULL", "null", "\\N")


def infer_labels(gold: TargetColumns) -> list[str]:
    """Return the most frequent spelling of each label, sorted."""
    table, index, (distinct, inverse) = gold.table, gold.indices[0], gold.factorized
    column, values = f"The gold's {table.format_column_name(index)}", table.columns[index]
    cell_counts = dict(zip(distinct, np.bincount(inverse).tolist(), strict=True))
    scores = list(filter(is_score, islice(cell_counts, MAX_LABELS)))
    has_score_lists = any("[" in score for score in scores)
    if has_score_lists or len(scores) > max(_MAX_DECIMAL_LABELS, min(len(cell_counts), MAX_LABELS) / 2):
        raise InputError(
            f"{column} holds scores on a scale, not classes. Add --task-type regression (or distribution), "
            "name the label column with --column or, if these are classes, list them with --labels."
        )
    if len(cell_counts) > MAX_LABELS:
        raise InputError(
            f"{column} has {len(cell_counts):,} different values; the limit is {MAX_LABELS:,} labels. "
            "Name the label column with --column, and check --task-type."
        )
    counts: Counter[str] = Counter()
    for cell, count in cell_counts.items():
        if not (spellings := split_label_list(cell)):
            raise InputError(f"{column} has empty lists. Add --task-type multi-label or --task-type spans.")
        counts.update(dict.fromkeys(spellings, count))
    labels: dict[str, str] = {}
    for spelling in sorted(counts, key=lambda spelling: (-counts[spelling], spelling)):
        labels.setdefault(normalize_label(spelling), normalize_id(spelling))
    labels.pop("", None)
    if "o" in labels and any(label.startswith("b-") and f"i-{label[2:]}" in labels for label in labels):
        raise InputError(
            f"{column} holds BIO tags. Add --task-type spans or, to score each token as an item, list the "
            "tags with --labels."
        )
    problems = _find_placeholders(table, values, counts) or _find_typos(table, values, counts, labels)
    reject_if_problems(INVALID_GOLD, problems or _find_joined_labels(table, values, labels))
    if all(re.fullmatch(r"-?\d{1,18}", label) for label in labels.values()):
        return sorted(labels.values(), key=int)
    return sorted(labels.values(), key=normalize_label)


def _find_placeholders(table: Table, values: Sequence[str], counts: Mapping[str, int]) -> list[Problem]:
    placeholders = {
        spelling
        for spelling, count in counts.items()
        if is_placeholder(spelling, count / len(table))
        or (normalize_id(spelling) in _MISSING_VALUES and count < len(table) / 4)
    }
    if not placeholders:
        return []
    rows = [row for row, value in enumerate(values) if value in placeholders]
    description = f"a placeholder or a missing value: {format_list(map(quote_value, sorted(placeholders)))}"
    fix = "Label them, or list all the labels with --labels if it really is one."
    return table.report_rows("doubtful_label", rows, description, fix, values=values)


def _find_typos(
    table: Table, values: Sequence[str], counts: Mapping[str, int], labels: Mapping[str, str]
) -> list[Problem]:
    """Report `HOF.`, `<b>HOF</b>` or a truncated last `HO`: an extra class lowers every macro average."""
    singletons = [normalize_label(spelling) for spelling, count in counts.items() if count == 1]
    frequent = [label for label in labels if label not in singletons]
    for singleton in filter(None, singletons):
        intended = [label for label in labels if label == singleton.strip(".,;:!'\"") != singleton]
        if re.search(r"[\0-\x1f<*]", labels[singleton]):
            intended += [label for label in frequent if label in singleton]
        if singleton == normalize_label(values[-1]) and singleton.isalpha() and len(table) > 3 * len(labels):
            intended += [label for label in frequent if label.startswith(singleton)]
        if not intended:
            continue
        rows = [row for row, value in enumerate(values) if normalize_label(value) == singleton]
        if len(rows) == 1:
            description = f"a label that looks like a damaged {quote_value(labels[intended[0]])}"
            fix = "Correct it, or list all the labels with --labels if it really is one."
            return table.report_rows("doubtful_label", rows, description, fix, values=values)
    return []


def _find_joined_labels(table: Table, values: Sequence[str], labels: Mapping[str, str]) -> list[Problem]:
    """Report a class that is only other classes joined by a separator."""
    joined = set()
    for label in labels:
        pieces = [piece.strip() for piece in re.split(r"[|,;]", label)]
        if len(pieces) > 1 and not is_score(label) and all(piece in labels for piece in pieces):
            joined.add(label)
    rows = [row for row, value in enumerate(values) if normalize_label(value) in joined] if joined else []
    fix = (
        'Add --task-type multi-label. If any one of the labels is correct, write a list such as ["a", "b"]. '
        "If each combination is one class, list them all with --labels."
    )
    description = "several of the other labels in one cell, so the gold looks multi-label"
    return table.report_rows("doubtful_label", rows, description, fix, values=values)
