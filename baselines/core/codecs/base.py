"""The interface between a task type and a model, which sees only arrays of [rows, outputs]."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
lazy from scipy import special

from baselines.core.calibration import ABSENT_CLASS_SCORE, Calibration, fit_blend
from baselines.core.examples import Examples
from scorer.errors import InputError
from scorer.task_types.base import TaskType
from scorer.task_types.metric import AdditiveMetric, Targets, WeightedMetric

MIN_PROBABILITY = 1e-12
# The temperature of a smoothed objective, so that no threshold depends on a few examples.
TEMPERATURE = 0.15


@dataclass(frozen=True)
class Codec(ABC):
    """A row is an item, or a token if `has_token_rows`. The default methods are those of a softmax."""

    loss: ClassVar[Literal["softmax", "sigmoid", "squared"]] = "softmax"
    has_token_rows: ClassVar[bool] = False
    has_soft_targets: ClassVar[bool] = False  # whether the training array is graded, not 0 or 1
    has_probabilities: ClassVar[bool] = True
    predicts_probabilities: ClassVar[bool] = False  # whether the predictions are themselves probabilities
    # For a run's summary: what `tune_calibration` adjusts, and what the two trivial systems predict.
    tuned_parameters: ClassVar[str] = "thresholds"
    majority_description: ClassVar[str]
    random_description: ClassVar[str]

    task_type: TaskType
    metric_name: str

    @property
    def output_count(self) -> int:
        return len(self.task_type.labels)

    @cached_property
    def metric(self) -> AdditiveMetric | WeightedMetric:
        """The official metric, or the task type's default if it is a plug-in that is not installed."""
        try:
            return self.task_type.get_metric(self.metric_name)
        except InputError:
            return self.task_type.get_metric(self.task_type.default_metric)

    # Targets and scores

    @abstractmethod
    def encode(self, examples: Examples) -> NDArray[np.float64]:
        """Return the training array of [rows, outputs]."""

    @abstractmethod
    def decode(self, scores: NDArray, texts: Sequence[str]) -> Targets:
        """Return the prediction for each of `texts`."""

    def activate(self, scores: NDArray) -> NDArray:
        """Convert scores to values of the kind that `encode` returns."""
        return special.softmax(scores.astype(np.float64), axis=1)

    def to_scores(self, values: NDArray) -> NDArray:
        """The inverse of `activate`."""
        return np.log(np.maximum(values, MIN_PROBABILITY))

    def count_rows(self, texts: Sequence[str]) -> int:
        return len(texts)

    def get_score_rows(self, texts: Sequence[str], item_rows: NDArray) -> NDArray:
        """Return the rows that the items `item_rows`, in their order, have in the scores of `texts`."""
        return np.asarray(item_rows, np.intp)

    def is_constant(self, scores: NDArray, texts: Sequence[str]) -> bool:
        """Return whether all texts get the same prediction, or some score is not a number."""
        if not np.isfinite(scores).all():
            return True
        return len(np.unique(self.task_type.hash_targets(self.decode(scores, texts)))) < 2

    def format_probabilities(self, probabilities: NDArray, texts: Sequence[str]) -> dict[str, list[Any]]:
        """Return the columns of a probabilities file, with one cell for each text."""
        columns = zip(self.task_type.labels, probabilities.T.tolist(), strict=True)
        return {f"probability_{label}": column for label, column in columns}

    # The trivial systems

    def describe_majority(self) -> str:
        return self.majority_description

    def compute_majority(self, values: NDArray) -> NDArray:
        """Return the constant output, of shape [outputs], for the training array `values`."""
        return values.mean(axis=0)

    def draw_uniform(
        self, generator: np.random.Generator, row_count: int, limits: Sequence[float]
    ) -> NDArray:
        """Return uniformly random outputs. `limits` are the extremes of the training array."""
        return generator.dirichlet(np.ones(self.output_count), row_count)

    # Selection and calibration

    def compute_metric(self, scores: NDArray, examples: Examples) -> float:
        """Return the official metric, for reporting."""
        return self._score_targets(self.decode(scores, examples.texts), examples.targets)

    def compute_objective(self, scores: NDArray, examples: Examples) -> float:
        """Return the value by which settings are selected. Higher is better for every metric."""
        value = self.metric.sign * self.compute_metric(scores, examples)
        return -math.inf if math.isnan(value) else value

    def fit_calibration(
        self, member_scores: Sequence[NDArray], examples: Examples, prior_weights: Sequence[float]
    ) -> Calibration:
        """Blend the members' held-out scores, then tune the result for the official metric."""
        blend = self.fit_blend(member_scores, examples, prior_weights)
        return self.tune_calibration(blend, blend.apply(member_scores), examples)

    def fit_blend(
        self, member_scores: Sequence[NDArray], examples: Examples, prior_weights: Sequence[float]
    ) -> Calibration:
        """Return the blend of maximum likelihood, whose activations are calibrated probabilities."""
        margins, values = np.stack(member_scores, axis=1), self.encode(examples)
        is_valid = self.find_valid_rows(margins.min(axis=1), values)
        return fit_blend(margins[is_valid], partial(self.compute_loss, values[is_valid]), prior_weights)

    @abstractmethod
    def tune_calibration(self, blend: Calibration, scores: NDArray, examples: Examples) -> Calibration:
        """Adjust `blend`, which gave `scores`, for the official metric, and set its `objective`."""

    def compute_loss(self, values: NDArray, scores: NDArray) -> tuple[float, NDArray]:
        """Return the summed loss of `scores` against the training array, and its gradient."""
        log_probabilities = special.log_softmax(scores, axis=1)
        return -np.sum(values * log_probabilities), np.exp(log_probabilities) - values

    def find_valid_rows(self, scores: NDArray, values: NDArray) -> NDArray[np.bool_]:
        """Exclude a row whose class was absent from its fold's training rows: its scores are meaningless."""
        return ~((scores <= ABSENT_CLASS_SCORE) & (values > 0)).any(axis=1)

    def _shift_offsets(self, blend: Calibration, shifts: NDArray, objective: float) -> Calibration:
        return replace(blend, offsets=blend.offsets + shifts, objective=objective)

    def _score_targets(self, predictions: Targets, gold: Targets) -> float:
        metric = self.metric
        if isinstance(metric, WeightedMetric):
            return float(metric.prepare(gold, predictions)(np.ones((len(gold), 1)))[0])
        if metric.compute_statistics:
            return float(metric.compute(metric.compute_statistics(gold, predictions).sum(0, np.float64)))
        return float(metric.compute(self.task_type.compute_totals(gold, predictions)))
