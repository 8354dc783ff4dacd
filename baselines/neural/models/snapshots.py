"""Copy and restore the trainable weights of a network."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from baselines.neural.models.network import Network

ROWS_KEY = "rows"

# Trainable weights by name. The embedding table's entry holds only the rows listed under ROWS_KEY.
type Snapshot = dict[str, Tensor]


def get_trainable_table(network: Network) -> Tensor | None:
    """Return the embedding table if it is trainable and is an nn.Embedding."""
    table = network.get_embedding_table()
    return table.weight if isinstance(table, nn.Embedding) and table.weight.requires_grad else None


def find_used_rows(texts: Sequence[Tensor]) -> Tensor:
    return torch.cat(list(texts)).unique()


def take_snapshot(
    network: Network, rows: Tensor, originals: Mapping[Tensor, Tensor] | None = None
) -> Snapshot:
    table, snapshot = get_trainable_table(network), {ROWS_KEY: rows.cpu()}
    for name, weight in network.named_parameters():
        if weight.requires_grad:
            values = (originals or {}).get(weight, weight.data)
            values = values[rows.to(values.device)] if weight is table else values
            snapshot[name] = values.to("cpu", copy=True)
    return snapshot


@torch.no_grad()
def restore_snapshot(network: Network, snapshot: Snapshot) -> None:
    table = get_trainable_table(network)
    for name, weight in network.named_parameters():
        if weight is table:
            weight[snapshot[ROWS_KEY].to(weight.device)] = snapshot[name].to(weight)
        elif weight.requires_grad:
            weight.copy_(snapshot[name])
