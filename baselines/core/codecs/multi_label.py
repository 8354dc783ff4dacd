"""The codec of a multi-label task: log-odds for each class, which is predicted if they are positive."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
lazy from scipy import special

from baselines.core.calibration import ABSENT_CLASS_SCORE, Calibration, search_coordinates
from baselines.core.codecs.base import MIN_PROBABILITY, TEMPERATURE, Codec
from baselines.core.examples import Examples
from scorer.task_types.metric import AdditiveMetric


class MultiLabelCodec(Codec):
    loss = "sigmoid"
    majority_description = "each class's most frequent value, present or absent,"
    random_description = "each class with probability 0.5"

    def encode(self, examples: Examples) -> NDArray[np.float64]:
        return examples.targets.astype(np.float64)

    def decode(self, scores: NDArray, texts: Sequence[str]) -> NDArray[np.bool_]:
        return scores > 0

    def activate(self, scores: NDArray) -> NDArray:
        return special.expit(scores.astype(np.float64))

    def to_scores(self, values: NDArray) -> NDArray:
        return special.logit(np.clip(values, MIN_PROBABILITY, 1 - MIN_PROBABILITY))

    def draw_uniform(
        self, generator: np.random.Generator, row_count: int, limits: Sequence[float]
    ) -> NDArray:
        return generator.random((row_count, self.output_count))

    def compute_loss(self, values: NDArray, scores: NDArray) -> tuple[float, NDArray]:
        is_known = scores > ABSENT_CLASS_SCORE
        losses = np.logaddexp(0, scores) - values * scores
        return np.sum(losses * is_known), (self.activate(scores) - values) * is_known

    def find_valid_rows(self, scores: NDArray, values: NDArray) -> NDArray[np.bool_]:
        """`compute_loss` skips an absent class, so that the row still counts for the others."""
        return np.ones(len(scores), bool)

    def tune_calibration(self, blend: Calibration, scores: NDArray, examples: Examples) -> Calibration:
        metric = self.metric
        if not isinstance(metric, AdditiveMetric) or metric.compute_statistics:
            # A metric of whole sets cannot be smoothed, and a threshold for each class would overfit it.
            shift = search_coordinates(lambda x: self.compute_objective(scores + x, examples), 1)
            return self._shift_offsets(blend, shift, self.compute_objective(scores + shift, examples))
        values = self.encode(examples)
        # Average the labels with the predicted probabilities, which are far less noisy for a small class.
        objective = self._smooth_objective(metric, scores, (values + self.activate(scores)) / 2)
        shifts = search_coordinates(objective, self.output_count)
        return self._shift_offsets(blend, shifts, self._smooth_objective(metric, scores, values)(shifts))

    def _smooth_objective(
        self, metric: AdditiveMetric, scores: NDArray, gold: NDArray
    ) -> Callable[[NDArray], float]:
        """Return `metric`, a function of class counts, as a smooth function of offsets added to `scores`."""
        totals = np.tile(gold.sum(axis=0), (3, 1))  # true positives, predicted and support
        current_offsets = np.full(self.output_count, np.nan)

        def compute_objective(offsets: NDArray) -> float:
            changed = np.flatnonzero(offsets != current_offsets)  # a step of the search changes one or two
            predictions = self.activate((scores[:, changed] + offsets[changed]) / TEMPERATURE)
            totals[:2, changed] = (predictions * gold[:, changed]).sum(axis=0), predictions.sum(axis=0)
            current_offsets[:] = offsets
            return metric.sign * float(metric.compute(totals.ravel()))

        return compute_objective
