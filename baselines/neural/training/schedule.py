"""Training hyperparameters."""

from dataclasses import dataclass, fields, replace
from typing import Any

from baselines.core.system import TrainingJob

CHECK_ONLY_AT_END = 10**9  # as `check_every`
MIN_STEPS, MAX_EPOCHS = 100, 30


@dataclass(frozen=True)
class Schedule:
    """The field names are option names and checkpoint keys, and the repr is hashed into checkpoint names."""

    epochs: int = 3
    batch_size: int = 16
    learning_rate: float = 4e-5
    head_learning_rate: float | None = None  # None: the same as learning_rate
    warmup: float = 0.1  # fraction of the steps
    weight_decay: float = 0.01
    class_weights: bool = False
    monitor: str = "metric"  # or "loss"
    check_every: int | None = None  # steps between checks on dev; None: once an epoch
    patience: int = 3  # checks without improvement before training stops
    seed: int = 0

    def adjust_after_collapse(self) -> Schedule:
        """Counter the two usual causes: a learning rate that is too high too early, and class imbalance."""
        rate = self.learning_rate / 2
        return replace(self, learning_rate=rate, warmup=0.3, class_weights=True, seed=self.seed + 1)


def build_schedule(job: TrainingJob, defaults: Schedule, example_count: int, **overrides: Any) -> Schedule:
    """Apply the job's options over `defaults`. A small set gets more epochs, to reach MIN_STEPS."""
    values = {field.name: job.options.get(field.name) for field in fields(Schedule)}
    options = {name: value for name, value in values.items() if value is not None} | overrides
    schedule = replace(defaults, **{"seed": job.seed, **options})
    if "epochs" in options:
        return schedule
    min_epochs = min(MAX_EPOCHS, -(-MIN_STEPS * schedule.batch_size // example_count))
    if min_epochs <= schedule.epochs:
        return schedule
    # `patience` counts checks, so they keep the interval that a larger set would have.
    interval = schedule.check_every or MIN_STEPS // schedule.epochs
    return replace(schedule, epochs=min_epochs, check_every=interval)
