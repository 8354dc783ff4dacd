"""What the systems that blend several models share."""

from collections.abc import Mapping
from dataclasses import replace

from numpy.typing import NDArray

from baselines.classical.systems import NGRAM_SVM
from baselines.core.codecs.base import Codec
from baselines.core.examples import Examples
from baselines.core.system import HeldOutScores, TrainingJob, TrainingResult
from scorer.errors import InputError

MIN_EXAMPLE_COUNT = 20


def train_ngram_member(job: TrainingJob) -> TrainingResult:
    """Call this before any encoder is loaded: it rejects a task that is too small for a blend."""
    count = len(job.labelled)
    if count >= MIN_EXAMPLE_COUNT:
        result = NGRAM_SVM.train(replace(job, options=NGRAM_SVM.resolve_options()))
        if result.held_out:
            return result
    raise InputError(
        f"A blend needs at least {MIN_EXAMPLE_COUNT} labelled posts, enough of them distinct to form folds; "
        f"got {count}. Use ngram-svm or transformer."
    )


def get_held_out(result: TrainingResult) -> tuple[HeldOutScores, NDArray]:
    """Return a member's held-out scores and their rows, which on a large task are only some of the rows."""
    assert result.held_out and result.held_out.rows is not None
    return result.held_out, result.held_out.rows


def score_members(codec: Codec, scores: Mapping[str, NDArray], examples: Examples) -> dict[str, float]:
    """Return the metric of each member with its own calibration, for the run record."""
    metrics = {}
    for name, values in scores.items():
        calibration = codec.fit_calibration([values], examples, [1.0])
        metrics[name] = codec.compute_metric(calibration.apply([values], examples.texts), examples)
    return metrics
