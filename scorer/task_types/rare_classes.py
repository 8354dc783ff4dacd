"""Confidence bounds for test sets with rare classes, where a bootstrap alone is too narrow.

No resample contains a class that the test set lacks, and a class of one item never varies. These
bounds need no resamples, and assume nothing about a run's performance on unobserved classes.
"""

lazy from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from scorer.task_types.single_label_metrics import ClassCounts

MIN_SUPPORT = 10
# F1 is concave in TP / (TP + FP + FN), so n trials underestimate it by at most this much over n.
_MAX_F1_BIAS = 3 - 2 * 2**0.5

Bounds = tuple[float, float]


def compute_rare_class_bounds(counts: ClassCounts, level: float) -> dict[str, Bounds]:
    """Return bounds for each metric, or none if every class that occurs has MIN_SUPPORT gold items."""
    successes, predicted, support = counts.true_positives, counts.predicted, counts.support
    if support[support + predicted > 0].min() >= MIN_SUPPORT:
        return {}
    z = NormalDist().inv_cdf((1 + level) / 2)
    trials = predicted + support - successes
    # The derivative of F1 with respect to TP / trials. With one trial, F1 is the rate itself.
    slopes = 2 / (1 + _smooth_rates(successes, trials)) ** 2
    slopes += (1 - slopes) / np.maximum(trials, 1) ** 0.5
    f1_variances = _estimate_variances(successes, trials) * slopes**2
    f1_biases = _MAX_F1_BIAS / np.maximum(trials, 1) * (trials > 0)
    f1_low, f1_high = _bound_mean(counts.compute_f1(), f1_variances, trials, z)
    precision = _bound_mean(
        counts.compute_precision(), _estimate_variances(successes, predicted), predicted, z
    )
    recall = _bound_mean(counts.compute_recall(), _estimate_variances(successes, support), support, z)
    harmonic_low, harmonic_high = (2 * p * r / (p + r or 1) for p, r in zip(precision, recall, strict=True))
    accuracy_low, accuracy_high = _compute_wilson_bounds(
        float(counts.compute_accuracy()), int(support.sum()), z
    )
    # A class's weight and its F1 come from the same few items, which biases their product either way.
    weighted_bias = float(np.average(f1_biases, weights=support))
    shift = float(counts.compute_weighted_f1() - counts.compute_accuracy())
    return {
        "macro_f1": (f1_low, f1_high + float(f1_biases.mean())),
        "macro_precision": precision,
        "macro_recall": recall,
        "harmonic_macro_f1": (harmonic_low, harmonic_high),
        "weighted_f1": (accuracy_low + shift - weighted_bias, accuracy_high + shift + weighted_bias),
        "accuracy": (accuracy_low, accuracy_high),
    }


def _compute_wilson_bounds(rate: float, trials: int, z: float) -> Bounds:
    center, margin = rate * trials + z**2 / 2, z * (rate * (1 - rate) * trials + z**2 / 4) ** 0.5
    return (center - margin) / (trials + z**2), (center + margin) / (trials + z**2)


def _smooth_rates(successes: NDArray, trials: NDArray) -> NDArray:
    """Laplace's estimate, so that a class whose few items all agree still has a variance."""
    return (successes + 1) / (trials + 2)


def _estimate_variances(successes: NDArray, trials: NDArray) -> NDArray:
    rates = _smooth_rates(successes, trials)
    return rates * (1 - rates) / np.maximum(trials, 1) * (trials > 0)


def _bound_mean(values: NDArray, variances: NDArray, trials: NDArray, z: float) -> Bounds:
    """Bound the mean over classes. One without trials counts as 0 in the lower bound and 1 in the upper."""
    # The continuity correction is half of what one more trial can move the rarest class.
    margin = z * np.sqrt(variances.sum()) + 0.5 / (trials[trials > 0].min(initial=trials.max()) + 1)
    low, high = np.clip(np.array([-margin, margin + (trials == 0).sum()]) + values.sum(), 0, len(values))
    return float(low) / len(values), float(high) / len(values)
