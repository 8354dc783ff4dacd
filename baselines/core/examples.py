"""Labelled items for training: texts, input columns and targets of any task type."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from data_splits.splitting.strata import get_rarest_strata
from scorer.errors import InputError
from scorer.task import Split, Task
from scorer.task_types.base import TaskType
from scorer.task_types.metric import Targets


@dataclass(frozen=True)
class Examples:
    """`inputs` has the cells of each input column by name. Without `task_type`, targets are label indices."""

    texts: list[str]
    targets: Targets
    inputs: Mapping[str, list[str]] = field(default_factory=dict)
    task_type: TaskType | None = None

    @classmethod
    def from_split(cls, split: Split, input_names: Sequence[str] = ()) -> Examples:
        assert split.task_type is not None and split.labels is not None
        inputs = {name: split.columns[name] for name in input_names}
        return cls(
            split.texts, split.task_type.parse_cells(split.labels, split.texts), inputs, split.task_type
        )

    @property
    def columns(self) -> list[list[str]]:
        """The arguments of `Model.decision_scores`."""
        return [self.texts, *self.inputs.values()]

    @property
    def label_indices(self) -> NDArray:
        """The classes of a single-label task. Where a gold accepts several, the first one."""
        return self.targets if self.targets.ndim == 1 else self.targets[:, 0]

    def __len__(self) -> int:
        return len(self.texts)

    def __add__(self, other: Examples) -> Examples:
        texts, task_type = self.texts + other.texts, self.task_type
        if task_type:  # only the task type knows the structure of its targets
            targets = task_type.parse_cells(
                task_type.format(self.targets) + task_type.format(other.targets), texts
            )
        else:
            targets = np.concatenate([self.targets, other.targets])
        inputs = {name: cells + other.inputs[name] for name, cells in self.inputs.items()}
        return Examples(texts, targets, inputs, task_type)

    def take(self, rows: Sequence[int] | NDArray) -> Examples:
        rows = np.asarray(rows, dtype=np.intp)
        texts, *columns = ([cells[row] for row in rows.tolist()] for cells in self.columns)
        return replace(
            self, texts=texts, targets=self.targets[rows], inputs=dict(zip(self.inputs, columns, strict=True))
        )

    def get_strata(self) -> NDArray:
        """Return each item's stratum, such as its class. An item in several gets the rarest."""
        if not self.task_type or self.task_type.has_label_targets:
            return self.label_indices
        return get_rarest_strata(self.task_type.get_strata(self.targets)[1])

    def has_varied_targets(self) -> bool:
        if not self.task_type or self.task_type.has_label_targets:
            return len(np.unique(self.label_indices)) > 1
        return len(np.unique(self.task_type.hash_targets(self.targets))) > 1


def load_training_examples(
    task: Task, excluded_split: str | None = None, input_names: Sequence[str] = (), is_required: bool = True
) -> tuple[Examples, Examples | None]:
    """Return train, and dev if its labels are public. No other split is ever used for training."""
    task_type = task.info.bound_type
    examples = {
        "train": Examples([], task_type.make_sample_targets(0), {name: [] for name in input_names}, task_type)
    }
    for name in ("train", "dev"):
        if name in task.split_names and name != excluded_split and (split := task.split(name)).labels:
            examples[name] = Examples.from_split(split, input_names)
    if is_required:
        if not examples["train"]:
            raise InputError(f"{task.info.name} has no labelled posts in train.csv, which training requires.")
        require_varied_targets(examples["train"], f"The train split of {task.info.name}")
    return examples["train"], examples.get("dev")


def collect_evaluation_texts(task: Task) -> list[str]:
    return [text for name in task.split_names if name != "train" for text in task.split(name).texts]


def find_first_rows_per_class(label_indices: NDArray, count: int) -> NDArray:
    return np.concatenate([np.flatnonzero(label_indices == i)[:count] for i in np.unique(label_indices)])


def require_varied_targets(examples: Examples, subject: str) -> None:
    if examples.task_type and not examples.has_varied_targets():
        (cell,) = examples.task_type.format(examples.take([0]).targets)
        raise InputError(
            f"{subject} has only posts labelled {cell}. Training needs two different targets or more."
        )
