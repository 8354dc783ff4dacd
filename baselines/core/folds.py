"""Cross-validation folds as arrays of row indices."""

import numpy as np
from numpy.typing import NDArray

from baselines.core.examples import Examples
from data_splits.splitting.folds import assign_folds
from scorer.errors import InputError
from scorer.task import Split

type Fold = tuple[NDArray, NDArray]


def build_folds(examples: Examples, fold_count: int, seed: int) -> list[Fold]:
    """Return (train rows, held-out rows) for each stratified fold. Duplicate texts share a fold."""
    task_type = examples.task_type
    if task_type is None or task_type.has_label_targets:
        cells = list(map(str, examples.label_indices.tolist()))
    else:
        cells = task_type.format(examples.targets)
    split = Split([""] * len(examples), examples.texts, cells, columns=examples.inputs, task_type=task_type)
    folds = assign_folds(split, fold_count, seed)
    return [(np.flatnonzero(folds != index), np.flatnonzero(folds == index)) for index in range(fold_count)]


def split_train_dev(train: Examples, dev: Examples | None, seed: int) -> tuple[Examples, Examples, str]:
    """Return train, dev and a name for dev. Without `dev`, hold out a tenth of `train`."""
    if dev is not None:
        return train, dev, "dev"
    train_rows, held_out_rows = build_folds(train, min(10, len(train)), seed)[0]
    if not train.take(train_rows).has_varied_targets() or not len(held_out_rows):
        raise InputError(f"{len(train):,} posts are too few to hold out a set for early stopping.")
    return train.take(train_rows), train.take(held_out_rows), "a tenth of train"
