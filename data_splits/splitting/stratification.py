"""Stratified group splitting: each split gets its share of every class, and no unit is divided."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from data_splits.hashing import Hashes, Indices, Mask, Strata
from data_splits.splitting.strata import get_rarest_strata


def assign_stratified_splits(
    units: Indices,
    classes: Strata,
    sort_keys: Hashes,
    shares: Sequence[float],
    *,
    first_is_train: bool = False,
) -> Indices:
    """Return each row's split index. Rows with equal `units` stay together; `sort_keys` randomizes.

    `classes` may be a matrix, if a row can be in several strata.

    With `first_is_train`, split 0 gets a row of every class, and any unit large enough to dominate a split.
    """
    if classes.ndim == 2:
        return _stratify_iteratively(units, classes, sort_keys, shares, first_is_train)
    totals = np.bincount(classes)
    targets = [[share * total for total in totals.tolist()] for share in shares]
    assigned = [[0] * len(totals) for _ in shares]
    order = np.argsort(sort_keys, kind="stable")
    is_single = np.bincount(units)[units[order]] == 1
    singles, grouped = order[is_single], order[~is_single]
    splits = np.empty(len(units), np.intp)

    counts_by_unit: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for unit, label in zip(units[grouped].tolist(), classes[grouped].tolist(), strict=True):
        counts_by_unit[unit][label] += 1
    untrained = set(np.flatnonzero(np.bincount(classes[singles], minlength=len(totals)) == 0).tolist())
    max_unit_size = max(5, min(shares) * len(units) / 5)
    reserved = [0] * len(totals)
    split_by_unit = np.empty(units.max(initial=0) + 1, np.intp)
    # Assign the largest units first, while they fit. The sort is stable, so `sort_keys` breaks ties.
    for unit, counts in sorted(counts_by_unit.items(), key=lambda entry: -entry[1].total()):
        fits = all(assigned[0][label] + count <= targets[0][label] for label, count in counts.items())
        split = 0
        if first_is_train and counts.total() > max_unit_size and fits:
            for label, count in counts.items():
                reserved[label] += count
        elif not first_is_train or untrained.isdisjoint(counts):
            split = _choose_least_filled_split(counts, assigned, targets, reserved)
        for label, count in counts.items():
            assigned[split][label] += count
        if split == 0:
            untrained.difference_update(counts)
        split_by_unit[unit] = split
    splits[grouped] = split_by_unit[units[grouped]]

    singles = singles[np.argsort(classes[singles], kind="stable")]
    surplus = [0.0] * len(shares)
    quotas = []
    for label, count in enumerate(np.bincount(classes[singles], minlength=len(totals)).tolist()):
        current, desired = [row[label] for row in assigned], [row[label] for row in targets]
        quota = _apportion_rows(count, current, desired, surplus, first_is_train)
        surplus = [surplus[i] + current[i] + quota[i] - desired[i] for i in range(len(shares))]
        quotas += quota
    splits[singles] = np.repeat(np.tile(np.arange(len(shares)), len(totals)), np.array(quotas, np.intp))
    return splits


def _stratify_iteratively(
    units: Indices, matrix: Mask, sort_keys: Hashes, shares: Sequence[float], first_is_train: bool
) -> Indices:
    """Assign the rows of the rarest stratum first (Sechidis et al. 2011), largest units before all.

    Each unit goes where it best balances all of its strata, not only the rarest. A last column that every
    row is in balances the sizes of the splits.
    """
    matrix = np.column_stack([matrix, np.ones(len(matrix), bool)])
    totals, size_column = matrix.sum(axis=0), matrix.shape[1] - 1
    targets = [[share * total for total in totals.tolist()] for share in shares]
    assigned = [[0] * len(totals) for _ in shares]
    order = np.lexsort((sort_keys, totals[get_rarest_strata(matrix)], -np.bincount(units)[units]))
    rows, strata = np.nonzero(matrix[order])
    counts_by_unit: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for unit, stratum in zip(units[order[rows]].tolist(), strata.tolist(), strict=True):
        counts_by_unit[unit][stratum] += 1
    max_unit_size = max(5, min(shares) * len(units) / 5)
    reserved = [0] * len(totals)
    split_by_unit = np.empty(units.max(initial=0) + 1, np.intp)
    for unit, counts in counts_by_unit.items():
        size = counts[size_column]
        fits = size > max_unit_size and all(assigned[0][i] + n <= targets[0][i] for i, n in counts.items())
        # The first row of a stratum goes to split 0, and the next ones to each other split in turn.
        candidates = range(len(shares) if size == 1 else 1) if first_is_train else ()
        split = next((index for index in candidates if not all(map(assigned[index].__getitem__, counts))), -1)
        if first_is_train and fits:
            split = 0
            for stratum, count in counts.items():
                reserved[stratum] += count
        elif split < 0:
            split = _choose_least_filled_split(counts, assigned, targets, reserved)
        for stratum, count in counts.items():
            assigned[split][stratum] += count
        split_by_unit[unit] = split
    return split_by_unit[units]


def _choose_least_filled_split(
    counts: Counter[int], assigned: list[list[int]], targets: list[list[float]], reserved: list[int]
) -> int:
    """Apply the Sainte-Laguë method, with equal weight for rare and common classes.

    The rows `reserved` for split 0 are excluded, or the other splits would fill up with duplicates alone.
    """

    def compute_fill_ratio(split: int) -> float:
        total = 0.0
        for label, count in counts.items():
            excluded = reserved[label] if split == 0 else 0
            capacity = max(targets[split][label] - excluded, 1e-9)
            filled = (assigned[split][label] - excluded + count / 2) / capacity
            total += filled * count / targets[0][label]
        return total

    return min(range(len(assigned)), key=compute_fill_ratio)


def _apportion_rows(
    count: int, current: list[int], desired: list[float], surplus: list[float], one_each: bool
) -> list[int]:
    """Divide a class's `count` ungrouped rows among the splits. `surplus` carries earlier rounding errors."""
    splits = range(len(current))
    quota = [0] * len(current)
    if one_each:
        for split in [split for split in splits if not current[split]][:count]:
            quota[split] = 1
    deficits = [max(0.0, desired[split] - current[split] - quota[split]) for split in splits]
    scale = min(1.0, (count - sum(quota)) / max(sum(deficits), 1e-9))
    exact = [quota[split] + deficits[split] * scale for split in splits]
    quota = [int(value + 1e-6) for value in exact]
    by_remainder = sorted(
        splits, key=lambda i: (exact[i] - quota[i] < 1e-6, round(quota[i] - exact[i] + surplus[i], 6))
    )
    for split in by_remainder[: count - sum(quota)]:
        quota[split] += 1
    return quota
