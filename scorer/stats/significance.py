"""Paired significance tests between all runs, corrected for multiple comparisons.

The test is a studentized bootstrap with step-down max-T (Westfall and Young). Alone it rejects too
often when two runs differ on few items: if four items all favour one run, so do all their resamples.
So each pair also gets a randomization test, which is exact for any number of items. The larger of the
two standard errors studentizes the difference, and the randomization p-value is a lower bound.

A large family skips or shortens the randomization test for the pairs whose verdict it cannot change.
"""

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from scorer.stats.resampling import ItemSampler

# These sizes keep each step's arrays in the CPU cache, and each NumPy call short.
_RESAMPLES_PER_BATCH = 128
_VALUES_PER_SWAP_STEP = 2**18
_VALUES_PER_CORRECTION_STEP = 2**16

# The randomization test costs swaps × pairs × statistics, so large families get fewer swaps.
_SWAP_BUDGET = 50_000_000
_MIN_SWAPS = 256
LARGE_FAMILY_SIZE = 100  # a family with more distinct runs is large
# Swaps only raise a p-value, so they cannot make a smaller statistic significant.
_MIN_SWAPPED_STATISTIC = 2
# A pair gets only a few swaps if its statistic is still this large after them. If its true statistic is 4.5,
# about the critical value of a large family, that happens with a probability of 1 in 10,000.
_SCREENING_SWAPS = 32
_MIN_CERTAIN_STATISTIC = 8
# Above this many pairs, the step-down proceeds in blocks, which is conservative.
_MAX_STEPS = 5_000
# Keeps one run's extreme score from overflowing float32, which would affect every pair's correction.
_MAX_DEVIATION = 1e35
_FLOAT32_TOLERANCE = 5e-6  # relative; several times the rounding error of a mean over 1,000 classes


class PairedResampler(Protocol):
    """Scores several runs under shared weights of shape (units, resamples). A unit is one or more items."""

    scores: NDArray  # observed, of shape (runs, 1)
    unit_count: int
    swap_cost: int  # the relative time of one score
    swap_width: int  # the part of `swap_cost` that is in memory at once: that of a track's largest task
    tolerances: NDArray  # the largest rounding error of each run's score
    has_only_counts: bool  # whether all sums of statistics are exact in float32

    def compute_scores(self, weights: NDArray) -> NDArray:
        """Return scores of shape (runs, resamples)."""

    def prepare_swaps(self, masks: NDArray, dtype: DTypeLike) -> Callable[[slice, slice], NDArray]:
        """Return a function that scores runs whose masked units are replaced by those of other runs.

        It computes the metric from sums in `dtype`, and returns float64.
        """


def compute_paired_p_values(
    resampler: PairedResampler, resamples: int, sampler: ItemSampler
) -> NDArray[np.float64]:
    """Return the symmetric matrix of corrected two-sided p-values for two or more runs."""
    scores, unit_count = resampler.scores, resampler.unit_count
    pairs = first, second = np.triu_indices(len(scores), 1)
    tolerance = np.maximum(resampler.tolerances[first], resampler.tolerances[second])
    # With np.abs on these arrays of unknown dtype, mypy spends a minute on NumPy's overloads.
    observed_differences = abs(scores[first, 0] - scores[second, 0])
    observed_differences[observed_differences <= tolerance] = 0

    deviations = np.empty((len(scores), resamples), np.float32)
    for start in range(0, resamples, _RESAMPLES_PER_BATCH):
        batch = deviations[:, start : start + _RESAMPLES_PER_BATCH]
        weights = sampler.draw_weights(unit_count * batch.shape[1]).reshape(unit_count, -1)
        batch[:] = np.clip(resampler.compute_scores(weights) - scores, -_MAX_DEVIATION, _MAX_DEVIATION)
    bootstrap_errors = _compute_standard_errors(deviations)[pairs]

    swap_errors, swap_p_values = _swap_pairs(
        resampler, observed_differences, bootstrap_errors, tolerance, resamples=resamples, sampler=sampler
    )

    statistics = observed_differences / np.max([bootstrap_errors, swap_errors, tolerance], axis=0)
    scales = np.where(bootstrap_errors > tolerance, 1 / np.maximum(bootstrap_errors, tolerance), 0)
    corrected = _apply_step_down_correction(deviations, first, second, scales.astype(np.float32), statistics)
    matrix = np.ones((len(scores), len(scores)))
    matrix[first, second] = matrix[second, first] = np.maximum(corrected, swap_p_values)
    return matrix


def _compute_standard_errors(deviations: NDArray[np.float32]) -> NDArray[np.float64]:
    deviations64 = deviations.astype(np.float64)
    products = deviations64 @ deviations64.T / deviations64.shape[1]
    squares = products.diagonal()
    return np.sqrt(np.maximum(squares[:, None] + squares - 2 * products, 0))


