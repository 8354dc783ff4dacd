"""Fine-tune a pretrained encoder repeatedly from the same initial weights."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from baselines.core.examples import Examples
from baselines.core.segments import has_line_pairs
from baselines.core.system import TrainingJob
from baselines.neural.inference.transformer_model import Architecture, TransformerModel
from baselines.neural.models.outputs import OutputFormat
from baselines.neural.models.presets import find_preset
from baselines.neural.models.snapshots import Snapshot, find_used_rows, restore_snapshot, take_snapshot
from baselines.neural.training.collapse_retry import fit_with_retries
from baselines.neural.training.context import TrainingContext
from baselines.neural.training.loop import TrainingState
from baselines.neural.training.schedule import Schedule, build_schedule
from baselines.neural.training.targets import EncodedExamples
from baselines.neural.training.transfer import SourceTask
from scorer.errors import InputError

HEAD_LEARNING_RATE = 1e-3
REFIT_RATE_SCALE = 0.5


def _select_head(job: TrainingJob) -> str:
    head, has_token_rows = job.options["head"], job.codec.has_token_rows
    if head == "auto":
        return "token" if has_token_rows else "max"
    if has_token_rows:
        raise InputError(f"--head {head} labels whole texts, but a spans task labels tokens. Omit --head.")
    return head


class FineTuner:
    """The initial weights are the pretrained ones with a new head, after training on `source` if given."""

    def __init__(
        self, name: str | Path, job: TrainingJob, context: TrainingContext, source: SourceTask | None = None
    ) -> None:
        self.job, self.context, self.preset, self.source = job, context, find_preset(name), source
        options, hardware, codec = job.options, context.hardware, job.codec
        head = _select_head(job)
        if options["class_weights"] and not codec.has_probabilities:
            raise InputError(f"--class-weights does not apply to a {job.info.task_type} task.")
        context.progress(f"Loading {self.preset.model}")
        layers, frozen = options["layers"] or self.preset.layers, options["frozen_layers"]
        if layers and frozen is None and self.preset.frozen_fraction is not None:
            frozen = int(layers * self.preset.frozen_fraction)
        architecture = Architecture(head, codec.output_count, options["max_length"], layers, frozen)
        hardware.seed(job.seed)
        self.model = TransformerModel.from_pretrained(
            self.preset.model, architecture, hardware, validate=True
        )
        self.model.progress = context.progress
        self.network = self.model.network
        self.model.splits_lines = not codec.has_token_rows and has_line_pairs(job.train.columns)
        self._initialize_head((source or job).train)
        if source:
            context.progress(f"Training on {len(source.train):,} posts of {source.name}")
            schedule = replace(self.build_schedule(source.train), epochs=options["source_epochs"])
            self._continue_training(source.train, source.dev, schedule)
            self.network.clear_cache()
            if not options.get("zero_shot"):
                self.model.output_format = OutputFormat.from_values(codec.loss, codec.encode(job.train))
        self._rows = find_used_rows(self.model.encode(*job.labelled.columns).sequences)
        self._initial_weights = self.take_snapshot()

    @torch.no_grad()
    def _initialize_head(self, train: Examples) -> None:
        codec, head = self.job.codec, self.network.head
        values = codec.encode(train)
        self.model.output_format = OutputFormat.from_values(codec.loss, values)
        self.network.calibrate_head(self.model.encode(*train.columns).sequences)
        if head.starts_at_prior and codec.has_probabilities:
            smoothed_mean = (values.sum(axis=0) + 1) / (len(values) + 2)
            head.output.bias.copy_(torch.from_numpy(codec.to_scores(smoothed_mean)))

    def build_schedule(self, train: Examples, **overrides: object) -> Schedule:
        trained_layer_count = self.network.encoder.config.num_hidden_layers - self.network.frozen_layers
        rate = self.preset.get_learning_rate(trained_layer_count)
        defaults = Schedule(learning_rate=rate, head_learning_rate=HEAD_LEARNING_RATE)
        return build_schedule(self.job, defaults, len(train), **overrides)

    def get_model_settings(self) -> dict[str, Any]:
        settings = {"model": self.preset.name, **self.model.architecture.as_dict()}
        del settings["classes"]
        return settings

    def get_job_settings(self) -> dict[str, Any]:
        source = {"transfer": self.source.settings} if self.source else {}
        return {"hardware": str(self.context.hardware), **source}

    def get_settings(self) -> dict[str, Any]:
        return self.get_model_settings() | self.get_job_settings()

    def take_snapshot(self) -> Snapshot:
        """Include every token of the job, so that restoring a snapshot fully overwrites any other."""
        return take_snapshot(self.network, self._rows)

    def fit(self, train: Examples, dev: Examples, schedule: Schedule) -> TrainingState:
        restore_snapshot(self.network, self._initial_weights)
        return self._continue_training(train, dev, schedule)

    def refit(self, train: Examples, dev: Examples, schedule: Schedule) -> None:
        """Continue for an epoch on `dev`, mixed with as many rows of `train` so that it does not dominate."""
        sample = train.take(np.random.default_rng(schedule.seed).permutation(len(train))[: len(dev)])
        rates = {
            name: getattr(schedule, name) * REFIT_RATE_SCALE
            for name in ("learning_rate", "head_learning_rate")
        }
        self._continue_training(dev + sample, None, replace(schedule, epochs=1, check_every=None, **rates))

    def _continue_training(self, train: Examples, dev: Examples | None, schedule: Schedule) -> TrainingState:
        encoded_dev = None if dev is None else self._encode(dev)
        return fit_with_retries(self.network, self._encode(train), encoded_dev, schedule, self.context)

    def _encode(self, examples: Examples) -> EncodedExamples:
        texts, values = self.model.encode(*examples.columns), self.job.codec.encode(examples)
        return EncodedExamples(texts, examples, values, self.model.output_format)
