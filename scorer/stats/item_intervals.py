"""Bootstrap confidence intervals for any metric, from its resampled and jackknife scores."""

import math
from collections.abc import Callable, Iterable, Sequence
lazy from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scorer.stats.ranking import TIE_TOLERANCE
from scorer.stats.resampling import ItemSampler
from scorer.task_types.metric import Interval, Metric

_RESAMPLES_PER_BATCH = 256
_MIN_DEGREES_OF_FREEDOM = 4


def draw_resampled_scores(
    compute_scores: Callable[[NDArray], NDArray], unit_count: int, resamples: int, sampler: ItemSampler
) -> NDArray[np.float64]:
    """Call `compute_scores` on batches of weights, and concatenate the results along the last axis."""
    sizes = (
        min(_RESAMPLES_PER_BATCH, resamples - start) for start in range(0, resamples, _RESAMPLES_PER_BATCH)
    )
    batches = (sampler.draw_weights(unit_count * size).reshape(unit_count, size) for size in sizes)
    return np.concatenate([compute_scores(weights) for weights in batches], axis=-1)


def compute_percentile_bounds(score: ArrayLike, sorted_scores: NDArray, level: float) -> NDArray[np.float64]:
    """Return the percentile interval, shifted by twice the median bias as for a confusion matrix.

    `sorted_scores` is sorted along its last axis, the resample. The first axis of the result is the bound.
    """
    low, median, high = _interpolate_quantiles(sorted_scores, [(1 - level) / 2, 0.5, (1 + level) / 2])
    return np.array([low, high]) - 2 * (median - score)


def _interpolate_quantiles(sorted_scores: NDArray, probabilities: Sequence[float]) -> list[NDArray]:
    """Equal to `np.quantile` along the last axis, which is slower than sorting once."""
    columns, quantiles = sorted_scores.T, []
    for probability in probabilities:
        fraction, index = math.modf(probability * (len(columns) - 1))
        below, above = columns[int(index)], columns[min(int(index) + 1, len(columns) - 1)]
        quantiles.append(below + (above - below) * fraction)
    return quantiles


def compute_bootstrap_bounds(score: float, resampled: NDArray, jackknife: NDArray, level: float) -> Interval:
    """Return the union of the BCa and the shifted percentile interval, with a small-sample expansion.

    BCa corrects for skewed losses, and the shift for a bias too large for BCa, as many rare classes cause.
    """
    normal, unit_count = NormalDist(), len(jackknife)
    z = normal.inv_cdf((1 + level) / 2)
    influence = jackknife.mean() - jackknife
    influence /= max(np.linalg.norm(influence), 1e-300)
    squares, sorted_scores = influence * influence, np.sort(resampled)
    acceleration = float(squares @ influence / 6)
    # A tie counts half. Its last bits depend on the shape of a matrix product, so on the other runs.
    tolerance = TIE_TOLERANCE * abs(score)
    below_count = sorted_scores.searchsorted(score - tolerance)
    fraction_below = (below_count + sorted_scores.searchsorted(score + tolerance, "right")) / (
        2 * len(resampled)
    )
    bias = normal.inv_cdf(min(max(float(fraction_below), 0.1), 0.9))
    shifts = [bias + side / max(1 - acceleration * side, 0.1) for side in (bias - z, bias + z)]
    bounds = [
        *_interpolate_quantiles(sorted_scores, list(map(normal.cdf, shifts))),
        *compute_percentile_bounds(score, sorted_scores, level),
    ]

    # The variance is itself an estimate, and a noisier one when a few items dominate it (Satterthwaite).
    excess = max(float(squares @ squares) - 1 / unit_count, 1e-12)
    degrees = max(min(2 / excess, unit_count - 1), _MIN_DEGREES_OF_FREEDOM)
    student_ratio = 1 + (z**2 + 1) / (4 * degrees) + (5 * z**4 + 16 * z**2 + 3) / (96 * degrees**2)
    expansion = student_ratio * math.sqrt(unit_count / max(unit_count - 1, 1))
    return score + (min(bounds) - score) * expansion, score + (max(bounds) - score) * expansion


def compute_constant_bounds(metric: Metric, score: float, item_count: int, level: float) -> list[float]:
    """Bound a score that is equal in all resamples, so that a perfect run on 20 items is not certain.

    An outcome that no item has may still have the probability given by the exact binomial bound.
    """
    probability = 1 - ((1 - level) / 2) ** (1 / item_count)
    return [score + probability * (bound - score) for bound in metric.bounds if math.isfinite(bound)]


def build_interval(metric: Metric, score: float, values: Iterable[float]) -> Interval:
    """Return the smallest interval within the metric's bounds that contains `score` and `values`."""
    # Rounding hides the last bits of matrix products, which differ between processors.
    low, high = metric.bounds
    bounds = [float(f"{min(max(value, low), high):.7g}") for value in values]
    return min(score, *bounds), max(score, *bounds)
