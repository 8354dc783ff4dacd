"""Reject a run that makes the same prediction for every item."""

import numpy as np

from baselines.core.examples import Examples, find_first_rows_per_class
from baselines.core.predictor import Predictions
from baselines.core.system import Model
from scorer.errors import InputError

MIN_PLAUSIBLE_PROBABILITY = 0.001
SAMPLES_PER_CLASS = 32
# Without labelled examples to test the model on, fewer items than this may have one prediction.
MIN_UNTRAINED_ITEMS = 30


class CollapseError(InputError):
    """A model makes the same prediction regardless of its input."""


def reject_collapse(
    name: str, predictions: Predictions, labelled: Examples, model: Model | None = None
) -> None:
    """Raise CollapseError if `predictions` are constant, unless the split's small size explains that."""
    codec, scores, texts = predictions.codec, predictions.scores, predictions.split.texts
    if not np.isfinite(scores).all():
        raise CollapseError(f"{name} produced scores that are not finite numbers, so nothing was written.")
    if not codec.is_constant(scores, texts) or (not labelled and len(texts) < MIN_UNTRAINED_ITEMS):
        return
    # A small split may really have one target. Then test the model on its training examples instead.
    if model and labelled and _compute_chance_probability(predictions, labelled) > MIN_PLAUSIBLE_PROBABILITY:
        samples = labelled.take(find_first_rows_per_class(labelled.get_strata(), SAMPLES_PER_CLASS))
        scores, texts = model.decision_scores(*samples.columns), samples.texts
        if not codec.is_constant(scores, texts):
            return
    cells = set(codec.task_type.format(codec.decode(scores, texts)))
    outcome = f"labelled every post {cells.pop()}" if len(cells) == 1 else "marked every token"
    kind = "class" if codec.task_type.has_label_targets else "prediction"
    raise CollapseError(
        f"{name} collapsed to one {kind}: it {outcome}, so nothing was written. Check that the splits are in "
        "the same language and that there are enough examples, or try another system, seed or options."
    )


def _compute_chance_probability(predictions: Predictions, labelled: Examples) -> float:
    """Return the probability that all items of the split have the first one's predicted target."""
    hash_targets, item_count = predictions.codec.task_type.hash_targets, len(predictions.split)
    if item_count < 2:
        return 1.0
    frequency = np.mean(hash_targets(labelled.targets) == hash_targets(predictions.targets)[0])
    return float(frequency**item_count)
