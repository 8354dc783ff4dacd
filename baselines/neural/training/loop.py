"""The training loop for transformers and word-vector networks."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from baselines.core.progress import track_progress
from baselines.neural.inference.logits import compute_logits
from baselines.neural.models.batches import Batch, shuffle_into_batches
from baselines.neural.models.checkpoints import defer_stop_signals
from baselines.neural.models.network import Network, use_working_precision
from baselines.neural.models.snapshots import Snapshot, find_used_rows, restore_snapshot, take_snapshot
from baselines.neural.training.context import TrainingContext
from baselines.neural.training.optimizer import Optimizer
from baselines.neural.training.schedule import Schedule
from baselines.neural.training.targets import EncodedExamples

EARLY_STOPPING_NOTE = ", also used for early stopping"


@dataclass
class TrainingState:
    """The current step, and the best validation result so far."""

    schedule: Schedule
    step: int = 0
    best_step: int = 0
    best_validation_scores: tuple[float, float] = (-np.inf, -np.inf)
    checks_without_improvement: int = 0
    weights: Snapshot = field(default_factory=dict)
    dev_scores: Tensor = field(default_factory=lambda: torch.zeros(0))

    def as_dict(self) -> dict[str, Any]:
        return {**vars(self), "schedule": asdict(self.schedule)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> TrainingState:
        return cls(**{**data, "schedule": Schedule(**data["schedule"])})

    def get_settings(self) -> dict[str, Any]:
        """Return the settings for the run record. A retry after a collapse changes the schedule."""
        names = ("epochs", "batch_size", "learning_rate", "class_weights", "monitor")
        settings = {name: getattr(self.schedule, name) for name in names}
        return {**settings, "best_step": self.best_step, "steps": self.step}


def compute_learning_rate_scale(step: int, step_count: int, warmup: float) -> float:
    """Return the factor for linear warm-up followed by linear decay to 0."""
    warmup_steps = int(step_count * warmup)
    if step < warmup_steps:
        return (step + 1) / warmup_steps
    return (step_count - step) / (step_count - warmup_steps)


@dataclass
class TrainingLoop:
    """Trains `network` in place and restores the weights with the best result on `dev`, or else the last."""

    network: Network
    train: EncodedExamples
    dev: EncodedExamples | None
    schedule: Schedule
    context: TrainingContext

    def __post_init__(self) -> None:
        sequences, schedule = self.train.texts.sequences, self.schedule
        self.steps_per_epoch = -(-len(sequences) // schedule.batch_size)
        self.step_count = self.steps_per_epoch * schedule.epochs
        self.rows = find_used_rows(sequences)
        self.targets = self.train.build_targets(schedule.class_weights)
        self.state = TrainingState(schedule)

    def run(self, key: str) -> TrainingState:
        checkpoint = self.context.checkpoints.load(key)
        if checkpoint:
            self.state = TrainingState.from_dict(checkpoint["outcome"])
            self.context.progress(f"Resuming from step {self.state.step:,} of {self.step_count:,}")
        if not self._is_finished:
            if checkpoint:
                restore_snapshot(self.network, checkpoint["weights"])
            with use_working_precision(self.network, self.context.hardware.dtype) as originals:
                self._run_steps(originals, checkpoint["optimizer"] if checkpoint else None, key)
        restore_snapshot(self.network, self.state.weights)
        return self.state

    @property
    def _is_finished(self) -> bool:
        has_stopped_early = self.state.checks_without_improvement >= self.schedule.patience
        return has_stopped_early or self.state.step >= self.step_count

    def _run_steps(self, originals: dict[Tensor, Tensor], optimizer_state: Any, key: str) -> None:
        state, schedule, context = self.state, self.schedule, self.context
        optimizer = Optimizer(self.network, originals, self.rows, schedule, context.hardware)
        if optimizer_state:
            optimizer.load_state(optimizer_state)
        train_count = len(self.train.texts.sequences)
        sequences = [*self.train.texts.sequences, *(self.dev.texts.sequences if self.dev else ())]
        texts = self.network.precompute_inputs(sequences, context.progress, context.checkpoints)
        train_texts, dev_texts = texts[:train_count], texts[train_count:]
        shuffle_rows = partial(shuffle_into_batches, len(train_texts), schedule.batch_size, schedule.seed)
        batches: list[NDArray] = []
        tracker = track_progress(context.progress, "Steps", self.step_count, state.step)
        with defer_stop_signals() as stop_signals, tracker as advance:
            while not self._is_finished and not stop_signals:
                epoch, batch_index = divmod(state.step, self.steps_per_epoch)
                if not batch_index or not batches:
                    batches = shuffle_rows(epoch)
                optimizer.compute_gradients(partial(self._compute_loss, train_texts, batches[batch_index]))
                optimizer.step(compute_learning_rate_scale(state.step, self.step_count, schedule.warmup))
                state.step += 1
                advance(1)
                if state.step % (schedule.check_every or self.steps_per_epoch) == 0 or self._is_finished:
                    self._validate(dev_texts, originals)
                if not self._is_finished and (stop_signals or context.checkpoints.is_save_due):
                    weights = take_snapshot(self.network, self.rows, originals)
                    checkpoint = {"weights": weights, "optimizer": optimizer.get_state()}
                    context.checkpoints.save(key, {"outcome": state.as_dict(), **checkpoint})
            if self._is_finished:
                context.checkpoints.save(key, {"outcome": state.as_dict()})
            if stop_signals and context.checkpoints.directory:
                context.progress(f"Stopped at step {state.step:,}. Run the same command to resume.")

    def _compute_loss(self, texts: Sequence[Tensor], indices: NDArray) -> Tensor:
        """Return this process's term of the batch's mean loss."""
        hardware = self.context.hardware
        # Seeding each step makes a resumed run identical to an uninterrupted one.
        seeds = np.random.SeedSequence([self.schedule.seed, self.state.step, hardware.rank])
        hardware.seed(int(seeds.generate_state(1)[0]))
        shard = indices[hardware.rank :: hardware.process_count]
        # A process with no examples still joins the all-reduce.
        scale = 1 / len(indices) if len(shard) else 0.0
        shard = shard if len(shard) else indices[:1]
        values, weights = (tensor.to(hardware.device) for tensor in self.targets.take(shard))
        if not self.network.training:
            self.network.train()
        logits = self.network(Batch([texts[index] for index in shard], hardware.device))
        return self.train.output_format.compute_loss(logits, values, weights * scale)

    def _validate(self, texts: Sequence[Tensor], originals: dict[Tensor, Tensor]) -> None:
        state, codec, dev = self.state, self.context.codec, self.dev
        if dev is None:
            state.weights, state.best_step = take_snapshot(self.network, self.rows, originals), state.step
            return
        logits = dev.texts.pool(compute_logits(self.network, texts, self.context.hardware))
        loss = dev.compute_mean_loss(logits, self.train if self.schedule.class_weights else None)
        scores = dev.output_format.to_scores(logits)
        value = objective = -np.inf
        if np.isfinite(loss):
            value, objective = (
                codec.compute_metric(scores, dev.examples),
                codec.compute_objective(scores, dev.examples),
            )
        validation_scores = (objective, -loss) if self.schedule.monitor == "metric" else (-loss, objective)
        has_improved = np.isfinite(loss) and validation_scores > state.best_validation_scores
        if has_improved or not state.weights:
            state.weights = take_snapshot(self.network, self.rows, originals)
            state.best_step, state.dev_scores = state.step, torch.from_numpy(scores)
        if has_improved:
            state.best_validation_scores = validation_scores
        state.checks_without_improvement = 0 if has_improved else state.checks_without_improvement + 1
        self.context.progress(
            f"Epoch {state.step / self.steps_per_epoch:.3g} of {self.schedule.epochs}: "
            f"dev loss {loss:.4f}, {codec.metric.title} {value:.4f}{' (best so far)' if has_improved else ''}"
        )
