"""Encoded examples, and the targets and loss weights of a network's output rows."""

from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from baselines.core.examples import Examples
from baselines.neural.models.encoding import EncodedTexts
from baselines.neural.models.outputs import OutputFormat


@dataclass(frozen=True)
class TrainingTargets:
    """`values` and `weights` are [output rows, outputs]. Sequence i has the rows from bounds[i] on."""

    values: Tensor
    weights: Tensor
    bounds: NDArray

    def take(self, sequence_indices: NDArray) -> tuple[Tensor, Tensor]:
        rows = np.concatenate([np.arange(self.bounds[i], self.bounds[i + 1]) for i in sequence_indices])
        return self.values[torch.from_numpy(rows)], self.weights[torch.from_numpy(rows)]


@dataclass(frozen=True)
class EncodedExamples:
    texts: EncodedTexts
    examples: Examples
    values: NDArray  # from the codec: [items or words, outputs]
    output_format: OutputFormat = field(default_factory=OutputFormat)

    def build_targets(self, balances_classes: bool) -> TrainingTargets:
        """The weights of a sequence sum to 1 on average. A word's weight is divided among its subwords."""
        sequences, pooling = self.texts.sequences, self.texts.pooling
        values = self.output_format.standardize(self.values)
        weights = self._compute_weights(self if balances_classes else None)
        bounds = np.arange(len(sequences) + 1)
        if pooling is not None:
            values, weights = pooling.T @ (values * weights), pooling.T @ weights
            values = np.divide(values, weights, out=np.zeros_like(values), where=weights > 0)
            weights *= len(sequences) / max(1, len(self.values))
            bounds = np.cumsum([0, *map(len, sequences)])
        return TrainingTargets(torch.tensor(values).float(), torch.tensor(weights).float(), bounds)

    def compute_mean_loss(self, logits: NDArray, balanced_set: EncodedExamples | None) -> float:
        """`logits` has the rows of `values`. The class weights are those of `balanced_set`, if given."""
        weights, values = self._compute_weights(balanced_set), self.output_format.standardize(self.values)
        loss = self.output_format.compute_loss(*map(torch.tensor, (logits, values, weights)))
        return float(loss / weights.mean(axis=1).sum())

    def _compute_weights(self, balanced_set: EncodedExamples | None) -> NDArray:
        if balanced_set is None:
            return np.ones_like(self.values)
        return self.output_format.compute_balanced_weights(self.values, balanced_set.values)
