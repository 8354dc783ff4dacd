"""Run an experiment on its public corpus.

The task is built in memory from the corpus's original files. The system gets the participants' copy, and the
test labels go to the scorer only once the RUN exists. No task directory's hidden/ is read.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from baselines.api import cross_validate, run_baseline
from baselines.core.progress import ProgressCallback
from baselines.core.report import score_held_out
from baselines.papers.corpora import is_known_release
from baselines.papers.experiment import Experiment
from data_splits.splitting.folds import concatenate_splits
from scorer.api import score
from scorer.errors import InputError
from scorer.stats.intervals import compute_confidence_intervals
from scorer.stats.scores import Scores
from scorer.task import Task

OTHER_RELEASE_CAVEAT = "the given files differ from the catalogue's release of this corpus"


@dataclass(frozen=True)
class ExperimentResult:
    """It has either `scores` and `intervals`, or an `error`."""

    experiment: Experiment
    scores: Scores | None = None
    intervals: dict[str, tuple[float, float]] | None = None
    seconds: float = 0.0
    error: str = ""


def run_experiment(
    experiment: Experiment,
    get_task: Callable[[str], Task],
    seed: int,
    progress: ProgressCallback,
    checkpoint_directory: Path | None = None,
) -> ExperimentResult:
    """Return an InputError, such as a missing corpus, in the result, so that other experiments still run."""
    if experiment.unavailable_reason:
        return ExperimentResult(experiment, error=experiment.unavailable_reason)
    try:
        task = get_task(experiment.task)
        start = time.perf_counter()
        with TemporaryDirectory() as directory:
            options = dict(experiment.options)
            for option, name in experiment.task_options.items():
                options[option] = Path(directory, name)
                _copy_public_files(get_task(name)).save(options[option])
            settings = {"seed": seed, "options": options, "progress": progress}
            scores = _train_and_score(experiment, task, checkpoint_directory=checkpoint_directory, **settings)
    except InputError as error:
        return ExperimentResult(experiment, error=str(error))
    seconds = time.perf_counter() - start
    if not is_known_release(experiment.task, task):
        caveats = filter(None, [experiment.caveat, OTHER_RELEASE_CAVEAT])
        experiment = replace(experiment, caveat="; ".join(caveats))
    return ExperimentResult(experiment, scores, compute_confidence_intervals(scores.confusion), seconds)


def _train_and_score(experiment: Experiment, task: Task, **settings: Any) -> Scores:
    settings["allow_collapse"] = True  # a configuration that collapses is a result, which the notes report
    if experiment.fold_count:
        splits = [task.labelled(name) for name in task.split_names if task.has_gold(name)]
        corpus = Task.build(task.info, {"train": concatenate_splits(splits)})
        held_out = cross_validate(experiment.system, corpus, experiment.fold_count, **settings)
        return score_held_out(held_out, task.info)
    run = run_baseline(experiment.system, _copy_public_files(task), **settings).run
    return score(task.gold("test"), run)


def _copy_public_files(task: Task) -> Task:
    return Task({path: task.files[path] for path in task.files if not path.startswith("hidden/")})