def _swap_pairs(
    resampler: PairedResampler,
    differences: NDArray,
    bootstrap_errors: NDArray,
    tolerance: NDArray,
    *,
    resamples: int,
    sampler: ItemSampler,
) -> NDArray[np.float64]:
    """Return the result of `_run_randomization_test`, with as many swaps as each pair needs."""
    run_count, thresholds = len(resampler.scores), differences - tolerance
    swap_count = min(max(_MIN_SWAPS, _SWAP_BUDGET // (len(differences) * resampler.swap_cost)), resamples)
    if run_count <= LARGE_FAMILY_SIZE:
        is_swapped = np.full(len(differences), True)
        return _run_randomization_test(resampler, thresholds, is_swapped, swap_count, sampler)
    dtype = np.float32 if resampler.has_only_counts else np.float64
    if resampler.has_only_counts:
        # A difference within the rounding error counts as extreme, which only raises a p-value.
        magnitudes = np.maximum(abs(resampler.scores), 0.1)
        thresholds -= _FLOAT32_TOLERANCE * np.maximum(magnitudes, magnitudes.T)[np.triu_indices(run_count, 1)]
    run_test = partial(_run_randomization_test, resampler, thresholds, dtype=dtype)
    # The bootstrap alone is not enough: its standard error is far too small if few items decide a score.
    is_certain = differences > _MIN_CERTAIN_STATISTIC * bootstrap_errors
    screened = run_test(is_certain, _SCREENING_SWAPS, copy(sampler))
    is_certain &= differences > _MIN_CERTAIN_STATISTIC * screened[0]
    is_swapped = (differences > _MIN_SWAPPED_STATISTIC * bootstrap_errors) & ~is_certain
    return np.where(is_certain, screened, run_test(is_swapped, swap_count, sampler))


def _run_randomization_test(
    resampler: PairedResampler,
    thresholds: NDArray,
    is_swapped: NDArray,
    swap_count: int,
    sampler: ItemSampler,
    *,
    dtype: DTypeLike = np.float64,
) -> NDArray[np.float64]:
    """Return each pair's standard error under random swaps, and how often it reaches `thresholds`.

    Both are 0 for a pair without `is_swapped`.
    """
    step_size = max(
        _VALUES_PER_SWAP_STEP // (resampler.swap_width * min(swap_count, _RESAMPLES_PER_BATCH)), 1
    )
    steps = list(_generate_swap_steps(is_swapped, len(resampler.scores), step_size))
    squares, extreme_counts = np.zeros((2, len(thresholds)))
    for start in range(0, swap_count, _RESAMPLES_PER_BATCH):
        size = min(_RESAMPLES_PER_BATCH, swap_count - start)
        masks = sampler.draw_swap_mask(resampler.unit_count * size).reshape(-1, size)
        compute_scores = resampler.prepare_swaps(masks, dtype)
        for runs, other_runs, pairs in steps:
            differences = compute_scores(runs, other_runs) - compute_scores(other_runs, runs)
            squares[pairs] += np.einsum("ij,ij->i", differences, differences)
            extreme_counts[pairs] += (np.abs(differences) >= thresholds[pairs, None]).sum(axis=1)
    return np.where(is_swapped, [np.sqrt(squares / swap_count), extreme_counts / swap_count], 0)


def _generate_swap_steps(
    is_swapped: NDArray, run_count: int, step_size: int
) -> Iterator[tuple[slice, slice, NDArray[np.intp]]]:
    """Yield two equally long slices of runs and the indices of their pairs, to cover the swapped pairs.

    A step is a piece of a diagonal of the matrix of pairs, so its arithmetic needs no broadcasting. The
    runs are sorted by score, which puts the swapped pairs of a large family on few diagonals.
    """
    pair_indices = np.zeros((run_count, run_count), np.int32)
    pair_indices[np.triu_indices(run_count, 1)] = np.arange(len(is_swapped))
    for block_start in range(0, run_count, step_size):
        for offset in range(1, run_count - block_start):
            pairs = pair_indices.diagonal(offset)[block_start : block_start + step_size]
            if (indices := is_swapped[pairs].nonzero()[0]).size:
                start, stop = block_start + int(indices[0]), block_start + int(indices[-1]) + 1
                step_pairs = pairs[indices[0] : indices[-1] + 1].astype(np.intp)
                yield slice(start, stop), slice(start + offset, stop + offset), step_pairs


def _apply_step_down_correction(
    deviations: NDArray[np.float32], first: NDArray, second: NDArray, scales: NDArray, statistics: NDArray
) -> NDArray[np.float64]:
    """Compare each statistic with the resampled maximum over itself and all smaller statistics."""
    resamples = deviations.shape[1]
    # Round, so that CPU-dependent rounding errors of the matrix product cannot change the order.
    thresholds = (statistics * (1 - 1e-5)).astype(np.float32)
    ascending = np.argsort(thresholds, kind="stable")
    # A pair whose resampled statistics are all below the threshold affects no count from there on.
    lows, highs = deviations.min(axis=1), deviations.max(axis=1)
    upper_bounds = np.maximum(highs[first] - lows[second], highs[second] - lows[first]) * scales
    maxima = sorted_maxima = np.zeros(resamples, np.float32)
    step, p_values = max(_VALUES_PER_CORRECTION_STEP // resamples, 1), np.empty(len(statistics))
    for block in np.array_split(ascending, min(len(statistics), _MAX_STEPS)):
        candidates = block[upper_bounds[block] >= thresholds[block[0]]]
        for start in range(0, len(candidates), step):
            pairs = candidates[start : start + step]
            resampled = deviations[first[pairs]]
            resampled -= deviations[second[pairs]]
            resampled *= scales[pairs, None]
            np.maximum(maxima, np.abs(resampled, out=resampled).max(axis=0), out=maxima)
        if len(candidates):
            sorted_maxima = np.sort(maxima)
        below_counts = sorted_maxima.searchsorted(thresholds[block])
        p_values[block] = (resamples - below_counts + 1) / (resamples + 1)
    descending = ascending[::-1]
    p_values[descending] = np.maximum.accumulate(p_values[descending])
    return p_values
