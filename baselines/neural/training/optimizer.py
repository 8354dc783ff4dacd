"""AdamW over flat float32 master weights."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from baselines.neural.hardware import Hardware
from baselines.neural.models.network import Network
from baselines.neural.models.snapshots import get_trainable_table
from baselines.neural.training.schedule import Schedule

MAX_GRADIENT_NORM = 1.0


class Optimizer:
    """Trains only `rows` of the embedding table: Adam never moves a row that never has a gradient.

    Each parameter group is one flat buffer, of which the weights become views. A step is then a few
    kernels, and fused AdamW, which ignores strides, never sees a checkpoint's non-contiguous tensors.
    `originals`, from `use_working_precision`, is updated to point to the master weights.
    """

    def __init__(
        self,
        network: Network,
        originals: dict[Tensor, Tensor],
        rows: Tensor,
        schedule: Schedule,
        hardware: Hardware,
    ) -> None:
        self.hardware, self.rows = hardware, rows.to(hardware.device)
        self.table = get_trainable_table(network)
        self.embedding = network.get_embedding_table()
        groups = _group_weights(network, originals, schedule)
        values = {
            weight: weight.data[self.rows] if weight is self.table else originals.get(weight, weight.data)
            for weights in groups.values()
            for weight in weights
        }
        shapes = {weight: value.shape for weight, value in values.items()}
        # One buffer, so that summing over processes and clipping are one operation each.
        self.gradients = torch.zeros(sum(map(torch.Size.numel, shapes.values())), device=hardware.device)
        self.gradient_views = _split_views(self.gradients, list(values), shapes)
        self.half_precision_buffers: list[tuple[Tensor, Tensor]] = []
        adam_groups, offset = [], 0
        for (learning_rate, weight_decay, is_half_precision), weights in groups.items():
            master = torch.cat([values.pop(weight).flatten() for weight in weights])
            master.grad = self.gradients[offset : offset + len(master)]
            offset += len(master)
            adam_groups.append({"params": [master], "peak_lr": learning_rate, "weight_decay": weight_decay})
            views = _split_views(master, weights, shapes)
            if is_half_precision:
                originals.update(views)
                self.half_precision_buffers.append((working := master.to(hardware.dtype), master))
                views = _split_views(working, weights, shapes)
            for weight, view in views.items():
                if weight is self.table:
                    self.table_rows = view
                else:
                    weight.data = view
        self.adam = torch.optim.AdamW(adam_groups, fused=True)
        self.scaler = torch.amp.GradScaler(hardware.device.type, enabled=hardware.dtype == torch.float16)

    def compute_gradients(self, compute_loss: Callable[[], Tensor]) -> None:
        """Overwrite `gradients`. Nothing here synchronizes with the device or changes the training state."""
        pending = dict(self.gradient_views)

        def collect_gradient(weight: Tensor) -> None:
            view, gradient, weight.grad = pending.pop(weight), weight.grad, None
            if gradient is None:
                view.zero_()
            else:
                view.copy_(gradient[self.rows] if weight is self.table else gradient)

        # Collecting each gradient as it appears lets the next reuse its memory.
        with ExitStack() as hooks:
            if self.table is not None and type(self.embedding) is nn.Embedding:
                pending.pop(self.table).zero_()
                hooks.enter_context(self.embedding.register_forward_hook(self._detach_lookup))
            for weight in pending:
                hooks.enter_context(weight.register_post_accumulate_grad_hook(collect_gradient))
            self.scaler.scale(compute_loss()).backward()
        for weight in list(pending):
            collect_gradient(weight)

    def _detach_lookup(self, embedding: nn.Embedding, inputs: tuple[Tensor], vectors: Tensor) -> Tensor:
        """Add the gradient of `vectors` to their rows directly.

        Autograd would allocate a gradient for the whole table, or a sparse one, which synchronizes.
        """
        token_ids = inputs[0].flatten()
        indices = torch.searchsorted(self.rows, token_ids).clamp(max=len(self.rows) - 1)
        is_trained = self.rows[indices] == token_ids  # false only for padding
        if embedding.padding_idx is not None:
            is_trained &= token_ids != embedding.padding_idx

        def add_gradient(gradient: Tensor) -> None:
            row_gradients = gradient.flatten(0, -2) * is_trained[:, None]
            self.gradient_views[embedding.weight].index_add_(0, indices, row_gradients)

        detached = vectors.detach().requires_grad_()
        detached.register_hook(add_gradient)
        return detached.clone()  # a model may change it in place, which a leaf forbids

    def step(self, learning_rate_scale: float) -> None:
        if self.hardware.process_count > 1:
            self.gradients.copy_(self.hardware.sum_over_processes(self.gradients))
        self.scaler.unscale_(self.adam)
        norm = self.gradients.dot(self.gradients).sqrt()
        self.gradients.mul_((MAX_GRADIENT_NORM / (norm + 1e-6)).clamp(max=1.0))
        for group in self.adam.param_groups:
            group["lr"] = group["peak_lr"] * learning_rate_scale
        self.scaler.step(self.adam)
        self.scaler.update()
        for working, master in self.half_precision_buffers:
            working.copy_(master)
        if self.table is not None:
            self.table.data.index_copy_(0, self.rows, self.table_rows)

    def get_state(self) -> dict[str, Any]:
        return {"adam": self.adam.state_dict(), "scaler": self.scaler.state_dict()}

    def load_state(self, state: dict[str, Any]) -> None:
        self.adam.load_state_dict(state["adam"])
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])


def _group_weights(
    network: Network, originals: dict[Tensor, Tensor], schedule: Schedule
) -> dict[tuple[float, float, bool], list[Tensor]]:
    """Group the trainable weights by learning rate, weight decay and whether they are in half precision."""
    head = set(network.head.parameters())
    tables = {module.weight for module in network.modules() if isinstance(module, nn.Embedding)}
    groups: dict[tuple[float, float, bool], list[Tensor]] = {}
    for weight in network.parameters():
        if weight.requires_grad:
            learning_rate = (weight in head and schedule.head_learning_rate) or schedule.learning_rate
            weight_decay = schedule.weight_decay if weight.ndim > 1 and weight not in tables else 0.0
            groups.setdefault((learning_rate, weight_decay, weight in originals), []).append(weight)
    return groups


def _split_views(
    buffer: Tensor, weights: Sequence[Tensor], shapes: dict[Tensor, torch.Size]
) -> dict[Tensor, Tensor]:
    parts = buffer.split([shapes[weight].numel() for weight in weights])
    return {weight: part.view(shapes[weight]) for weight, part in zip(weights, parts, strict=True)}
