"""Load a source task for transfer learning, with its labels mapped to the target's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baselines.core.examples import Examples, load_training_examples
from baselines.core.folds import split_train_dev
from baselines.core.system import TrainingJob
from baselines.neural.training.label_map import map_labels
from data_splits.duplicates.index import flag_duplicates
from scorer.errors import InputError
from scorer.task import Task, TaskInfo


@dataclass(frozen=True)
class SourceTask:
    """Its label indices refer to the target's labels, so the head transfers unchanged."""

    name: str
    train: Examples
    dev: Examples
    settings: dict[str, Any]


def load_source_task(path: Path | None, job: TrainingJob, held_out: Sequence[str]) -> SourceTask | None:
    """Drop duplicates and near-duplicates of `held_out` and of the target's evaluation texts."""
    if path is None:
        return None
    task = Task.open(path)
    name = task.info.name
    if task.info.task_type != job.info.task_type:
        raise InputError(
            f"--transfer-from needs a {job.info.task_type} task, like {job.info.name}, but {name} is a "
            f"{task.info.task_type} task."
        )
    train, dev = load_training_examples(
        task, input_names=[c for c in task.info.inputs if c != task.info.attachment]
    )
    examples, is_mapped, mapping = _convert_targets(train if dev is None else train + dev, task.info, job)
    protected = [*held_out, *job.evaluation_texts, *(job.dev.texts if job.dev else ())]
    is_exact = flag_duplicates(examples.texts, protected, near=False)
    is_duplicate = is_exact | flag_duplicates(examples.texts, protected)
    kept_rows = np.flatnonzero(~is_duplicate & is_mapped)
    pairs = (f"{label} as {target or 'dropped'}" for label, target in mapping.items())
    if mapping:
        job.progress(f"Labels of {name}: {', '.join(pairs)}")
    job.progress(
        f"Dropped {is_duplicate.sum():,} of the {len(examples):,} posts of {name} that duplicate dev or "
        f"test texts of {job.info.name} ({is_exact.sum():,} exactly, the others nearly)"
    )
    is_train = kept_rows < len(train)
    train, dev = examples.take(kept_rows[is_train]), examples.take(kept_rows[~is_train])
    if not train.has_varied_targets():
        raise InputError(f"After label mapping and deduplication, {name} has fewer than two classes.")
    settings = {
        "task": name,
        "posts": len(kept_rows),
        "dropped": int(is_duplicate.sum()),
        "dropped_exact": int(is_exact.sum()),
        "labels": mapping,
    }
    return SourceTask(name, *split_train_dev(train, dev or None, job.seed)[:2], settings)


def _convert_targets(
    examples: Examples, source: TaskInfo, job: TrainingJob
) -> tuple[Examples, NDArray, dict[str, str | None]]:
    """Return `examples` with targets of the job's task, which of them are kept, and the label mapping."""
    task_type, label_pairs = job.codec.task_type, job.options["label_map"]
    if task_type.has_label_targets:
        mapping = map_labels(source, job.info, label_pairs)
        indices = np.array(
            [-1 if label is None else task_type.labels.index(label) for label in mapping.values()]
        )
        targets = indices[examples.label_indices]
        return replace(examples, targets=targets, task_type=task_type), targets >= 0, mapping
    if label_pairs:
        raise InputError(
            f"--label-map applies to single-label tasks, but {job.info.name} is {task_type.name}."
        )
    if set(source.labels) != set(task_type.labels):
        raise InputError(
            f"A {task_type.name} source task needs the classes of {job.info.name} "
            f"({', '.join(task_type.labels) or 'none'}), but {source.name} has "
            f"{', '.join(source.labels) or 'none'}."
        )
    # Cells name their classes, so the two tasks may order them differently.
    targets = task_type.parse_cells(source.bound_type.format(examples.targets), examples.texts)
    return replace(examples, targets=targets, task_type=task_type), np.ones(len(examples), bool), {}
