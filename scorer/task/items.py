"""The items that a run must label. They hold no gold label, so messages built from them leak none."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scorer.tables.table import factorize
from scorer.task.ids import IdIndex
from scorer.task_types.base import TaskType
from scorer.task_types.single_label import SingleLabel


@dataclass(frozen=True)
class GoldLayout:
    """The column layout of a gold file, which guides the choice of a run's columns.

    `label_column_index` applies to a run with `column_count` columns. `id_name` is None if the gold has no
    ids. `is_column_explicit` is whether the user chose the label column. `has_index_ids` is whether the ids
    are the index of a pandas Series; only a run without any ids is then matched by order.
    """

    id_name: str | None
    column_count: int = 0
    label_column_index: int | None = None
    is_column_explicit: bool = False
    has_index_ids: bool = False


@dataclass(frozen=True, eq=False)
class Items:
    """The ids, texts and allowed labels of one split.

    Reuse one instance for many runs: its lookup tables are built once, and threads may share it.
    `load_other_splits` returns the ids of the task's other splits, to detect a run for the wrong split.
    `label_column` and `sibling_columns` are the column names of this task and of its sibling subtasks.
    `prediction_column` is the run column that the user chose. Without `declared_type`, the task is
    single-label with `labels` and `aliases`.
    """

    labels: tuple[str, ...]
    ids: Sequence[str]
    texts: Sequence[str] | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)
    by_order: bool = False
    layout: GoldLayout | None = None
    load_other_splits: Callable[[], Mapping[str, IdIndex]] = dict
    label_column: str = ""
    sibling_columns: tuple[str, ...] = ()
    prediction_column: str | None = None
    declared_type: TaskType | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def has_ids(self) -> bool:
        return self.layout is None or self.layout.id_name is not None

    @cached_property
    def index(self) -> IdIndex:
        return IdIndex(self.ids)

    @cached_property
    def task_type(self) -> TaskType:
        return self.declared_type or SingleLabel(self.labels, self.aliases)

    def get_label_index(self, value: str) -> int:
        return self.task_type.get_label_index(value)

    def encode(self, values: Sequence[str]) -> NDArray[np.intp]:
        distinct, inverse = factorize(values)
        return np.array([self.get_label_index(value) for value in distinct], dtype=np.intp)[inverse]
