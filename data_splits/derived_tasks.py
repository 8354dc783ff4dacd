"""Derive one task for each cross-validation fold or few-shot size."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from data_splits.sources.attachments import rename_attachments
from data_splits.sources.task_editing import read_split
from data_splits.sources.task_splits import read_visible_splits
from data_splits.splitting.blinding import draw_blind_order
from data_splits.splitting.folds import concatenate_splits, make_folds, sample_few_shot_subsets, select_items
from scorer.errors import InputError
from scorer.task import Split, Task
from scorer.task.storage import save_files


def make_fold_tasks(task: Task, k: int, seed: int = 0) -> dict[str, Task]:
    """Use the rows of train and, if its labels are visible, dev. Hidden splits are excluded."""
    visible = read_visible_splits(task)
    names = [name for name, split in visible.items() if name in ("train", "dev") and split.labels]
    pool = {name: read_split(task, name) for name in names}
    if not pool:
        raise InputError("Folds need a train or dev split with visible labels.")
    rows = concatenate_splits(pool.values())
    if len(set(rows.ids)) < len(rows):  # ids repeat across splits
        rows = replace(rows, ids=[f"{name}-{item}" for name, split in pool.items() for item in split.ids])
    rows = select_items(rows, draw_blind_order(rows.texts, rows.ids, seed))
    return {
        f"fold-{n}": _build_derived_task(task, f"fold-{n}", {"train": train, "test": test}, ["test"])
        for n, (train, test) in enumerate(make_folds(rows, k, seed), 1)
    }


def make_few_shot_tasks(task: Task, sizes: Sequence[int] = (), seed: int = 0) -> dict[str, Task]:
    """`sizes` defaults to 100, 200, ..., 1,000, up to the size of train."""
    train = read_split(task, "train")
    sizes = sizes or range(100, max(100, min(1000, len(train))) + 1, 100)
    visible = read_visible_splits(task)
    others = {name: read_split(task, name) for name in visible}
    hidden = [name for name, split in visible.items() if split.labels is None]
    return {
        f"{size}-shot": _build_derived_task(task, f"{size}-shot", others | {"train": subset}, hidden)
        for size, subset in zip(sizes, sample_few_shot_subsets(train, sizes, seed), strict=True)
    }


def save_tasks(tasks: Mapping[str, Task], directory: Path) -> None:
    files = {f"{name}/{path}": data for name, task in tasks.items() for path, data in task.files.items()}
    save_files(files, directory)


def _build_derived_task(task: Task, suffix: str, splits: Mapping[str, Split], hidden: Sequence[str]) -> Task:
    splits, attachments = rename_attachments(task.info, splits, task.files)
    return Task.build(replace(task.info, name=f"{task.info.name}-{suffix}"), splits, hidden, attachments)
