"""Metrics over per-class counts, for any task type whose targets have classes.

Their statistics are three blocks with one column for each class: true positives, predicted, support.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from scorer.task_types.metric import AdditiveMetric, Targets
from scorer.task_types.rare_classes import compute_rare_class_bounds
from scorer.task_types.single_label_metrics import METRICS, ClassCounts


@dataclass(frozen=True, kw_only=True)
class ConfusionMetric(AdditiveMetric):
    """A metric of `METRICS` on targets that are label indices. Resampling its confusion matrix is faster."""


def build_class_statistics(gold: NDArray[np.bool_], predictions: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Both arguments are indicator matrices of shape (items, classes)."""
    return np.hstack([gold & predictions, predictions, gold])


def build_class_metric(
    name: str, compute_statistics: Callable[[Targets, Targets], NDArray] | None = None
) -> AdditiveMetric:
    """Return the metric `name` of `METRICS`, over statistics from `build_class_statistics`."""
    return AdditiveMetric(
        name,
        METRICS[name],
        compute=lambda totals: ClassCounts.from_totals(totals).compute_metric(name),
        compute_statistics=compute_statistics,
        compute_extra_bounds=partial(compute_class_bounds, name),
    )


def compute_class_bounds(name: str, totals: NDArray, level: float) -> Sequence[float]:
    """Return the rare-class bounds of the metric `name` of `METRICS`, for `compute_extra_bounds`."""
    counts = ClassCounts.from_totals(totals)
    return compute_rare_class_bounds(counts, level).get(name, ()) if counts.support.any() else ()


CONFUSION_METRICS = tuple(ConfusionMetric(**vars(build_class_metric(name))) for name in METRICS)
