"""Metric definitions: a direction, bounds, and a function of summed statistics or of item weights.

Shapes follow one rule: the first axis is the statistic or the item, and any further axes (runs,
resamples) broadcast and are kept in the result.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

# One target per item: a NumPy array whose first axis is the item, or any object that supports `len()`
# and indexing by an array of indices or a boolean mask. Only its task type looks inside.
type Targets = Any
type Interval = tuple[float, float]

# The first words of titles that are neither a name nor an abbreviation.
_COMMON_WORD = re.compile(r"(Accuracy|Class|Cross|Exact|Harmonic|Macro|Mean|Micro|Root|Span|Weighted)\b")


@dataclass(frozen=True)
class ClassScores:
    """The field names are public and are the keys in JSON."""

    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True)
class Metric:
    """What rankings and reports need to know about a metric. `bounds` may be infinite.

    `signature_fields` are what else reproduces the score, such as "plugin:name==1.0" or "positive:HOF".
    """

    name: str
    title: str
    higher_is_better: bool = True
    bounds: Interval = (0.0, 1.0)
    signature_fields: tuple[str, ...] = ()

    @property
    def sign(self) -> int:
        """1 or -1, so that a higher `sign * score` is always better."""
        return 1 if self.higher_is_better else -1

    @property
    def inline_title(self) -> str:
        """The title for use inside a sentence: "macro F1", but "RMSE" and "Spearman"."""
        return self.title[0].lower() + self.title[1:] if _COMMON_WORD.match(self.title) else self.title

    @property
    def is_slow(self) -> bool:
        """Whether each resample takes time in proportion to the item count."""
        return False

    def as_dict(self) -> dict[str, Any]:
        """An infinite bound becomes None, since JSON has no infinity."""
        bounds = [bound if math.isfinite(bound) else None for bound in self.bounds]
        data = {"title": self.title, "higher_is_better": self.higher_is_better, "bounds": bounds}
        return data | ({"signature_fields": list(self.signature_fields)} if self.signature_fields else {})

    @staticmethod
    def from_dict(name: str, data: Mapping[str, Any]) -> Metric:
        low, high = data["bounds"]
        bounds = (-math.inf if low is None else low, math.inf if high is None else high)
        return Metric(
            name, data["title"], data["higher_is_better"], bounds, tuple(data.get("signature_fields", ()))
        )

    def strip_functions(self) -> Metric:
        """Return the description alone, as stored results hold it."""
        return Metric(self.name, self.title, self.higher_is_better, self.bounds, self.signature_fields)


@dataclass(frozen=True, kw_only=True)
class AdditiveMetric(Metric):
    """A function of the items' statistics, summed with weights.

    `compute` maps totals of shape (statistics, ...) to scores of shape (...). It must not change when
    all totals are scaled, so a mean divides by a statistic that is 1 for every item. It must be finite
    for any valid run: return 0 where the metric is undefined, as `divide_or_zero` does.

    `compute_statistics(gold, predictions)` replaces the task type's statistics for this metric.
    `compute_extra_bounds(totals, level)` returns values that the confidence interval must contain,
    for uncertainty that no resample shows, such as that of a rare class.
    `cost` is the relative time of `compute` per statistic, which limits the swaps of a paired test.
    """

    compute: Callable[[NDArray], NDArray]
    compute_statistics: Callable[[Targets, Targets], NDArray] | None = None
    compute_extra_bounds: Callable[[NDArray, float], Sequence[float]] | None = None
    cost: int = 1


@dataclass(frozen=True, kw_only=True)
class WeightedMetric(Metric):
    """A metric that is not a function of sums, such as Spearman's correlation.

    `prepare(gold, predictions)` returns a function from weights of shape (items, resamples) to scores of
    shape (resamples,). A weight is a whole number as float64: how often the resample has the item.

    `compute_influence(gold, predictions)` returns the empirical influence function: for each item, the
    item count times the derivative of the score with respect to the item's weight. It makes large test
    sets fast, because they are then resampled through this linear approximation.
    """

    prepare: Callable[[Targets, Targets], Callable[[NDArray], NDArray]]
    compute_influence: Callable[[Targets, Targets], NDArray] | None = None

    @property
    def is_slow(self) -> bool:
        return self.compute_influence is None


def divide_or_zero(numerator: NDArray, denominator: NDArray) -> NDArray:
    """Divide by a non-negative `denominator` that is 0 only where `numerator` is."""
    # Rounding absorbs the addend in any other denominator, and adding is faster than `np.maximum`.
    return numerator / (denominator + 1e-30)
