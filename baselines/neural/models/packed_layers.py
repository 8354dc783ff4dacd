"""The layers of a BERT-shaped encoder, run on its own weights over a batch with no padding."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from baselines.neural.models.batches import Batch
from baselines.neural.models.dropout import apply_dropout

PACKED_MODEL_TYPES = ("bert", "roberta", "xlm-roberta", "camembert")
# On a CPU torch's fused kernel is several times slower on short texts, and on MPS it has no dropout.
FUSED_ATTENTION_DEVICES = ("cuda",)


def can_pack(config: Any) -> bool:
    return config.model_type in PACKED_MODEL_TYPES and not getattr(config, "is_decoder", False)


def get_position_offset(encoder: Any) -> int:
    """RoBERTa-family models number positions from the padding token's id + 1."""
    padding = getattr(getattr(encoder, "embeddings", None), "padding_idx", None)
    return 0 if padding is None else padding + 1


def embed_tokens(encoder: Any, batch: Batch, training: bool, separator_id: int | None = None) -> Tensor:
    """With `separator_id`, the tokens of the second segment get token type 1."""
    embeddings = encoder.embeddings
    token_types = embeddings.token_type_embeddings
    states = (
        embeddings.word_embeddings(batch.values)
        + (token_types.weight[0] if separator_id is None else token_types(batch.find_segments(separator_id)))
        + embeddings.position_embeddings(batch.positions + get_position_offset(encoder))
    )
    return apply_dropout(embeddings.LayerNorm(states), embeddings.dropout.p, training)


def run_layer(layer: Any, states: Tensor, batch: Batch, training: bool, first_only: bool = False) -> Tensor:
    """Map [tokens, size] to [tokens, size] or, with `first_only`, to [texts, size] at a sixth of the cost."""
    attention = layer.attention.self
    states = states.to(attention.key.weight.dtype)
    keys, values = attention.key(states), attention.value(states)
    if first_only:
        states = states.index_select(0, batch.first_token_indices)
        projections = [attention.query(states)[:, None], batch.pad(keys), batch.pad(values)]
        context = _compute_attention(attention, projections, batch.token_mask[:, None], training)[:, 0]
    else:
        projections = list(map(batch.pack_sequences, (attention.query(states), keys, values)))
        context = _compute_attention(attention, projections, batch.packed_attention_mask, training)
        context = batch.unpack_sequences(context)
    states = _add_and_normalize(layer.attention.output, context, states, training)
    return _add_and_normalize(layer.output, layer.intermediate(states), states, training)


def _compute_attention(attention: Any, projections: list[Tensor], mask: Tensor, training: bool) -> Tensor:
    head_shape = (attention.num_attention_heads, -1)
    queries, keys, values = (tensor.unflatten(2, head_shape).transpose(1, 2) for tensor in projections)
    dropout_rate = attention.dropout.p if training else 0.0
    if queries.device.type in FUSED_ATTENTION_DEVICES:
        context = functional.scaled_dot_product_attention(queries, keys, values, mask[:, None], dropout_rate)
    else:
        mask_bias = torch.where(mask[:, None], 0.0, -torch.inf).to(queries.dtype)
        scores = torch.add(mask_bias, queries @ keys.transpose(2, 3), alpha=queries.shape[3] ** -0.5)
        context = apply_dropout(scores.softmax(3), dropout_rate, training) @ values
    return context.transpose(1, 2).flatten(2)


def _add_and_normalize(block: Any, update: Tensor, states: Tensor, training: bool) -> Tensor:
    return block.LayerNorm(states + apply_dropout(block.dense(update), block.dropout.p, training))
