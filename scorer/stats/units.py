"""Sum items' statistics by resampling unit, and multiply the sums by resampled weights.

Items are randomly assigned to a bounded number of units, which are resampled in their place. Each run's
statistics are summed by unit once, so a batch of resamples is one matrix product at any item count.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import DTypeLike, NDArray
lazy from scipy import sparse

from scorer.stats.resampling import MAX_WEIGHT, ItemSampler

_MAX_FLAT_VALUES = 2**17  # keeps the index of one `bincount` call in the CPU cache
# Counts up to these totals stay exact under any weight that a resample has.
_MAX_FLOAT32_TOTAL = 2**20
_MAX_INT16_TOTAL = (2**15 - 1) // MAX_WEIGHT
# A sparse product is faster below this density, and repays SciPy's import from this many statistics.
_MAX_SPARSE_DENSITY = 0.1
_MIN_SPARSE_STATISTICS = 100


@dataclass(frozen=True, eq=False)
class Units:
    """The units that have items of one task, among the `shared_count` units of a track's tasks."""

    indices: NDArray[np.intp]  # each item's index in `shared_indices`
    shared_indices: NDArray[np.intp]
    shared_count: int

    @property
    def count(self) -> int:
        return len(self.shared_indices)

    @cached_property
    def sizes(self) -> NDArray[np.float64]:
        return np.bincount(self.indices).astype(np.float64)

    def select_weights(self, shared_weights: NDArray) -> NDArray:
        return shared_weights if self.count == self.shared_count else shared_weights[self.shared_indices]

    def sum_items(self, values: NDArray) -> NDArray:
        """Sum `values` of shape (items, statistics) to (statistics, units). Booleans give integers."""
        step = max(_MAX_FLAT_VALUES // len(values), 1)
        sums: list[NDArray] = []
        for start in range(0, values.shape[1], step):
            block = values.T[start : start + step]
            size, cells = len(block) * self.count, self._get_cells(len(block))
            if block.dtype == bool:
                sums.append(np.bincount(cells.take(np.flatnonzero(block)), minlength=size))
            else:
                sums.append(np.bincount(cells, block.ravel(), size))
        return (np.concatenate(sums) if len(sums) > 1 else sums[0]).reshape(-1, self.count)

    def _get_cells(self, statistic_count: int) -> NDArray[np.intp]:
        """Return the flat index in (statistics, units) of each value in (statistics, items)."""
        if statistic_count not in self._cells:
            self._cells[statistic_count] = (
                np.arange(statistic_count)[:, None] * self.count + self.indices
            ).ravel()
        return self._cells[statistic_count]

    @cached_property
    def _cells(self) -> dict[int, NDArray[np.intp]]:
        return {}


def assign_units(task_keys: Sequence[NDArray], max_count: int, sampler: ItemSampler) -> list[Units]:
    """Assign each task's items by their keys, so that equal keys share a unit and row order is irrelevant."""
    keys, key_indices = np.unique(np.concatenate(task_keys), return_inverse=True)
    count = min(len(keys), max_count)
    indices = (sampler.draw_permutation(len(keys)) % count)[key_indices]
    task_units = []
    for task_indices in np.split(indices, np.cumsum([len(keys) for keys in task_keys])[:-1]):
        is_used = np.bincount(task_indices, minlength=count) > 0
        task_units.append(Units((is_used.cumsum() - 1)[task_indices], np.flatnonzero(is_used), count))
    return task_units


class UnitStatistics:
    """Several runs' statistics. Their product with weights dominates the time of a bootstrap.

    A statistic that all runs share, such as a class's support, is multiplied once. Counts use the
    smallest type in which the product is exact.
    """

    def __init__(self, run_sums: Iterable[NDArray], run_count: int, item_count: int) -> None:
        """`run_sums` has each run's result of `Units.sum_items`."""
        for index, sums in enumerate(run_sums):
            if not index:
                is_indicator = sums.dtype.kind == "i" and item_count <= _MAX_FLOAT32_TOTAL
                values = np.empty(
                    (len(sums), run_count, sums.shape[1]), np.float32 if is_indicator else float
                )
            values[:, index] = sums
        self.values = values
        self.totals: NDArray[np.float64] = values.sum(axis=2, keepdims=True).astype(np.float64)
        magnitudes, self._is_count = self.totals, np.full(len(values), True)
        if not is_indicator:
            magnitudes = abs(values).sum(axis=2, keepdims=True)
            self._is_count = (values == values.round()).all(axis=(1, 2))
        self._max_totals = magnitudes.max(axis=(1, 2))
        self._is_count &= self._max_totals <= _MAX_FLOAT32_TOTAL

    @property
    def has_only_counts(self) -> bool:
        return bool(self._is_count.all())

    def apply_weights(self, weights: NDArray[np.uint8], dtype: DTypeLike = np.float64) -> NDArray:
        """Map `weights` of shape (units, resamples) to totals of shape (statistics, runs, resamples)."""
        totals = np.empty((*self.values.shape[:2], weights.shape[1]), dtype)
        convert_weights = cache(weights.astype)
        for mask, run_count, matrix in self._groups:
            totals[mask] = (matrix @ convert_weights(matrix.dtype)).reshape(-1, run_count, weights.shape[1])
        return totals

    @cached_property
    def _groups(self) -> list[tuple[NDArray[np.bool_], int, NDArray | sparse.csr_array]]:
        """Masks of statistics, each with its number of distinct runs and its matrix of (rows, units)."""
        values, groups = self.values, []
        is_shared = (values == values[:, :1]).all(axis=(1, 2))
        for is_selected, rows in ((is_shared, values[:, :1]), (~is_shared, values)):
            for is_count in (True, False):
                if (mask := is_selected & (self._is_count == is_count)).any():
                    matrix = rows[mask].reshape(-1, values.shape[2])
                    groups.append((mask, rows.shape[1], self._compress(matrix, mask) if is_count else matrix))
        return groups

    def _compress(self, counts: NDArray, mask: NDArray[np.bool_]) -> NDArray | sparse.csr_array:
        if len(mask) < _MIN_SPARSE_STATISTICS or np.count_nonzero(counts) > _MAX_SPARSE_DENSITY * counts.size:
            return counts.astype(np.float32, copy=False)
        cells = np.flatnonzero(counts != 0)
        dtype = np.int16 if self._max_totals[mask].max() <= _MAX_INT16_TOTAL else np.float32
        row_starts = np.searchsorted(cells, np.arange(len(counts) + 1) * counts.shape[1])
        return sparse.csr_array(
            (counts.take(cells).astype(dtype), cells % counts.shape[1], row_starts), shape=counts.shape
        )
