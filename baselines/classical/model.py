"""A fitted scikit-learn pipeline as a system's model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline, make_pipeline

from baselines.classical.storage import load_estimator, save_estimator
from baselines.core.calibration import ABSENT_CLASS_SCORE, Calibration
from baselines.core.system import HeldOutScores, Model, TrainingJob, TrainingResult
from baselines.text.cleaning import Cleaner
from baselines.text.step_names import STEPS
from scorer.errors import InputError

BATCH_SIZE = 20_000
# Options that list the candidates of a search. The recorded settings show the selected value instead.
CANDIDATE_OPTIONS = frozenset({"steps", "add_steps", "drop_steps", "kernels", "costs", "gammas", "scalings"})


def compute_class_scores(classifier: Any, features: object, label_count: int) -> NDArray:
    """Return the scores of a fitted classifier, with a column for each of the task's labels."""
    has_margins = hasattr(classifier, "decision_function")
    scores = classifier.decision_function(features) if has_margins else classifier.predict_proba(features)
    if scores.ndim == 1:
        scores = np.column_stack([-scores, scores])
    all_scores = np.full((len(scores), label_count), ABSENT_CLASS_SCORE)
    all_scores[:, classifier.classes_] = scores
    return all_scores


@dataclass
class PipelineModel:
    pipeline: Pipeline
    label_count: int
    thresholds: Calibration | None = None

    input_count: ClassVar[int] = 0

    def decision_scores(self, texts: Sequence[str], *inputs: Sequence[str]) -> NDArray:
        batches = [texts[start : start + BATCH_SIZE] for start in range(0, len(texts), BATCH_SIZE)]
        parts = [compute_class_scores(self.pipeline, batch, self.label_count) for batch in batches]
        scores = np.concatenate([np.zeros((0, self.label_count)), *parts])
        return self.thresholds.apply([scores]) if self.thresholds else scores

    def save(self, directory: Path) -> None:
        save_estimator(self, directory)


def create_cleaner(job: TrainingJob) -> Cleaner:
    steps = {*job.options["steps"], *job.options["add_steps"]} - set(job.options["drop_steps"])
    return Cleaner([name for name in STEPS if name in steps], job.info.language)


def get_given_settings(job: TrainingJob, cleaner: Cleaner) -> dict[str, Any]:
    options = {name: value for name, value in job.options.items() if value and name not in CANDIDATE_OPTIONS}
    return {**options, "steps": cleaner.steps}


def describe_selection(job: TrainingJob, held_out: HeldOutScores | None, selected: str) -> str:
    """Return the end of a summary: the training data, and where `selected` was tuned."""
    description = f", trained on {job.describe_data()}"
    if held_out is None:
        return description
    source = "dev" if held_out.source.startswith("dev") else "cross-validation folds"
    return f"{description}, with {selected} tuned on {source} for {job.codec.metric.inline_title}"


def build_training_result(
    job: TrainingJob,
    steps: Sequence[Any],
    selected_settings: Mapping[str, Any],
    held_out: HeldOutScores | None,
    thresholds: Calibration | None = None,
    *,
    classifier_name: str,
) -> TrainingResult:
    """Combine the fitted `steps`, of which the first is the Cleaner, into a model with its settings."""
    model = PipelineModel(make_pipeline(*steps), len(job.info.labels), thresholds)
    selection = describe_selection(
        job, held_out, "its settings and thresholds" if thresholds else "its settings"
    )
    summary = f"{classifier_name} on {_describe_features(job.options, steps[0].steps)}{selection}"
    return TrainingResult(
        model, {**selected_settings, **get_given_settings(job, steps[0])}, held_out, summary
    )


def _describe_features(options: Mapping[str, Any], step_names: Sequence[str]) -> str:
    if "pooling" in options:
        return f"pooled {'pretrained' if options['vectors'] else 'FastText'} word vectors"
    unit = "lemma" if "lemmas" in step_names else "word"
    terms = f"{unit}s" if options["ngrams"] == 1 else f"{unit} n-grams of up to {options['ngrams']}"
    return f"{'counts' if options['weighting'] == 'counts' else 'TF-IDF weights'} of {terms}"


def load_pipeline_model(directory: Path) -> Model:
    model = load_estimator(directory)
    try:
        model.decision_scores(*[["a sample text"]] * (1 + model.input_count))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"The components of the model in {directory} are inconsistent: {error}") from error
    return model
