"""Batched prediction with any network."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from baselines.neural.hardware import Hardware
from baselines.neural.models.batches import Batch, iter_batches_by_length
from baselines.neural.models.network import Network, use_working_precision


def compute_logits(
    network: Network,
    texts: Sequence[Tensor],
    hardware: Hardware,
    advance: Callable[[int], object] = lambda _: None,
) -> Tensor:
    """Return [texts or tokens, outputs] on the CPU. Processes share the batches, and each gets all rows."""
    network.eval()
    bounds = np.cumsum([0, *(len(text) if network.has_token_outputs else 1 for text in texts)])
    logits = torch.zeros(bounds[-1], network.label_count, device=hardware.device)
    batches = list(iter_batches_by_length(texts, hardware.prediction_batch_tokens))

    @torch.no_grad()
    def run_batch(batch_index: int) -> int:
        indices = batches[batch_index]
        if batch_index % hardware.process_count == hardware.rank:
            rows = np.concatenate([np.arange(bounds[index], bounds[index + 1]) for index in indices])
            logits[torch.from_numpy(rows)] = network(
                Batch([texts[index] for index in indices], hardware.device)
            )
        return len(indices)

    with use_working_precision(network, hardware.dtype), hardware.open_batch_mapper(len(batches)) as mapper:
        for count in mapper(run_batch, range(len(batches))):
            advance(count)
    return hardware.sum_over_processes(logits).cpu()
