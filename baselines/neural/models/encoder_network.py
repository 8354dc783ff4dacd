"""A Hugging Face encoder with a head."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from baselines.core.progress import ProgressCallback
from baselines.neural.hardware import Hardware
from baselines.neural.models import packed_layers
from baselines.neural.models.batches import Batch, iter_batches_by_length
from baselines.neural.models.checkpoints import CheckpointStore
from baselines.neural.models.heads import FirstTokenHead, Head, TokenHead
from baselines.neural.models.network import Network, use_working_precision
from baselines.neural.models.output_cache import OutputCache
from scorer.errors import InputError

MAX_CACHE_BYTES = 2 << 30
CALIBRATION_SAMPLE_SIZE = 64


class EncoderNetwork(Network):
    """Any encoder, through its own forward pass on padded batches."""

    head: Head

    def __init__(
        self,
        encoder: Any,
        head: Head,
        hardware: Hardware,
        frozen_layers: int = 0,
        separator_id: int | None = None,
    ) -> None:
        """`separator_id` is given if the tokens after it have their own token type."""
        super().__init__()
        self.separator_id, self.has_token_outputs = separator_id, isinstance(head, TokenHead)
        self.encoder, self.head, self.hardware, self.frozen_layers = encoder, head, hardware, frozen_layers
        self.first_token_only = isinstance(head, FirstTokenHead)
        if frozen_layers:
            self._freeze_layers()

    def _freeze_layers(self) -> None:
        depth = self.encoder.config.num_hidden_layers
        stacks = (m for m in self.encoder.modules() if isinstance(m, nn.ModuleList) and len(m) == depth)
        layers = next(stacks, None)
        if layers is None:
            raise InputError("This model has no plain stack of layers to freeze. Use --frozen-layers 0.")
        if self.frozen_layers >= depth:
            raise InputError(f"The model has {depth} layers, so --frozen-layers can be at most {depth - 1}.")
        getattr(self.encoder, "embeddings", self.get_embedding_table()).requires_grad_(False)
        layers[: self.frozen_layers].requires_grad_(False)

    def get_embedding_table(self) -> nn.Module:
        return self.encoder.get_input_embeddings()

    def forward(self, batch: Batch) -> Tensor:
        logits = self.head(self.compute_states(batch), batch.token_mask)
        return batch.unpad(logits) if self.has_token_outputs else logits

    @torch.no_grad()
    def calibrate_head(self, texts: Sequence[Tensor]) -> None:
        self.eval()
        sample = texts[:: -(-len(texts) // CALIBRATION_SAMPLE_SIZE)]
        batch_states = []
        with use_working_precision(self, self.hardware.dtype):
            for indices in iter_batches_by_length(sample, self.hardware.prediction_batch_tokens):
                batch = Batch([sample[index] for index in indices], self.hardware.device)
                states = self.compute_states(batch)
                batch_states.append(states if self.first_token_only else states[batch.token_mask])
        self.head.calibrate(torch.cat(batch_states))

    def compute_states(self, batch: Batch) -> Tensor:
        """[texts, size] for a head that reads the first token, otherwise [texts, width, size]."""
        states = run_padded(self.encoder, batch, self.hardware.dtype, self.separator_id)[0].float()
        return states[:, 0] if self.first_token_only else states


def run_padded(
    encoder: Any, batch: Batch, dtype: torch.dtype, separator_id: int | None = None, **arguments: Any
) -> Any:
    """Return the output of the encoder's own forward pass."""
    ids = batch.pad(batch.values, getattr(encoder.config, "pad_token_id", None) or 0)
    if separator_id is not None:
        arguments["token_type_ids"] = batch.pad(batch.find_segments(separator_id))
    with torch.autocast(batch.device.type, dtype, enabled=dtype != torch.float32):
        return encoder(input_ids=ids, attention_mask=batch.token_mask.long(), **arguments)


class PackedNetwork(EncoderNetwork):
    """The same outputs for BERT-shaped encoders, without padding and with frozen layers cached."""

    _cache: OutputCache | None = None

    def get_half_precision_parameters(self) -> list[nn.Parameter]:
        return list(self.encoder.encoder.parameters())

    def compute_states(self, batch: Batch) -> Tensor:
        states = batch.values if batch.values.is_floating_point() else self._run_frozen_layers(batch)
        *middle, last = self.encoder.encoder.layer[self.frozen_layers :]
        for layer in middle:
            states = packed_layers.run_layer(layer, states, batch, self.training)
        states = packed_layers.run_layer(last, states, batch, self.training, self.first_token_only).float()
        return states if self.first_token_only else batch.pad(states)

    def _run_frozen_layers(self, batch: Batch) -> Tensor:
        is_training = self.training and not self.frozen_layers
        states = packed_layers.embed_tokens(self.encoder, batch, is_training, self.separator_id)
        for layer in self.encoder.encoder.layer[: self.frozen_layers]:
            states = packed_layers.run_layer(layer, states, batch, training=False)
        return states

    def precompute_inputs(
        self, texts: Sequence[Tensor], progress: ProgressCallback, store: CheckpointStore | None = None
    ) -> Sequence[Tensor]:
        """Return each text's states after the frozen layers, cached across epochs, folds and seeds.

        Return `texts` unchanged if no layer is frozen or the states fit neither in memory nor in `store`.
        """
        token_bytes = self.encoder.config.hidden_size * self.hardware.dtype.itemsize
        max_bytes = max(MAX_CACHE_BYTES, store.get_mappable_bytes() if store else 0)
        if not self.frozen_layers or sum(map(len, texts)) * token_bytes > max_bytes:
            return texts
        if self._cache is None:
            modules = [self.encoder.embeddings, *self.encoder.encoder.layer[: self.frozen_layers]]
            weights = [weight for module in modules for weight in module.parameters()]
            self._cache = OutputCache(self.hardware, store, weights, ["states", self.separator_id])

        def compute_frozen_states(batch: Batch) -> Sequence[Tensor]:
            return self._run_frozen_layers(batch).cpu().split(batch.lengths.tolist())

        return self._cache.compute(compute_frozen_states, texts, progress)

    def clear_cache(self) -> None:
        self._cache = None
