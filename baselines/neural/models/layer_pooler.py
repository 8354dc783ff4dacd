"""A frozen encoder that represents a text by its mean state at every second layer.

Lower layers identify words, which decide offensive language, and upper layers carry meaning.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from baselines.core.progress import ProgressCallback
from baselines.neural.hardware import Hardware
from baselines.neural.models import packed_layers, pretrained
from baselines.neural.models.batches import Batch
from baselines.neural.models.checkpoints import CheckpointStore
from baselines.neural.models.encoder_network import run_padded
from baselines.neural.models.encoding import encode_items
from baselines.neural.models.heads import average_tokens
from baselines.neural.models.output_cache import OutputCache

LAYER_STRIDE = 2


@dataclass
class LayerPooler:
    encoder: Any
    tokenizer: Any
    max_length: int
    hardware: Hardware

    def __post_init__(self) -> None:
        self.encoder.to(self.hardware.device).eval()
        if packed_layers.can_pack(self.encoder.config):
            self.encoder.encoder.to(self.hardware.dtype)

    def compute_means(
        self, texts: Sequence[str], progress: ProgressCallback, store: CheckpointStore | None = None
    ) -> NDArray[np.float32]:
        """Return [texts, layers, size]. `texts` must not be empty."""
        max_length = min(self.max_length, pretrained.get_max_input_length(self.encoder))
        sequences = encode_items(self.tokenizer, [texts], max_length).sequences
        cache = OutputCache(self.hardware, store, list(self.encoder.parameters()), ["means", LAYER_STRIDE])
        return torch.stack(cache.compute(self._pool_batch, sequences, progress)).numpy()

    def _pool_batch(self, batch: Batch) -> Sequence[Tensor]:
        if packed_layers.can_pack(self.encoder.config):
            states = [packed_layers.embed_tokens(self.encoder, batch, training=False)]
            for layer in self.encoder.encoder.layer:
                states.append(packed_layers.run_layer(layer, states[-1], batch, training=False))
            selected = list(map(batch.pad, states[::-LAYER_STRIDE]))
        else:
            output = run_padded(self.encoder, batch, self.hardware.dtype, output_hidden_states=True)
            selected = output.hidden_states[::-LAYER_STRIDE]
        return torch.stack([average_tokens(s.float(), batch.token_mask) for s in selected], 1).cpu().unbind()
