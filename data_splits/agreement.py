"""Inter-annotator agreement: Cohen's kappa and the confusion matrix for each pair of annotators."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from data_splits.sources.label_rules import is_missing_value
from data_splits.sources.label_validation import find_spelling_variants
from scorer.errors import InputError
from scorer.messages import format_list, quote_value
from scorer.tables import Table
from scorer.tables.normalization import normalize_id
from scorer.task_types.single_label import normalize_label
from scorer.task_types.single_label_metrics import build_confusion_matrix

_MAX_LABELS = 200


@dataclass(frozen=True)
class PairAgreement:
    """Computed over the items that both annotators labelled. The field names are the JSON keys.

    `kappa` is None if both annotators used the same single label.
    """

    first: str
    second: str
    items: int
    agreement: float
    kappa: float | None
    labels: list[str]
    confusion: list[list[int]]  # rows are the first annotator's labels


def compute_agreement(
    table: Table, columns: Sequence[str | int] = (), kept_labels: Collection[str] = ()
) -> list[PairAgreement]:
    """Return the agreement of each pair of `columns` that has items in common.

    An empty cell is an unlabelled item, and so is NA or NULL unless it is in `kept_labels`.
    """
    kept = set(map(normalize_label, kept_labels))
    table = _blank_missing_values(_infer_header(table), kept)
    names = [str(column) for column in columns] or find_annotator_columns(table)
    if len(set(names)) < 2:
        raise InputError(
            "Agreement needs two annotators' columns, with the same labels in both. Name each with --column."
        )
    cells = {name: table.get_column(name) for name in names}
    spellings: dict[str, str] = {}
    cell_counts = Counter(cell for column in cells.values() for cell in column)
    key_by_cell = {cell: key for cell, _ in cell_counts.most_common() if (key := normalize_label(cell))}
    for cell, key in key_by_cell.items():
        spellings.setdefault(key, normalize_id(cell))
    if len(spellings) > _MAX_LABELS:
        raise InputError(
            f"The columns {format_list(names)} hold {len(spellings):,} different values, too many for labels."
        )
    if variants := find_spelling_variants(label for label in spellings if label not in kept):
        first, second = (quote_value(spellings[label]) for label in variants)
        raise InputError(
            f"Is {second} the label {first}? If so, correct the file. If not, name it with --keep-label."
        )
    labels = sorted(spellings.values(), key=normalize_label)
    code_by_cell = {cell: labels.index(spellings[key]) for cell, key in key_by_cell.items()}
    codes = {name: np.array([code_by_cell.get(cell, -1) for cell in cells[name]], np.intp) for name in cells}
    pairs = []
    for first, second in combinations(codes, 2):
        is_shared = (codes[first] >= 0) & (codes[second] >= 0)
        if item_count := int(is_shared.sum()):
            matrix = build_confusion_matrix(codes[first][is_shared], codes[second][is_shared], len(labels))
            observed = float(matrix.trace() / item_count)
            expected = float(matrix.sum(axis=0) @ matrix.sum(axis=1) / item_count**2)
            kappa = (observed - expected) / (1 - expected) if expected < 1 else None
            pairs.append(PairAgreement(first, second, item_count, observed, kappa, labels, matrix.tolist()))
    if not pairs:
        raise InputError(f"No item has a label in two of the columns {format_list(names)}.")
    return pairs


def find_annotator_columns(table: Table) -> list[str]:
    """Return the columns that share one small set of values. Reject a table with several such sets."""
    header, candidates = table.header or [""] * len(table.columns), {}
    for position, (name, column) in enumerate(zip(header, table.columns, strict=True), 1):
        cells = [normalize_label(cell) for cell in column if cell.strip()]
        if len(set(cells)) < min(_MAX_LABELS, len(cells)):
            candidates[name if name and header.count(name) == 1 else str(position)] = set(cells)
    groups: list[list[str]] = []
    for name, values in candidates.items():
        for group in groups:
            if any(_share_labels(values, candidates[other]) for other in group):
                group.append(name)
                break
        else:
            groups.append([name])
    groups = [group for group in groups if len(group) > 1]
    if len(groups) > 1:
        options = "; or ".join(format_list(group) for group in groups)
        raise InputError(f"The annotators could be {options}. Name each with --column.")
    return groups[0] if groups else []


def _blank_missing_values(table: Table, kept_keys: Collection[str]) -> Table:
    distinct = set().union(*table.columns)
    missing = {cell for cell in distinct if is_missing_value(cell) and normalize_label(cell) not in kept_keys}
    columns = [["" if cell in missing else cell for cell in column] for column in table.columns]
    return replace(table, columns=[*columns])


def _infer_header(table: Table) -> Table:
    """Use the first row as the header if its cells occur in no other row. Names like A1 resemble labels."""
    if table.header is None and len(table) > 1:
        names = [name.strip() for name in table.get_row(0)]
        other_cells = {cell.strip() for column in table.columns for cell in column[1:]}
        if len(set(names)) == len(names) and other_cells.isdisjoint(names):
            return Table(names, [column[1:] for column in table.columns], table.line_numbers[1:])
    return table


def _share_labels(first: set[str], second: set[str]) -> bool:
    return len(first & second) >= min(len(first), len(second), len(first | second) / 2)
