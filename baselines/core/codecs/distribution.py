"""The codec of a distribution task: a score for each class, whose softmax is the prediction."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from baselines.core.calibration import Calibration, search_coordinates
from baselines.core.codecs.base import Codec
from baselines.core.examples import Examples


class DistributionCodec(Codec):
    predicts_probabilities = True
    has_soft_targets = True
    tuned_parameters = "calibration"
    majority_description = "the mean distribution"
    random_description = "a distribution drawn uniformly at random"

    def encode(self, examples: Examples) -> NDArray[np.float64]:
        return examples.targets / examples.targets.sum(axis=1, keepdims=True)

    def decode(self, scores: NDArray, texts: Sequence[str]) -> NDArray[np.float64]:
        return self.activate(scores)

    def tune_calibration(self, blend: Calibration, scores: NDArray, examples: Examples) -> Calibration:
        """Search a temperature and offsets: distances reward sharper predictions than likelihood does."""
        if self.metric.name == "cross_entropy":  # the blend minimized it, with regularization
            return self._shift_offsets(blend, np.zeros(1), self.compute_objective(scores, examples))

        def compute_objective(parameters: NDArray) -> float:
            return self.compute_objective((scores + parameters[1:]) * np.exp(parameters[0]), examples)

        parameters = search_coordinates(compute_objective, 1 + self.output_count)
        scale = np.exp(parameters[0])
        return Calibration(
            blend.weights * scale, (blend.offsets + parameters[1:]) * scale, compute_objective(parameters)
        )
