"""Explain invalid labels of a single-label task. Messages mention the label set, never a gold label."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from scorer.errors import Problem
from scorer.messages import format_list, quote_value
from scorer.tables.decoding import find_invalid_bytes
from scorer.tables.normalization import normalize_id
from scorer.tables.table import find_unmatched_rows, sample_evenly
from scorer.task_types.base import TargetColumns
from scorer.task_types.single_label import is_placeholder, is_score, split_label_list


def diagnose_labels(
    source: TargetColumns, label_indices: NDArray[np.intp], labels: Sequence[str]
) -> list[Problem]:
    table, index, values = source.table, source.indices[0], source.columns[0]
    valid_labels = f"The labels are {format_list(map(quote_value, labels))}."
    empty_rows, unknown_rows = find_unmatched_rows(values, label_indices)
    if invalid_bytes := find_invalid_bytes(table, index, unknown_rows):
        return invalid_bytes
    problems = table.report_rows("empty_labels", empty_rows, "no label", f"Label every row. {valid_labels}")
    if source.is_gold:
        problems += table.report_rows(
            "unknown_labels", unknown_rows, "an unknown label", valid_labels, values=values
        )
    elif unknown_rows:
        kind, description, fix = _diagnose_predictions([values[row] for row in unknown_rows], source, labels)
        problems += table.report_rows(kind, unknown_rows, description, f"{fix} {valid_labels}", values=values)
    return problems


def _diagnose_predictions(
    cells: list[str], source: TargetColumns, labels: Sequence[str]
) -> tuple[str, str, str]:
    """Return the `kind`, `description` and `fix` arguments of `Table.report_rows` for invalid `cells`."""
    sample = sample_evenly(cells)
    if sum(map(is_score, sample)) > len(sample) / 2:
        fix = "Write the predicted label of each item: the one with the highest score."
        return "probabilities", "probabilities or scores instead of labels", fix
    if all(len(split_label_list(cell)) != 1 for cell in sample):
        hint = ", or add --task-type multi-label" if source.has_inferred_labels else ""
        return "unknown_labels", "a list instead of one label", f"Predict one label for each item{hint}."
    names = [name for name, _ in Counter(cells).most_common()]
    is_numeric = all(normalize_id(name).isdecimal() for name in names[:20])
    quoted_names = map(quote_value, sorted(names) if is_numeric else names)
    description = f"an unknown label: {format_list(quoted_names, max_count=5)}"
    if is_numeric and not any(label.isdecimal() for label in labels):
        return "numeric_labels", description, "Map the class numbers to labels; their order is never guessed."
    is_class = not all(is_placeholder(name, 0) for name in names)
    if source.has_inferred_labels and is_class and len(cells) <= len(source.table) / 2:
        classes = ",".join([*labels, *map(normalize_id, names)])
        option = f'"{classes}"' if re.fullmatch(r"[\w ,.-]{1,100}", classes) else "and list all classes"
        fix = f"Correct the run or, if the gold only lacks a real class, add --labels {option}."
        return "unknown_labels", description, fix
    return "unknown_labels", description, "Correct them."
