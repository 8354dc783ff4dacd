"""Get from a task type the strata that splits balance and that the audit treats as classes."""

from collections.abc import Sequence

import numpy as np

from data_splits.hashing import Indices, Strata
from scorer.tables.table import factorize
from scorer.task_types.base import TaskType


def compute_strata(
    task_type: TaskType, cells: Sequence[str], texts: Sequence[str]
) -> tuple[list[str], Strata]:
    """Return the strata's names, and each item's index among them, or a matrix if an item can be in several.

    `cells` are canonical targets. The first names are the task's labels.
    """
    if not cells:
        return list(task_type.labels), np.empty(0, np.intp)
    if task_type.has_label_targets:  # a matrix of items by labels could be large, so use the distinct cells
        distinct, codes = factorize(cells)
        names, matrix = task_type.get_strata(task_type.parse_cells(distinct))
        return names, matrix.argmax(axis=1)[codes]
    names, matrix = task_type.get_strata(task_type.parse_cells(cells, texts))
    return names, matrix if (matrix.sum(axis=1) > 1).any() else matrix.argmax(axis=1)


def get_rarest_strata(strata: Strata) -> Indices:
    """Reduce a matrix to the index of each row's rarest stratum."""
    if strata.ndim == 1:
        return strata.astype(np.intp, copy=False)
    by_size = np.argsort(strata.sum(axis=0), kind="stable")
    return by_size[strata[:, by_size].argmax(axis=1)]


def count_strata(strata: Strata, stratum_count: int) -> Indices:
    """Return the number of rows in each stratum."""
    return strata.sum(axis=0) if strata.ndim == 2 else np.bincount(strata, minlength=stratum_count)
