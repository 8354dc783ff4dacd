"""Apply a trained model to new items."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baselines.core.calibration import ABSENT_CLASS_SCORE, Calibration, search_coordinates
from baselines.core.codecs.base import Codec
from baselines.core.codecs.registry import create_codec
from baselines.core.system import HeldOutScores, Model
from scorer.errors import InputError
from scorer.messages import quote_value
from scorer.task import Split, TaskInfo
from scorer.task_types.metric import Targets


@dataclass(frozen=True)
class Predictions:
    """A model's scores for the items of `split`. `calibration` converts them to calibrated log-odds."""

    codec: Codec
    split: Split
    scores: NDArray
    calibration: Calibration | None = None

    @cached_property
    def targets(self) -> Targets:
        return self.codec.decode(self.scores, self.split.texts)

    @property
    def cells(self) -> list[str]:
        return self.codec.task_type.format(self.targets)

    @property
    def probabilities(self) -> NDArray:
        """[rows, outputs]. Thresholds do not apply, so the most probable class may not be the prediction."""
        require_probabilities([self.codec])
        return self.codec.activate(self.calibration.apply([self.scores]) if self.calibration else self.scores)

    def format_probabilities(self) -> dict[str, list[Any]]:
        return self.codec.format_probabilities(self.probabilities, self.split.texts)


@dataclass(frozen=True)
class Predictor:
    """A model with the settings of its task. `info.inputs` lists only the columns that the model reads."""

    model: Model
    info: TaskInfo
    calibration: Calibration | None = None

    @cached_property
    def codec(self) -> Codec:
        return create_codec(self.info)

    def predict_split(self, split: Split) -> Predictions:
        if missing := [name for name in self.info.inputs if name not in split.columns]:
            raise InputError(f"The model needs the input column {quote_value(missing[0])} beside each text.")
        columns = [split.texts, *(split.columns[name] for name in self.info.inputs)]
        if any(len(cells) != len(split.texts) for cells in columns):
            raise InputError(f"Each input column needs a value for each of the {len(split.texts):,} texts.")
        expected_count = self.codec.output_count
        scores = self.model.decision_scores(*columns) if split.texts else np.zeros((0, expected_count))
        if scores.shape[1] != expected_count:
            raise InputError(
                f"The model has {scores.shape[1]} classes, but model.json lists {expected_count}."
            )
        return Predictions(self.codec, split, scores, self.calibration)


def fit_probability_calibration(codec: Codec, held_out: HeldOutScores | None) -> Calibration | None:
    """Fit the logistic regression that undoes the thresholds and rescales the scores into log-odds."""
    if held_out is None or not codec.has_probabilities or codec.predicts_probabilities:
        return None
    # Systems' scores differ in scale, so the prior is fitted too, on targets smoothed as in Platt scaling.
    scores, values = held_out.scores.astype(np.float64), codec.encode(held_out.examples)
    smoothed = (len(values) * values + 2 * codec.activate(np.zeros_like(values))) / (len(values) + 2)
    smoothed *= scores > ABSENT_CLASS_SCORE
    log_scale = search_coordinates(lambda x: -codec.compute_loss(smoothed, scores * np.exp(x))[0], 1)
    return codec.fit_blend([held_out.scores], held_out.examples, np.exp(log_scale).tolist())


def require_probabilities(codecs: Sequence[Codec]) -> None:
    if not any(codec.has_probabilities for codec in codecs):
        raise InputError(f"A {codecs[0].task_type.name} task has no probabilities. Omit --probabilities.")
