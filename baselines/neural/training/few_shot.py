"""The few-shot curve: a transformer's predictions by training set size and source task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from baselines.core.collapse import CollapseError
from baselines.core.examples import Examples
from baselines.core.system import TrainingJob
from baselines.neural.models.encoding import Columns
from baselines.neural.training.context import open_training_context
from baselines.neural.training.fine_tuner import FineTuner
from baselines.neural.training.schedule import CHECK_ONLY_AT_END
from baselines.neural.training.transfer import load_source_task
from data_splits.splitting.folds import sample_few_shot_subsets
from scorer.errors import InputError
from scorer.task import Split

NO_SOURCE = "no transfer"


@dataclass(frozen=True)
class CurvePoint:
    source: str
    size: int
    # The prediction for each evaluation text; None if the model collapsed to one class.
    labels: tuple[str, ...] | None

    @property
    def file_name(self) -> str:
        return f"{quote(self.source.replace(' ', '-'), safe='')}-{self.size}"


def compute_few_shot_curve(
    job: TrainingJob, train: Split, target: Split, sizes: Sequence[int], sources: Sequence[Path | None]
) -> Iterator[CurvePoint]:
    """Size 0 is zero-shot. There is no early stopping, which would use more labels than the size states."""
    splits = sample_few_shot_subsets(train, sizes, job.seed)
    subsets = [Examples.from_split(split, list(job.train.inputs)) for split in splits]
    columns = [target.texts, *(target.columns[name] for name in job.train.inputs)]
    if invalid_sizes := [len(subset) for subset in subsets if not subset.has_varied_targets()]:
        raise InputError(f"A subset of {invalid_sizes[-1]} posts has only one class. Choose larger --sizes.")
    source_tasks = [load_source_task(path, job, ()) for path in sources]
    names = [source.name if source else NO_SOURCE for source in source_tasks]
    if len(set(names)) < len(names):
        raise InputError(f"Each source task needs its own name, but these are: {', '.join(names)}.")
    with open_training_context(job) as context:
        for name, source in zip(names, source_tasks, strict=True):
            tuner = FineTuner(job.options["model"], job, context, source)
            if source:
                yield CurvePoint(name, 0, _predict_labels(tuner, columns))
            for subset in subsets:
                job.progress(f"{name}: fine-tuning on {len(subset):,} posts, which also serve as dev")
                try:
                    # The only validation runs after the last step, on the subset, to detect a collapse.
                    tuner.fit(subset, subset, tuner.build_schedule(subset, check_every=CHECK_ONLY_AT_END))
                except CollapseError:
                    yield CurvePoint(name, len(subset), None)
                else:
                    yield CurvePoint(name, len(subset), _predict_labels(tuner, columns))


def _predict_labels(tuner: FineTuner, columns: Columns) -> tuple[str, ...] | None:
    labels = tuple(tuner.job.info.labels[i] for i in tuner.model.decision_scores(*columns).argmax(axis=1))
    return labels if len(set(labels)) > 1 else None
