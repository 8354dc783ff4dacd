"""Train a system on a task or a track, as `baselines run` does.

result = run_baseline("ngram-svm", Task.open("mold"))
Path("run.csv").write_bytes(result.run)
"""

import time
from collections import Counter
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from baselines.core.collapse import reject_collapse
from baselines.core.examples import (
    Examples,
    collect_evaluation_texts,
    load_training_examples,
    require_varied_targets,
)
from baselines.core.folds import build_folds
from baselines.core.predictor import Predictions, Predictor, fit_probability_calibration
from baselines.core.record import build_record, build_track_record
from baselines.core.run_files import check_track_names, write_track_run
from baselines.core.system import HeldOutScores, System, TrainingJob, TrainingResult
from baselines.registry import get_system
from baselines.saved import create_model_directory, get_task_directory, write_model, write_track_manifest
from scorer.errors import InputError, prefix_errors
from scorer.runs import write_run
from scorer.task import Split, Task, Track


@dataclass(frozen=True)
class BaselineResult:
    run: bytes
    record: dict[str, Any]
    training: TrainingResult
    predictions: Predictions

    @property
    def held_out(self) -> HeldOutScores | None:
        return self.training.held_out

    @property
    def label_indices(self) -> NDArray:
        """The prediction for each item of a single-label split."""
        return self.predictions.targets


@dataclass(frozen=True)
class TrackResult:
    """It keeps no model, because those of many tasks may not fit in memory. Use `save` to keep them."""

    run: bytes
    record: dict[str, Any]
    predictions: dict[str, Predictions]
    held_out: dict[str, HeldOutScores | None]


@overload
def run_baseline(name: str, task: Task, **settings: Any) -> BaselineResult: ...
@overload
def run_baseline(name: str, task: Track, **settings: Any) -> TrackResult: ...
def run_baseline(
    name: str,
    task: Task | Track,
    *,
    split: str | None = "test",
    options: Mapping[str, Any] | None = None,
    allow_collapse: bool = False,
    save: Path | str | None = None,
    **settings: Any,
) -> BaselineResult | TrackResult:
    """Train on train and dev, excluding `split`, and predict `split`. With `split=None`, only train.

    A track gets one model for each task, and one RUN file. `save` is a new directory for `load_model`.
    `settings` are the `seed`, `progress` and `checkpoint_directory` of `TrainingJob`.
    """
    system = get_system(name)
    settings["options"] = system.resolve_options(options)
    if split and split.casefold() == "train":
        raise InputError("A system cannot be tested on its training split. Use --folds 5 instead.")
    with create_model_directory(Path(save)) if save else nullcontext() as directory:
        if isinstance(task, Track):
            jobs = _create_track_jobs(system, task, split, **settings)
            return _run_track(system, task, jobs, split, allow_collapse=allow_collapse, directory=directory)
        job = _create_job(system, task, split, **settings)
        return _run_task(system, task, job, split, allow_collapse=allow_collapse, directory=directory)


@overload
def cross_validate(name: str, task: Task, fold_count: int = 5, **settings: Any) -> HeldOutScores: ...
@overload
def cross_validate(
    name: str, task: Track, fold_count: int = 5, **settings: Any
) -> dict[str, HeldOutScores]: ...
def cross_validate(
    name: str,
    task: Task | Track,
    fold_count: int = 5,
    *,
    options: Mapping[str, Any] | None = None,
    allow_collapse: bool = False,
    **settings: Any,
) -> HeldOutScores | dict[str, HeldOutScores]:
    """Score each fold of train and dev with the system, including its search, trained on the other folds.

    For a track, return each task's scores by name. `settings` are as for `run_baseline`.
    """
    system = get_system(name)
    settings["options"] = system.resolve_options(options)
    if isinstance(task, Task):
        job = _create_job(system, task, None, **settings)
        return _cross_validate_job(system, job, fold_count, allow_collapse)
    results = {}
    for task_name, job in _create_track_jobs(system, task, None, **settings).items():
        job.progress(f"Cross-validating {name} on {job.info.name}")
        with prefix_errors(task_name):
            results[task_name] = _cross_validate_job(system, job, fold_count, allow_collapse)
    return results


