"""The codec of a single-label task: a score for each class, whose argmax is the prediction."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from baselines.core.calibration import Calibration, search_coordinates
from baselines.core.codecs.base import TEMPERATURE, Codec
from baselines.core.examples import Examples
from scorer.task_types.single_label_metrics import METRICS, ClassCounts


class SingleLabelCodec(Codec):
    majority_description = "the most frequent class"
    random_description = "a class drawn uniformly at random"

    def encode(self, examples: Examples) -> NDArray[np.float64]:
        """Where a gold accepts several classes, they share the probability equally."""
        indices = examples.targets.reshape(len(examples), -1, 1)
        is_accepted = (indices == np.arange(self.output_count)).any(axis=1)
        return is_accepted / is_accepted.sum(axis=1, keepdims=True)

    def decode(self, scores: NDArray, texts: Sequence[str]) -> NDArray[np.intp]:
        return scores.argmax(axis=1)

    def compute_objective(self, scores: NDArray, examples: Examples) -> float:
        if not self._has_class_metric:
            return super().compute_objective(scores, examples)
        totals = self.task_type.compute_totals(examples.targets, scores.argmax(axis=1))
        return self._compute_count_objective(ClassCounts.from_totals(totals))

    def tune_calibration(self, blend: Calibration, scores: NDArray, examples: Examples) -> Calibration:
        if not self._has_class_metric:
            shifts = search_coordinates(
                lambda x: self.compute_objective(scores + x, examples), self.output_count
            )
            return self._shift_offsets(blend, shifts, self.compute_objective(scores + shifts, examples))
        one_hot = self.encode(examples)
        is_valid = self.find_valid_rows(scores, one_hot)
        scores, one_hot = scores[is_valid], one_hot[is_valid]
        # Average the labels with the predicted probabilities, which are far less noisy for a small class.
        objective = self._smooth_objective(scores, (one_hot + self.activate(scores)) / 2)
        shifts = search_coordinates(objective, self.output_count)
        return self._shift_offsets(blend, shifts, self._smooth_objective(scores, one_hot)(shifts))

    @property
    def _has_class_metric(self) -> bool:
        return self.metric.name in (*METRICS, "class_f1")

    def _smooth_objective(self, scores: NDArray, one_hot: NDArray) -> Callable[[NDArray], float]:
        """Return the objective as a smooth function of offsets added to `scores`."""
        soft_predictions = self.activate(scores / TEMPERATURE)
        soft_true_positives, support = soft_predictions * one_hot, one_hot.sum(axis=0)

        def compute_objective(offsets: NDArray) -> float:
            factors = np.exp(offsets / TEMPERATURE)
            normalizers = 1 / (soft_predictions @ factors)
            true_positives = normalizers @ soft_true_positives * factors
            predicted = normalizers @ soft_predictions * factors
            return self._compute_count_objective(ClassCounts(true_positives, predicted, support))

        return compute_objective

    def _compute_count_objective(self, counts: ClassCounts) -> float:
        """Return the metric, or a surrogate for one that rewards the precision of a nearly empty class.

        Predicting a class for only a few held-out examples gives it a precision of 1 by chance, which does
        not generalize. A class's F-score tends to 0 with its predictions, so it cannot be exploited that way.
        """
        name = self.metric.name
        if name == "class_f1":
            indices = sorted(set(map(self.task_type.get_label_index, self.task_type.positive)))
            return float(counts.compute_f1()[indices].mean())
        if name == "harmonic_macro_f1":
            name = "macro_f1"  # a lower bound, tight where precision and recall are balanced
        elif name == "macro_precision":
            denominators = 0.8 * counts.predicted + 0.2 * counts.support  # of each class's F0.5
            counts = ClassCounts(counts.true_positives, denominators, counts.support)
        return float(counts.compute_metric(name))
