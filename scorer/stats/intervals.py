"""Bootstrap confidence intervals for one run, computed from its confusion matrix.

low, high = compute_confidence_intervals([[410, 90], [60, 440]])["macro_f1"]
"""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scorer.errors import InputError
from scorer.stats.resampling import (
    DEFAULT_LEVEL,
    DEFAULT_RESAMPLES,
    MAX_WEIGHT,
    CellSampler,
    validate_resampling_settings,
)
from scorer.task_types.rare_classes import compute_rare_class_bounds
from scorer.task_types.single_label_metrics import METRICS, ClassCounts

# Below this support, a class can plausibly have no true positive by chance.
_SMALL_CLASS_SUPPORT = 20
_COUNTS_PER_BATCH = 1_000_000
_COUNTS_PER_STEP = 100_000


def compute_confidence_intervals(
    confusion: ArrayLike,
    *,
    resamples: int = DEFAULT_RESAMPLES,
    seed: int = 0,
    level: float = DEFAULT_LEVEL,
    metrics: Iterable[str] = METRICS,
) -> dict[str, tuple[float, float]]:
    """Return each metric's bias-corrected percentile interval, widened for rare classes.

    Each interval contains the observed score.
    """
    validate_resampling_settings(resamples, seed, level)
    confusion = np.asarray(confusion, dtype=np.int64)
    matrix = _sort_classes(confusion)
    if not matrix.size:
        raise InputError("There are no items to score.")
    values: dict[str, list[NDArray]] = {metric: [] for metric in metrics}
    for resampled in _generate_resamples(matrix, resamples, seed):
        for metric, batches in values.items():
            batches.append(resampled.compute_metric(metric))

    tail = (1 - level) / 2
    tail_index = max(int(tail * (resamples + 1)) - 1, 0)
    observed = ClassCounts.from_confusion(matrix)
    boundary_counts = _compute_boundary_counts(observed, tail)
    rare_class_bounds = compute_rare_class_bounds(ClassCounts.from_confusion(confusion), level)
    intervals = {}
    for metric, batches in values.items():
        score = float(observed.compute_metric(metric))
        low, median, high = np.sort(np.concatenate(batches))[
            [tail_index, resamples // 2, -1 - tail_index]
        ].tolist()
        # With small classes a macro score is biased, and its resamples have twice that bias.
        bias = median - score
        candidates = [
            low - 2 * bias,
            high - 2 * bias,
            *boundary_counts.compute_metric(metric),
            *rare_class_bounds.get(metric, ()),
        ]
        bounds = np.clip(candidates, 0, 1).round(7).tolist()
        intervals[metric] = (min(score, *bounds), max(score, *bounds))
    return intervals


def _sort_classes(matrix: NDArray[np.int64]) -> NDArray[np.int64]:
    """Drop absent classes and sort the rest by their counts, so that label order affects no sample."""
    counts = ClassCounts.from_confusion(matrix)
    squares = matrix**2
    order = np.lexsort(
        (squares.sum(0), squares.sum(1), counts.predicted, counts.true_positives, counts.support)
    )
    order = order[(counts.support + counts.predicted)[order] > 0]
    return matrix[np.ix_(order, order)]


def _generate_resamples(matrix: NDArray[np.int64], resamples: int, seed: int) -> Iterator[ClassCounts]:
    """Sample in large batches, for few calls, and yield small slices, which fit the CPU cache."""
    sampler = CellSampler(seed)
    batch_size = min(_COUNTS_PER_BATCH // len(matrix), DEFAULT_RESAMPLES)
    step_size = max(_COUNTS_PER_STEP // len(matrix), 100)
    for offset in range(0, resamples, batch_size):
        counts = _draw_counts(matrix, sampler, min(batch_size, resamples - offset))
        for start in range(0, counts.shape[2], step_size):
            yield ClassCounts(*counts[:, :, start : start + step_size].astype(np.float32, copy=False))


def _draw_counts(matrix: NDArray[np.int64], sampler: CellSampler, size: int) -> NDArray:
    max_count = MAX_WEIGHT * max(matrix.sum(axis=0).max(), matrix.sum(axis=1).max())
    dtype = np.int16 if max_count < 2**15 else np.float32  # halves the memory traffic of the additions
    true_positives, predicted, support = counts = np.zeros((3, len(matrix), size), dtype)
    rows, columns = matrix.nonzero()
    cells = sorted(zip(matrix[rows, columns].tolist(), rows.tolist(), columns.tolist(), strict=True))
    for item_count, group in itertools.groupby(cells, key=lambda cell: cell[0]):
        equal_cells = list(group)
        for (_, row, column), sampled in zip(
            equal_cells, sampler.draw_counts(item_count, len(equal_cells), size, dtype), strict=True
        ):
            if row == column:
                true_positives[row] = sampled
            else:
                support[row] += sampled
                predicted[column] += sampled
    predicted += true_positives
    support += true_positives
    return counts


def _compute_boundary_counts(counts: ClassCounts, tail: float) -> ClassCounts:
    """Return counts that no resample can produce, for the classes whose recall is 0 or 1.

    Each column moves one such class's recall to its exact binomial bound, so that a perfect run on 20
    items does not get the interval [1, 1].
    """
    support = counts.support
    has_full_recall = (support > 0) & (counts.true_positives == support)
    has_zero_recall = (support > 0) & (counts.true_positives == 0) & (support < _SMALL_CLASS_SUPPORT)
    margin = support * (1 - tail ** (1 / np.maximum(support, 1)))
    change = np.diag(np.where(has_full_recall, -margin, margin))[:, has_full_recall | has_zero_recall]
    # Keep the total constant: the other classes' predictions absorb the change proportionally.
    others = counts.predicted[:, None] * (change == 0)
    exchanged = change.sum(axis=0) * others / np.maximum(others.sum(axis=0), 1)
    true_positives = counts.true_positives[:, None] + change
    return ClassCounts(
        true_positives,
        np.maximum(counts.predicted[:, None] + change - exchanged, true_positives),
        support[:, None],
    )
