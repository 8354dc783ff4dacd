"""Fast CPU dropout: drawing a random number for each value would take a tenth of a training step."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

POOL_SIZE = 1 << 23


def apply_dropout(values: Tensor, dropout_rate: float, training: bool) -> Tensor:
    """On a CPU, the mask is a slice at a random offset of one long mask that is drawn once."""
    if not training or not dropout_rate:
        return values
    size = values.numel()
    if values.device.type != "cpu" or size > POOL_SIZE // 2:
        return functional.dropout(values, dropout_rate)
    offset = int(torch.randint(POOL_SIZE - size, ()))
    return values * _get_mask_pool(dropout_rate, values.dtype)[offset : offset + size].view(values.shape)


@cache
def _get_mask_pool(dropout_rate: float, dtype: torch.dtype) -> Tensor:
    is_kept = torch.rand(POOL_SIZE, generator=torch.Generator().manual_seed(0)) >= dropout_rate
    return (is_kept / (1 - dropout_rate)).to(dtype)
