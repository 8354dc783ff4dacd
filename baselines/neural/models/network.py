"""The interface that training and inference require of a network."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from baselines.core.progress import ProgressCallback
from baselines.neural.models.checkpoints import CheckpointStore


class Network(nn.Module):
    """Maps a Batch to logits. Outside `use_working_precision` it is float32, unless loaded for inference."""

    head: nn.Module
    has_token_outputs = False  # whether the logits have a row for each token instead of each text

    @property
    def label_count(self) -> int:
        return len(self.get_parameter("head.output.bias"))

    def get_embedding_table(self) -> nn.Module:
        raise NotImplementedError

    def get_half_precision_parameters(self) -> list[nn.Parameter]:
        """Return the weights that `use_working_precision` casts."""
        return []

    def get_frozen_weights(self) -> list[Tensor]:
        return [weight for weight in self.parameters() if not weight.requires_grad]

    def precompute_inputs(
        self, texts: Sequence[Tensor], progress: ProgressCallback, store: CheckpointStore | None = None
    ) -> Sequence[Tensor]:
        """Return inputs equivalent to `texts`, with the part that is constant across epochs computed."""
        return texts

    def clear_cache(self) -> None:
        """Release the memory that `precompute_inputs` holds."""


@contextmanager
def use_working_precision(network: Network, dtype: torch.dtype) -> Iterator[dict[Tensor, Tensor]]:
    """Cast the weights once, instead of on every step as autocast does. Yield their float32 originals."""
    originals: dict[Tensor, Tensor] = {
        weight: weight.data for weight in network.get_half_precision_parameters() if weight.dtype != dtype
    }
    try:
        for weight in originals:
            weight.data = weight.data.to(dtype)
        yield originals
    finally:
        for weight, original in originals.items():
            weight.grad = None
            weight.data = original
