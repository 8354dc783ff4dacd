"""Combine the rows of a file's subtasks, so that they are split once for all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from data_splits.following import is_selected_by_class
from data_splits.hashing import Indices, Strata
from data_splits.options import TRAIN
from data_splits.sources.rows import DROPPED, SourceRows
from data_splits.splitting.strata import get_rarest_strata

_MIN_STRATUM_SIZE = 10


@dataclass
class JointRows(SourceRows):
    """Holds every row that at least one of `task_rows` keeps."""

    task_rows: Sequence[SourceRows] = ()

    @classmethod
    def combine(cls, task_rows: Sequence[SourceRows]) -> JointRows:
        splits = np.max([rows.splits for rows in task_rows], axis=0)
        return replace(cls(**vars(task_rows[0]), task_rows=task_rows), splits=splits, drops=[], notes=[])

    def encode_classes(self, rows: Indices) -> Strata:
        """Return a stratum for each combination of labels. A rare combination joins its rarest label's."""
        if len(self.task_rows) == 1:
            return self.task_rows[0].encode_classes(rows)
        columns = [
            np.where(task.splits[rows] == DROPPED, 0, get_rarest_strata(task.encode_classes(rows)) + 1)
            for task in self.task_rows
        ]
        labels = np.column_stack(columns)
        strata = np.unique(labels, axis=0, return_inverse=True)[1]
        label_sizes = np.column_stack([np.bincount(column)[column] for column in columns])
        rarest_task = np.where(labels > 0, label_sizes, len(rows) + 1).argmin(axis=1)
        rarest_label = labels[np.arange(len(rows)), rarest_task] * len(columns) + rarest_task
        is_rare = np.bincount(strata)[strata] < _MIN_STRATUM_SIZE
        return np.unique(np.where(is_rare, -1 - rarest_label, strata), return_inverse=True)[1]

    def describe_drops(self) -> list[str]:
        return self.task_rows[0].describe_drops() + super().describe_drops()

    def propagate_splits(self) -> None:
        """Copy the joint splits, drops and notes to each task's rows."""
        for rows in self.task_rows:
            for dropped_rows, reason, advice in self.drops:
                rows.drop(np.isin(np.arange(len(self.splits)), dropped_rows), reason, advice)
            rows.splits = np.where(rows.splits == DROPPED, DROPPED, self.splits)
            rows.notes += self.notes

    def find_parent(self, index: int) -> int | None:
        """Return the index of the smallest task whose training labels select the rows of task `index`."""
        selected = self.task_rows[index].splits == TRAIN
        parents = [
            (len(train), other_index)
            for other_index, other in enumerate(self.task_rows)
            if len(train := other.get_indices(TRAIN)) > selected.sum()
            and is_selected_by_class(selected[train], other.encode_classes(train))
        ]
        return min(parents)[1] if parents else None
