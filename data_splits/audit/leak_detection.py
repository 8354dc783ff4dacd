"""Test whether a feature, such as the row position, predicts the labels better than chance.

The test is a likelihood ratio between a Dirichlet-multinomial model of the labels given the feature, and a
uniform permutation of them. For shuffled labels the ratio exceeds k with probability at most 1/k (Markov's
inequality). Unlike a chi-squared test, this holds for any sample size and class frequency.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from data_splits.audit.findings import Severity
from data_splits.hashing import Indices

_MAX_FALSE_POSITIVE_RATE = 0.01  # an upper bound; docs/benchmarks.md has the simulated rate
_PRIOR_STRENGTHS = (1, 30)  # for features that determine a label, and for those that only bias it
_MAX_CELLS = 2_000_000
_MAX_ONE_VS_REST_CLASSES = 30


@dataclass(frozen=True)
class LabelLeak:
    feature: str
    information_share: float  # of the labels' entropy, or that of one class against the rest

    @property
    def severity(self) -> Severity:
        """Explaining 10% of the entropy raises accuracy on two balanced classes from 50% to 68%."""
        return "error" if self.information_share >= 0.1 else "warning"

    def __str__(self) -> str:
        return f"{self.feature} explains about {self.information_share:.0%} of the label entropy"


def find_strongest_leak(
    features: Mapping[str, Indices], classes: Indices, repeats: int = 1
) -> LabelLeak | None:
    """Return the significant feature that explains most. A feature is a small integer for each item.

    `repeats` is the number of calls that share one false-positive rate.
    """
    present, classes = np.unique(classes, return_inverse=True)
    class_count = len(present)
    if class_count < 2 or not features:
        return None
    one_vs_rest = range(class_count) if 2 < class_count <= _MAX_ONE_VS_REST_CLASSES else range(0)
    test_count = repeats * len(features) * len(_PRIOR_STRENGTHS) * (1 + len(one_vs_rest))
    threshold = math.log(test_count / _MAX_FALSE_POSITIVE_RATE)
    best = LabelLeak("", 0.01)
    for name, feature in features.items():
        cell_count = (int(feature.max()) + 1) * class_count
        if cell_count > _MAX_CELLS:
            continue
        table = np.bincount(feature * class_count + classes, minlength=cell_count).reshape(-1, class_count)
        sizes = table.sum(axis=1)
        binary_tables = [np.column_stack([table[:, code], sizes - table[:, code]]) for code in one_vs_rest]
        for counts in [table, *binary_tables]:
            gain, entropy = _compute_information_gain(counts)
            if gain >= threshold and gain / entropy > best.information_share:
                best = LabelLeak(name, gain / entropy)
    return best if best.feature else None


def select_strongest(leaks: Iterable[LabelLeak | None]) -> LabelLeak | None:
    return max(filter(None, leaks), key=lambda leak: leak.information_share, default=None)


def _compute_information_gain(table: NDArray[np.int64]) -> tuple[float, float]:
    """Return the log likelihood ratio of a feature-by-class `table`, and the labels' entropy, in nats."""
    totals = table.sum(axis=0)
    entropy = math.lgamma(totals.sum() + 1) - sum(math.lgamma(total + 1) for total in totals.tolist())
    costs = []
    for strength in _PRIOR_STRENGTHS:
        priors = (strength * totals / totals.sum()).tolist()
        cost = _sum_log_rising_factorials(table.sum(axis=1), strength)
        costs.append(cost - sum(map(_sum_log_rising_factorials, table.T, priors, strict=True)))
    return entropy - min(costs), entropy


def _sum_log_rising_factorials(counts: NDArray[np.int64], start: float) -> float:
    base = math.lgamma(start)
    if len(counts) < 100:  # np.unique takes longer than the sum
        return sum(math.lgamma(start + count) - base for count in counts.tolist())
    values, frequencies = np.unique(counts[counts > 0], return_counts=True)
    return sum(
        frequency * (math.lgamma(start + value) - base)
        for value, frequency in zip(values.tolist(), frequencies.tolist(), strict=True)
    )
