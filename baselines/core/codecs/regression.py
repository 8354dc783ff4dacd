"""The codec of a regression task: one score, in the units of the targets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from baselines.core.calibration import Calibration, fit_blend, search_coordinates
from baselines.core.codecs.base import Codec
from baselines.core.examples import Examples


class RegressionCodec(Codec):
    loss = "squared"
    has_probabilities = False
    has_soft_targets = True
    tuned_parameters = "calibration"
    random_description = "a number drawn uniformly at random from the range of the training targets"

    @property
    def output_count(self) -> int:
        return 1

    def encode(self, examples: Examples) -> NDArray[np.float64]:
        return examples.targets[:, None]

    def decode(self, scores: NDArray, texts: Sequence[str]) -> NDArray[np.float64]:
        return scores[:, 0].astype(np.float64)

    def activate(self, scores: NDArray) -> NDArray:
        return scores

    def to_scores(self, values: NDArray) -> NDArray:
        return values

    def describe_majority(self) -> str:
        return f"the {'median' if self.metric.name == 'mae' else 'mean'} target"

    def compute_majority(self, values: NDArray) -> NDArray:
        return np.median(values, axis=0) if self.metric.name == "mae" else values.mean(axis=0)

    def draw_uniform(
        self, generator: np.random.Generator, row_count: int, limits: Sequence[float]
    ) -> NDArray:
        return generator.uniform(limits[0], limits[1], (row_count, 1))

    def fit_blend(
        self, member_scores: Sequence[NDArray], examples: Examples, prior_weights: Sequence[float]
    ) -> Calibration:
        """Fit in standard units, so that the penalties do not depend on the scale of the targets."""
        mean, deviation = examples.targets.mean(), examples.targets.std() or 1.0
        values = (self.encode(examples) - mean) / deviation
        margins = (np.stack(member_scores, axis=1).astype(np.float64) - mean) / deviation

        def compute_loss(scores: NDArray) -> tuple[float, NDArray]:
            return np.sum((scores - values) ** 2), 2 * (scores - values)

        blend = fit_blend(margins, compute_loss, prior_weights, has_classes=False)
        return replace(blend, offsets=blend.offsets * deviation + mean * (1 - blend.weights.sum()))

    def tune_calibration(self, blend: Calibration, scores: NDArray, examples: Examples) -> Calibration:
        if self.metric.name == "spearman":  # no offset changes the ranks, and clipping would tie some
            return replace(blend, objective=self.compute_objective(scores, examples))
        limits, deviation = (
            [float(examples.targets.min()), float(examples.targets.max())],
            examples.targets.std(),
        )

        def compute_objective(shift: NDArray) -> float:
            return self.compute_objective((scores + shift * deviation).clip(limits[0], limits[1]), examples)

        shift = np.zeros(1) if self.metric.name == "pearson" else search_coordinates(compute_objective, 1)
        return replace(self._shift_offsets(blend, shift * deviation, compute_objective(shift)), limits=limits)
