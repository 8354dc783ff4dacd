"""Run a training stage, and retry with a lower learning rate if it collapses to one prediction."""

import numpy as np
import torch

from baselines.core.collapse import CollapseError
from baselines.core.examples import Examples
from baselines.neural.inference.logits import compute_logits
from baselines.neural.models.checkpoints import compute_digest
from baselines.neural.models.network import Network
from baselines.neural.models.snapshots import find_used_rows, restore_snapshot, take_snapshot
from baselines.neural.training.context import TrainingContext
from baselines.neural.training.loop import TrainingLoop, TrainingState
from baselines.neural.training.schedule import Schedule
from baselines.neural.training.targets import EncodedExamples
from scorer.version import __version__

MAX_ATTEMPTS = 3
MIN_MINORITY_COUNT = 5


def fit_with_retries(
    network: Network,
    train: EncodedExamples,
    dev: EncodedExamples | None,
    schedule: Schedule,
    context: TrainingContext,
) -> TrainingState:
    initial_weights = take_snapshot(network, find_used_rows(train.texts.sequences))
    sets = [train, dev] if dev else [train]
    sequences = [sequence for examples in sets for sequence in examples.texts.sequences]
    # The key hashes the initial weights, not the model's name, because a directory's contents can change.
    input_digest = compute_digest(
        [
            *initial_weights.values(),
            *network.get_frozen_weights(),
            *sequences,
            *(torch.tensor(examples.values) for examples in sets),
        ],
        [__version__, list(map(len, sequences)), train.output_format],
        [context.codec.metric.name, context.codec.task_type.positive, context.hardware.dtype],
    )
    for attempt in range(1, MAX_ATTEMPTS + 1):
        loop = TrainingLoop(network, train, dev, schedule, context)
        state = loop.run(compute_digest([], input_digest, schedule))
        if dev is None or not _has_collapsed(loop, dev.examples):
            return state
        restore_snapshot(network, initial_weights)
        if attempt < MAX_ATTEMPTS:
            schedule = schedule.adjust_after_collapse()
            context.progress(f"Collapsed. Retrying with class weights at rate {schedule.learning_rate:.2g}")
    kind = "class" if context.codec.task_type.has_label_targets else "prediction"
    raise CollapseError(
        f"Training collapsed to one {kind} {MAX_ATTEMPTS} times, at learning rates down to "
        f"{schedule.learning_rate:.2g}, so nothing was written. Try more --epochs, "
        "or a model pretrained on the language."
    )


def _has_collapsed(loop: TrainingLoop, dev: Examples) -> bool:
    codec, train = loop.context.codec, loop.train
    if not codec.is_constant(loop.state.dev_scores.numpy(), dev.texts):
        return False
    target_counts = np.unique(codec.task_type.hash_targets(dev.targets), return_counts=True)[1]
    if len(dev) - target_counts.max() >= MIN_MINORITY_COUNT or not loop.state.dev_scores.isfinite().all():
        return True
    # Dev has too few examples outside its most frequent target to show a collapse, so use training examples.
    logits = compute_logits(loop.network, train.texts.sequences, loop.context.hardware)
    return codec.is_constant(train.output_format.to_scores(train.texts.pool(logits)), train.examples.texts)
