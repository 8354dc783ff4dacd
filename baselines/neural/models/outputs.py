"""The meaning of a network's outputs for each loss of a codec."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import log_softmax
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class OutputFormat:
    """`loss` is that of the task's codec. A regression learns (target - mean) / deviation."""

    loss: str = "softmax"
    mean: float = 0.0
    deviation: float = 1.0

    @classmethod
    def from_values(cls, loss: str, values: NDArray) -> OutputFormat:
        return cls(loss, float(values.mean()), float(values.std()) or 1.0) if loss == "squared" else cls(loss)

    def standardize(self, values: NDArray) -> NDArray:
        return (values - self.mean) / self.deviation

    def to_scores(self, logits: NDArray) -> NDArray:
        """Return log probabilities, log-odds, or numbers in the units of the targets."""
        return log_softmax(logits, axis=1) if self.loss == "softmax" else logits * self.deviation + self.mean

    def compute_loss(self, logits: Tensor, values: Tensor, weights: Tensor) -> Tensor:
        """Return the sum over rows of the weighted loss. All arguments are [rows, outputs]."""
        if self.loss == "softmax":
            return -(weights * values * logits.log_softmax(1)).sum()
        if self.loss == "sigmoid":
            losses = functional.binary_cross_entropy_with_logits(logits, values, reduction="none")
        else:
            losses = torch.square(logits - values)
        return (weights * losses).sum() / logits.shape[1]

    def compute_balanced_weights(self, values: NDArray, train_values: NDArray) -> NDArray:
        """Return weights for `values` that would give each class of `train_values` the same total.

        For a sigmoid, each class's present and absent rows get the same total.
        """
        if self.loss == "squared":
            return np.ones_like(values)
        counts, total = train_values.sum(axis=0), len(train_values)
        if self.loss == "sigmoid":
            return total / 2 / np.where(values > 0, counts, total - counts).clip(min=1)
        class_weights = total / counts.clip(min=1) / np.count_nonzero(counts)
        return np.repeat((values @ class_weights)[:, None], values.shape[1], axis=1)
