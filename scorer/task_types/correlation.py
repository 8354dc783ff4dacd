"""Pearson's and Spearman's correlations under item weights. An undefined correlation is 0."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

# A smaller variance of standardized values is the rounding error of a constant.
_MIN_VARIANCE = 1e-12


def compute_pearson_statistics(gold: NDArray, predictions: NDArray) -> NDArray[np.float64]:
    """Standardizing keeps the sums precise, and lets a paired test swap runs on different scales."""
    x, y = _standardize(gold), _standardize(predictions)
    return np.array([np.ones(len(x)), x, y, x * x, y * y, x * y]).T


def compute_pearson(totals: NDArray) -> NDArray:
    x, y, xx, yy, xy = totals[1:] / np.maximum(totals[0], 1e-30)
    return _compute_correlation(xy - x * y, xx - x * x, yy - y * y, _MIN_VARIANCE)


def _standardize(values: NDArray) -> NDArray:
    # Subtracting a value first makes a constant exactly 0, and rescaling keeps the squares from underflowing.
    shifted = values - values.min()
    if not (value_range := shifted.max()):
        return shifted
    shifted /= value_range
    return (shifted - shifted.mean()) / shifted.std()


def _compute_correlation(covariance: NDArray, first: NDArray, second: NDArray, minimum: float) -> NDArray:
    """`first` and `second` are variances, which must exceed `minimum`."""
    is_defined = (first > minimum) & (second > minimum)
    return np.clip(covariance * is_defined / np.sqrt(np.where(is_defined, first * second, 1)), -1, 1)


class Ranking:
    """The sort order and the ties of `values`, computed once for all resamples."""

    def __init__(self, values: NDArray) -> None:
        self._order = np.argsort(values)
        is_start = np.concatenate([[True], np.diff(values[self._order]) > 0])
        self._boundaries = np.append(np.flatnonzero(is_start), len(values))
        self._groups = np.empty(len(values), np.intp)
        self._groups[self._order] = np.cumsum(is_start) - 1

    def compute_centered_ranks(self, weights: NDArray) -> NDArray[np.float64]:
        """Return half of each item's weight below minus weight above: its mid-rank minus the mean rank."""
        sums = np.zeros((len(weights) + 1, *weights.shape[1:]))
        np.cumsum(weights.take(self._order, axis=0), axis=0, out=sums[1:])
        sums = sums.take(self._boundaries, axis=0)
        return ((sums[:-1] + sums[1:] - sums[-1]) / 2).take(self._groups, axis=0)


def _rank_values(values: NDArray) -> Ranking:
    return _rank_bytes(np.asarray(values, np.float64).tobytes())


@lru_cache(maxsize=2)  # all runs share the gold's ranking, and a run's score and influence share its own
def _rank_bytes(content: bytes) -> Ranking:
    return Ranking(np.frombuffer(content))


def prepare_spearman(gold: NDArray, predictions: NDArray) -> Callable[[NDArray], NDArray]:
    rankings = _rank_values(gold), _rank_values(predictions)

    def compute_spearman(weights: NDArray) -> NDArray:
        x, y = (ranking.compute_centered_ranks(weights) for ranking in rankings)
        xy, xx, yy = (np.einsum("ir,ir,ir->r", weights, a, b) for a, b in ((x, y), (x, x), (y, y)))
        return _compute_correlation(xy, xx, yy, 0)

    return compute_spearman


def compute_spearman_influence(gold: NDArray, predictions: NDArray) -> NDArray[np.float64]:
    """An item's weight changes the sums directly, and also through the ranks of all other items."""
    rank_gold, rank_run = (_rank_values(values).compute_centered_ranks for values in (gold, predictions))
    ones = np.ones(len(gold))
    x, y = rank_gold(ones), rank_run(ones)
    xx, yy, xy = (x * x).sum(), (y * y).sum(), (x * y).sum()
    if not xx or not yy:
        return np.zeros(len(gold))
    xy_slopes = x * y - rank_gold(y) - rank_run(x)
    xx_slopes, yy_slopes = x * x - 2 * rank_gold(x), y * y - 2 * rank_run(y)
    return len(gold) * (xy_slopes - xy / 2 * (xx_slopes / xx + yy_slopes / yy)) / np.sqrt(xx * yy)
