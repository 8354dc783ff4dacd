"""The `majority` and `random` systems, which ignore the text."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from baselines.core.codecs.registry import create_codec
from baselines.core.system import TrainingJob, TrainingResult
from scorer.errors import InputError
from scorer.task import TaskInfo

SETTINGS_FILE = "trivial.json"


@dataclass(frozen=True)
class TrivialModel:
    """Without `seed`, every row gets `values`. With it, `values` are the extremes of the training array."""

    info: TaskInfo
    values: list[float]
    seed: int | None = None

    def decision_scores(self, texts: Sequence[str], *inputs: Sequence[str]) -> NDArray:
        codec = create_codec(self.info)
        row_count = codec.count_rows(texts)
        if self.seed is None:
            return codec.to_scores(np.tile(self.values, (row_count, 1)))
        # The texts join the seed, so that folds and a track's tasks get independent draws.
        checksum = zlib.crc32("\0".join([self.info.name, *texts]).encode(errors="surrogatepass"))
        generator = np.random.default_rng([self.seed, checksum])
        return codec.to_scores(codec.draw_uniform(generator, row_count, self.values))

    def save(self, directory: Path) -> None:
        settings = {"task": self.info.to_toml(), "values": self.values, "seed": self.seed}
        (directory / SETTINGS_FILE).write_text(json.dumps(settings), encoding="utf-8")


def train_majority(job: TrainingJob) -> TrainingResult:
    values = job.codec.compute_majority(job.codec.encode(job.labelled)).tolist()
    summary = f"Always predicts {job.codec.describe_majority()} in {job.describe_data()}"
    return TrainingResult(TrivialModel(job.info, values), {}, summary=summary)


def train_random(job: TrainingJob) -> TrainingResult:
    values = job.codec.encode(job.labelled)
    model = TrivialModel(job.info, [float(values.min()), float(values.max())], job.seed)
    return TrainingResult(model, {}, summary=f"Predicts {job.codec.random_description}, with seed {job.seed}")


def load_trivial_model(directory: Path) -> TrivialModel:
    try:
        settings = json.loads((directory / SETTINGS_FILE).read_bytes())
        model = TrivialModel(TaskInfo.from_toml(settings["task"]), settings["values"], settings["seed"])
        model.decision_scores(["a sample text"])
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"The model in {directory} is damaged or not from Podium: {error}") from error
    return model
