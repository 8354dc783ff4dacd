"""The rows of one split, as plain lists."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

lazy import pandas as pd

from scorer.errors import InputError
from scorer.task_types.base import TaskType


@dataclass(frozen=True)
class Split:
    """`labels` has each item's target as one cell, which `task_type` parses.

    A part is "public", "private" or "unscored" (never counted). `columns` has the task's input, slice and
    attachment columns by name.
    """

    ids: list[str]
    texts: list[str]
    labels: list[str] | None = None
    parts: list[str] | None = None
    columns: Mapping[str, list[str]] = field(default_factory=dict)
    task_type: TaskType | None = field(default=None, compare=False, repr=False)

    def __len__(self) -> int:
        return len(self.ids)

    def to_dict(self) -> dict[str, list[Any]]:
        """Return the columns by name. `label` holds Python values: strings, numbers, lists or dicts."""
        data: dict[str, list[Any]] = {"id": self.ids, "text": self.texts, **self.columns}
        if self.labels is not None:
            data["label"] = self.labels
            if self.task_type:
                data["label"] = self.task_type.to_python(self.task_type.parse_cells(self.labels, self.texts))
        if self.parts is not None:
            data["part"] = self.parts
        return {name: list(values) for name, values in data.items()}

    def to_pandas(self) -> Any:
        """Return `to_dict` as a data frame. Ids stay text."""
        try:
            return pd.DataFrame(self.to_dict())
        except ImportError as error:
            raise InputError("`to_pandas` needs pandas: run `pip install pandas`.") from error
