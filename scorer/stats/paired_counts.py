"""Resample single-label runs under shared item weights, as sparse matrix products of their errors."""

import hashlib
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

from scorer.stats.ranking import TIE_TOLERANCE
from scorer.stats.resampling import ItemSampler
from scorer.stats.significance import LARGE_FAMILY_SIZE
from scorer.task_types.single_label_metrics import ClassCounts

# Above this many items, items are randomly assigned to this many groups, which are resampled as units. That
# bounds time and memory, and changes the standard error by under 1%.
MAX_UNITS = 10_000
_MAX_LARGE_FAMILY_UNITS = 2_000
# Above this fraction of nonzero cells, a dense matrix product is faster than a sparse one.
_MAX_SPARSE_DENSITY = 0.1


class PairedCounts:
    """`apply_weights` maps weights of shape (units, resamples) to counts of (classes, runs, resamples)."""

    def __init__(
        self, gold: NDArray, runs: Sequence[NDArray], label_count: int, metric: str, sampler: ItemSampler
    ) -> None:
        self.metric = metric
        self.swap_cost = self.swap_width = label_count
        self.tolerances = np.full(len(runs), TIE_TOLERANCE)
        self.has_only_counts = len(gold) < 2**23
        self.unit_count = min(
            len(gold), _MAX_LARGE_FAMILY_UNITS if len(runs) > LARGE_FAMILY_SIZE else MAX_UNITS
        )
        self.label_count, self.run_count = label_count, len(runs)
        row_offsets = gold.astype(np.int64) * label_count
        unit_indices = np.empty(len(gold), np.int32)
        unit_indices[_sort_items_by_content(row_offsets, runs, label_count)] = (
            sampler.draw_permutation(len(gold)) % self.unit_count
        )
        self._support = _build_count_matrix(gold, unit_indices, (label_count, self.unit_count))

        # Store only errors: one row for each nonzero off-diagonal cell of each run's confusion matrix.
        errors, false_negative_rows, false_positive_rows = [], [], []
        for index, run in enumerate(runs):
            error_indices = np.flatnonzero(run != gold)
            error_cells: NDArray[np.intp] = row_offsets[error_indices] + run[error_indices]
            cells, cell_indices = np.unique(error_cells, return_inverse=True)
            errors.append(
                _build_count_matrix(cell_indices, unit_indices[error_indices], (len(cells), self.unit_count))
            )
            false_negative_rows.append(cells // label_count * self.run_count + index)
            false_positive_rows.append(cells % label_count * self.run_count + index)
        self._errors = sparse.vstack(errors, format="csr")
        if self._errors.nnz > _MAX_SPARSE_DENSITY * np.prod(self._errors.shape):
            self._errors = self._errors.toarray()
        all_cells = np.arange(self._errors.shape[0])
        shape = (label_count * self.run_count, len(all_cells))
        self._false_negatives = _build_count_matrix(np.concatenate(false_negative_rows), all_cells, shape)
        self._false_positives = _build_count_matrix(np.concatenate(false_positive_rows), all_cells, shape)
        self.observed = self.apply_weights(np.ones((self.unit_count, 1), np.float32))
        self.scores = self.observed.compute_metric(metric)

    def compute_scores(self, weights: NDArray) -> NDArray:
        return self.apply_weights(weights).compute_metric(self.metric)

    def prepare_swaps(self, masks: NDArray, dtype: DTypeLike) -> Callable[[slice, slice], NDArray]:
        swapped = self.apply_weights(masks, dtype)
        kept_true_positives = self.observed.true_positives.astype(dtype) - swapped.true_positives
        kept_predicted = self.observed.predicted.astype(dtype) - swapped.predicted
        support = self.observed.support.astype(dtype)

        def compute_swapped_scores(runs: slice, other_runs: slice) -> NDArray:
            true_positives = kept_true_positives[:, runs] + swapped.true_positives[:, other_runs]
            predicted = kept_predicted[:, runs] + swapped.predicted[:, other_runs]
            scores = ClassCounts(true_positives, predicted, support).compute_metric(self.metric)
            return scores.astype(np.float64, copy=False)

        return compute_swapped_scores

    def apply_weights(self, weights: NDArray, dtype: DTypeLike = np.float64) -> ClassCounts:
        weights = weights.astype(np.float32, copy=False)
        errors = self._errors @ weights
        shape = (self.label_count, self.run_count, weights.shape[1])
        support = (self._support @ weights).astype(dtype)[:, None]
        true_positives = support - (self._false_negatives @ errors).reshape(shape)
        return ClassCounts(
            true_positives, true_positives + (self._false_positives @ errors).reshape(shape), support
        )


def _build_count_matrix(rows: NDArray, columns: NDArray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)


def _sort_items_by_content(
    row_offsets: NDArray[np.int64], runs: Sequence[NDArray], label_count: int
) -> NDArray[np.intp]:
    """Sort items by a hash of their gold and predicted labels, so that item order affects no sample."""
    keys = np.zeros(len(row_offsets), np.uint64)
    for run in runs:
        cells = row_offsets + run
        digest = hashlib.sha256(np.bincount(cells, minlength=label_count**2).astype("<i8").tobytes()).digest()
        keys += np.random.PCG64(int.from_bytes(digest)).random_raw(label_count**2)[cells]
    return np.argsort(keys, kind="stable")
