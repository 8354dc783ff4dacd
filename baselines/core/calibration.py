"""The blend of several models' scores, and the two searches that fit it on held-out examples."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.optimize import minimize

from baselines.core.tokens import Tokens, compute_item_maxima, find_tokens

# The score of a label that had no training example. It is finite, so that scores can be averaged.
ABSENT_CLASS_SCORE = -1e4
# L2 penalties that shrink a member's per-class weights towards their mean, and the mean towards its prior.
WEIGHT_PENALTY, OFFSET_PENALTY = 5.0, 0.5
MIN_WEIGHT = 0.01
SEARCH_STEP_SIZES = (0.8, 0.8, 0.4, 0.4, 0.2, 0.1, 0.05)

# Maps scores to their summed loss and its gradient.
type LossFunction = Callable[[NDArray], tuple[float, NDArray]]


@dataclass(frozen=True)
class Calibration:
    """A weighted sum of the members' scores, plus offsets. `weights` is [members, outputs].

    `objective` is the held-out selection objective after the threshold search; higher is better.
    `peak_weight` makes a token's threshold relative to the highest token score of its text.
    `limits` clips a regression's predictions. Without `has_classes`, no score marks an absent class.
    """

    weights: NDArray
    offsets: NDArray
    objective: float = 0.0
    peak_weight: float = 0.0
    limits: Sequence[float] | None = None
    has_classes: bool = True

    @property
    def member_weights(self) -> list[float]:
        return self.weights.mean(axis=1).round(2).tolist()

    def apply(self, member_scores: Sequence[NDArray], texts: Sequence[str] = ()) -> NDArray:
        """Return the final scores. Only a spans task needs `texts`."""
        scores = self.blend_margins(np.stack(member_scores, axis=1))
        if self.peak_weight:
            scores[:, 0] += self.peak_weight * compute_peak_margins(scores, find_tokens(texts))
        return scores.clip(self.limits[0], self.limits[1]) if self.limits else scores

    def blend_margins(self, margins: NDArray) -> NDArray:
        """`margins` is [rows, members, outputs]. A class that any member lacks stays absent."""
        scores = np.einsum("pmc,mc->pc", margins, self.weights) + self.offsets
        if self.has_classes and margins.min(initial=0) <= ABSENT_CLASS_SCORE:
            scores[margins.min(axis=1) <= ABSENT_CLASS_SCORE] = ABSENT_CLASS_SCORE
        return scores

    def as_dict(self) -> dict[str, Any]:
        return {field.name: np.asarray(getattr(self, field.name)).tolist() for field in fields(self)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Calibration:
        return cls(**{**data, **{name: np.array(data[name], float) for name in ("weights", "offsets")}})


def compute_peak_margins(scores: NDArray, tokens: Tokens) -> NDArray:
    """Return for each token the highest log-odds of being in a span among the tokens of its text."""
    return compute_item_maxima(scores[:, 1:].max(axis=1) - scores[:, 0], tokens.item_indices)


def fit_blend(
    margins: NDArray, compute_loss: LossFunction, prior_weights: Sequence[float], has_classes: bool = True
) -> Calibration:
    """Minimize the penalized loss. `margins` is [rows, members, outputs]."""
    member_count, output_count = margins.shape[1:]
    prior = np.array(prior_weights)[:, None]

    def split_parameters(parameters: NDArray) -> tuple[NDArray, NDArray]:
        return parameters[output_count:].reshape(member_count, output_count), parameters[:output_count]

    def compute_loss_and_gradient(parameters: NDArray) -> tuple[float, NDArray]:
        weights, offsets = split_parameters(parameters)
        data_loss, errors = compute_loss(
            Calibration(weights, offsets, has_classes=has_classes).blend_margins(margins)
        )
        means = weights.mean(axis=1, keepdims=True)
        deviations, drift = weights - means, means - prior
        loss = WEIGHT_PENALTY * (np.sum(deviations**2) + np.sum(drift**2)) + data_loss
        loss += OFFSET_PENALTY * offsets @ offsets
        weight_gradient = np.einsum("pmc,pc->mc", margins, errors)
        weight_gradient += 2 * WEIGHT_PENALTY * (deviations + drift / output_count)
        return loss, np.append(errors.sum(axis=0) + 2 * OFFSET_PENALTY * offsets, weight_gradient)

    start = np.append(np.zeros(output_count), np.repeat(prior, output_count))
    bounds = [(-np.inf, np.inf)] * output_count + [(MIN_WEIGHT, np.inf)] * (member_count * output_count)
    solution = minimize(compute_loss_and_gradient, start, jac=True, bounds=bounds).x
    return Calibration(*split_parameters(solution), has_classes=has_classes)


def search_coordinates(compute_objective: Callable[[NDArray], float], count: int) -> NDArray:
    """Return the `count` parameters that maximize the objective, by a coordinate search from 0."""
    best = np.zeros(count)
    best_objective = compute_objective(best)
    for step in SEARCH_STEP_SIZES:
        for delta in np.eye(count) * step:
            for candidate in (best - delta, best + delta):
                if (objective := compute_objective(candidate)) > best_objective:
                    best, best_objective = candidate, objective
    return best