def _create_job(system: System, task: Task, split: str | None, **settings: Any) -> TrainingJob:
    system.require_task_type(task.info)
    if split is not None:
        task.split(split)
    # On a case-insensitive file system, the split "Dev" reads dev.csv.
    excluded_split = split and split.casefold()
    train, dev = load_training_examples(
        task, excluded_split, system.select_inputs(task.info), system.needs_training_data
    )
    return TrainingJob(task.info, train, dev, evaluation_texts=collect_evaluation_texts(task), **settings)


def _create_track_jobs(
    system: System, track: Track, split: str | None, **settings: Any
) -> dict[str, TrainingJob]:
    """Validate every task before the first one is trained."""
    jobs = {}
    for name, task in track.tasks.items():
        with prefix_errors(name):
            jobs[name] = _create_job(system, task, split, **settings)
    return jobs


def _run_task(
    system: System,
    task: Task,
    job: TrainingJob,
    split: str | None,
    *,
    allow_collapse: bool,
    directory: Path | None,
) -> BaselineResult:
    start = time.perf_counter()
    if job.labelled:
        job.progress(f"Training {system.name} on {len(job.labelled):,} posts of {job.info.name}")
    training = system.train(job)
    # This precedes the use of the split's own labels, on which no probability may depend.
    calibration = fit_probability_calibration(job.codec, training.held_out)
    predictor = Predictor(training.model, replace(job.info, inputs=tuple(job.train.inputs)), calibration)
    target = task.split(split) if split else Split([], [], columns={name: [] for name in job.train.inputs})
    if target.texts:
        job.progress(f"Labelling {len(target):,} posts of {split}")
    predictions = predictor.predict_split(target)
    counts = system.count_events(training.model)
    if target.labels:
        held_out = HeldOutScores(str(split), Examples.from_split(target), predictions.scores)
        training = replace(training, held_out=held_out)
    if not (allow_collapse or system.allows_collapse):
        reject_collapse(system.name, predictions, job.labelled, training.model)
    run, seconds = write_run(target.ids, predictions.cells), time.perf_counter() - start
    record = build_record(system, job, training, split=split, run=run, seconds=seconds, counts=counts)
    if directory:
        write_model(directory, predictor, record)
    return BaselineResult(run, record, training, predictions)


def _run_track(
    system: System,
    track: Track,
    jobs: Mapping[str, TrainingJob],
    split: str | None,
    *,
    allow_collapse: bool,
    directory: Path | None,
) -> TrackResult:
    if items := track.items(split) if split else None:
        check_track_names(items)
    records, predictions, held_out = {}, {}, {}
    for name, job in jobs.items():
        with prefix_errors(name):
            task_directory = directory and get_task_directory(directory, name)
            result = _run_task(
                system, track.tasks[name], job, split, allow_collapse=allow_collapse, directory=task_directory
            )
        records[name], predictions[name], held_out[name] = result.record, result.predictions, result.held_out
        del result  # frees the model before the next one is trained
    run = write_track_run(predictions, items)
    record = build_track_record(system, track, records, run)
    if directory:
        write_track_manifest(directory, record)
    return TrackResult(run, record, predictions, held_out)


def _cross_validate_job(
    system: System, job: TrainingJob, fold_count: int, allow_collapse: bool
) -> HeldOutScores:
    labelled, codec = job.labelled, job.codec
    scores = np.zeros((codec.count_rows(labelled.texts), codec.output_count))
    counts: Counter[str] = Counter()
    for number, (train_rows, held_out_rows) in enumerate(
        build_folds(labelled, fold_count, job.seed), start=1
    ):
        job.progress(f"Fold {number} of {fold_count}")
        train, held_out = labelled.take(train_rows), labelled.take(held_out_rows)
        require_varied_targets(train, f"Without fold {number}, {job.info.name}")
        model = system.train(replace(job, train=train, dev=None, evaluation_texts=held_out.texts)).model
        scores[codec.get_score_rows(labelled.texts, held_out_rows)] = model.decision_scores(*held_out.columns)
        counts.update(system.count_events(model))
    if not (allow_collapse or system.allows_collapse):
        reject_collapse(system.name, Predictions(codec, Split([], labelled.texts), scores), labelled)
    return HeldOutScores(f"{fold_count} folds", labelled, scores, counts=dict(counts))
