"""Single-label metrics, for one confusion matrix or for a batch of resamples.

    ClassCounts.from_predictions([0, 0, 1], [0, 1, 1], 2).compute_metric("macro_f1")

As in scikit-learn, a ratio with a zero denominator is 0, and a class that is neither in the gold nor
predicted is excluded from the macro averages.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scorer.errors import InputError
from scorer.task_types.metric import ClassScores, divide_or_zero

METRICS: Mapping[str, str] = {
    "macro_f1": "Macro F1",
    "weighted_f1": "Weighted F1",
    "macro_precision": "Macro precision",
    "macro_recall": "Macro recall",
    "accuracy": "Accuracy",
    "harmonic_macro_f1": "Harmonic macro F1",
}


def validate_metric(metric: str) -> None:
    if metric not in METRICS:
        raise InputError(f"There is no metric called {metric!r}. Choose from: {', '.join(METRICS)}.")


def build_confusion_matrix(gold: ArrayLike, predictions: ArrayLike, label_count: int) -> NDArray[np.int64]:
    """Count items by gold label (rows) and predicted label (columns). Both inputs hold label indices."""
    gold, predictions = np.asarray(gold), np.asarray(predictions)
    if gold.shape != predictions.shape:
        raise ValueError(f"predictions has {predictions.size} items, but gold has {gold.size}")
    if not gold.size:
        return np.zeros((label_count, label_count), np.int64)
    if min(gold.min(), predictions.min()) < 0 or max(gold.max(), predictions.max()) >= label_count:
        raise ValueError(f"label indices must be between 0 and {label_count - 1}")
    cells = np.multiply(gold, label_count, dtype=np.int64)
    cells += predictions
    return np.bincount(cells, minlength=label_count**2).reshape(label_count, label_count)


class ClassCounts:
    """Each class's true positives, predictions and gold items: the statistics of every metric.

    The first axis is the class. Further axes (runs, resamples) broadcast and are kept in each metric.
    """

    def __init__(self, true_positives: NDArray, predicted: NDArray, support: NDArray) -> None:
        self.true_positives, self.predicted, self.support = true_positives, predicted, support

    @classmethod
    def from_confusion(cls, confusion: NDArray) -> ClassCounts:
        return cls(confusion.diagonal(), confusion.sum(axis=0), confusion.sum(axis=1))

    @classmethod
    def from_predictions(cls, gold: ArrayLike, predictions: ArrayLike, label_count: int) -> ClassCounts:
        return cls.from_confusion(build_confusion_matrix(gold, predictions, label_count))

    @classmethod
    def from_totals(cls, totals: NDArray) -> ClassCounts:
        """`totals` is a sum of rows of `build_class_statistics`."""
        return cls(*totals.reshape(3, len(totals) // 3, *totals.shape[1:]))

    def compute_class_scores(self, labels: Sequence[str]) -> dict[str, ClassScores]:
        columns = (
            self.compute_precision(),
            self.compute_recall(),
            self.compute_f1(),
            self.support.astype(int),
        )
        rows = zip(labels, *(column.tolist() for column in columns), strict=True)
        return {label: ClassScores(*values) for label, *values in rows}

    def compute_metric(self, metric: str) -> NDArray:
        validate_metric(metric)
        return _METRIC_FUNCTIONS[metric](self)

    def compute_precision(self) -> NDArray:
        return divide_or_zero(self.true_positives, self.predicted)

    def compute_recall(self) -> NDArray:
        return divide_or_zero(self.true_positives, self.support)

    def compute_f1(self) -> NDArray:
        return 2 * divide_or_zero(self.true_positives, self._occurrences)

    def compute_macro_f1(self) -> NDArray:
        return self._average_over_classes(self.compute_f1())

    def compute_weighted_f1(self) -> NDArray:
        return divide_or_zero((self.compute_f1() * self.support).sum(axis=0), self.support.sum(axis=0))

    def compute_macro_precision(self) -> NDArray:
        return self._average_over_classes(self.compute_precision())

    def compute_macro_recall(self) -> NDArray:
        return self._average_over_classes(self.compute_recall())

    def compute_accuracy(self) -> NDArray:
        return divide_or_zero(self.true_positives.sum(axis=0), self.support.sum(axis=0))

    def compute_harmonic_macro_f1(self) -> NDArray:
        precision, recall = self.compute_macro_precision(), self.compute_macro_recall()
        return divide_or_zero(2 * precision * recall, precision + recall)

    def _average_over_classes(self, per_class: NDArray) -> NDArray:
        return divide_or_zero(per_class.sum(axis=0), self._present_class_count)

    @cached_property
    def _occurrences(self) -> NDArray:
        return self.predicted + self.support

    @cached_property
    def _present_class_count(self) -> NDArray:
        if self.support.min(initial=1) > 0:  # runs often share one support, so this is much faster
            return np.array(len(self.support), np.int32)
        return (self._occurrences > 0).sum(axis=0, dtype=np.int32)


_METRIC_FUNCTIONS = {
    "macro_f1": ClassCounts.compute_macro_f1,
    "weighted_f1": ClassCounts.compute_weighted_f1,
    "macro_precision": ClassCounts.compute_macro_precision,
    "macro_recall": ClassCounts.compute_macro_recall,
    "accuracy": ClassCounts.compute_accuracy,
    "harmonic_macro_f1": ClassCounts.compute_harmonic_macro_f1,
}
