"""Axes for the inline SVG charts. Positions are percentages, so a chart fits any width with no script."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from scorer.task_types.metric import Interval

_MAX_STEP_COUNT = 6
# Tick labels have at most this many significant digits, so that they fit side by side.
_SIGNIFICANT_DIGITS = 4
_MIN_FIXED, _MAX_FIXED = 1e-3, 1e6  # other magnitudes get an exponent
_OUTLIER_RATIO = 20  # to the median magnitude


@dataclass(frozen=True)
class Axis:
    """The scores from `first * step` to `last * step`."""

    step: float
    first: int
    last: int

    @classmethod
    def from_scores(cls, scores: Iterable[float], bounds: Interval = (0.0, 1.0)) -> Axis:
        """`bounds` are the metric's. If one is infinite, outliers are left beyond the axis."""
        values = [score for score in scores if math.isfinite(score)] or [0.0, 1.0]
        if not all(map(math.isfinite, bounds)) and (median := statistics.median_low(map(abs, values))) > 1e-9:
            values = [value for value in values if abs(value) <= _OUTLIER_RATIO * median]
        low, high = min(values), max(values)
        magnitude = max(abs(low), abs(high)) or 1.0
        smallest_exponent = math.floor(math.log10(magnitude)) - _SIGNIFICANT_DIGITS + 2
        for step in (
            factor * 10.0**exponent for exponent in count(smallest_exponent) for factor in (1, 2, 5)
        ):
            first, last = math.floor(round(low / step, 9)), math.ceil(round(high / step, 9))
            if last - first <= _MAX_STEP_COUNT:
                break
        if first == last:
            is_at_low, is_at_high = (math.isclose(low, bound) for bound in bounds)
            first, last = first - (not is_at_low), last + (is_at_low or not is_at_high)
        return cls(step, first, last)

    def to_percent(self, score: float) -> float:
        """A score beyond the axis, such as an infinite end of an interval, is drawn at its end."""
        return round(min(max(100 * (score / self.step - self.first) / (self.last - self.first), 0), 100), 2)

    def is_beyond(self, score: float) -> bool:
        return not self.first <= round(score / self.step, 9) <= self.last

    @cached_property
    def ticks(self) -> list[tuple[float, str]]:
        scores = [index * self.step for index in range(self.first, self.last + 1)]
        decimals = max(0, -math.floor(round(math.log10(self.step), 9)))
        is_fixed = _MIN_FIXED <= max(map(abs, scores)) < _MAX_FIXED
        return [
            (
                self.to_percent(score),
                f"{score:.{decimals}f}" if is_fixed else f"{score:.{_SIGNIFICANT_DIGITS}g}",
            )
            for score in scores
        ]
