"""Decide which tasks of a track a table refers to: by its name, its columns, its task column or its ids."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray

from scorer.runs.priorities import TablePriority, get_table_priority
from scorer.runs.read_summary import ReadSummary, shorten_name
from scorer.tables import Table
from scorer.tables.column_roles import get_column_role
from scorer.tables.normalization import normalize_text
from scorer.tables.table import factorize, sample_evenly
from scorer.task.ids import IdIndex
from scorer.task.items import Items
from scorer.task.subtask_names import get_qualifiers, get_subtask_code, split_words


def can_name_predictions(column_name: str) -> bool:
    """The column `id` holds ids, even in a track that has the task `id` for Indonesian."""
    return get_column_role(column_name) not in ("id", "index")


class TrackIndex:
    """Lookup tables from names and ids to the tasks of a track. Threads may share it."""

    def __init__(self, tasks: Mapping[str, Items]) -> None:
        self.tasks = tasks
        self.names = {
            name: [name, items.label_column] if items.label_column else [name]
            for name, items in tasks.items()
        }
        # A bare number, as in run1.csv, counts runs and not tasks.
        self._words = {
            name: {word for key in keys for word in get_qualifiers(key) if len(word) > 1}
            for name, keys in self.names.items()
        }
        self._task_by_stem = {
            normalize_text(prefix + name): name
            for name in tasks
            for prefix in (("",) if name.isdecimal() else ("", "pred_", "predictions_"))
        }
        word_counts = Counter(chain.from_iterable(self._words.values()))
        self._patterns = [
            (
                name,
                set(split_words(name)) if words else None,
                {word for word in words if word_counts[word] == 1 and not word.isdecimal()},
                list(filter(None, map(get_subtask_code, self.names[name]))),
            )
            for name, words in self._words.items()
        ]

    def find_named_task(self, path: str) -> str | None:
        """Return the only task that the name of a member or sheet refers to."""
        stem = normalize_text(PurePosixPath(path).stem)
        if task := self._task_by_stem.get(stem):
            return task  # also if its name is too short or too generic to be found among other words
        path_words, code = set(split_words(path)), get_subtask_code(path)
        matches = [
            name
            for name, name_words, own_words, codes in self._patterns
            if (name_words and name_words <= path_words) or own_words & path_words or code in codes
        ]
        # `toxic_severe.csv` contains both task names `toxic` and `toxic_severe`.
        words = self._words
        longest = [name for name in matches if not any(words[name] < words[other] for other in matches)]
        return longest[0] if len(longest) == 1 else None

    def find_column_task(self, name: str | None) -> str | None:
        return self.find_named_task(name) if name and can_name_predictions(name) else None

    @cached_property
    def task_by_cell(self) -> dict[str, str]:
        """Each task by the normalized cells that name it. Empty if such a cell could be a prediction."""
        task_by_key = {normalize_text(key): name for name, keys in self.names.items() for key in keys}
        labels = {normalize_text(label) for items in self.tasks.values() for label in items.labels}
        return {} if labels & set(task_by_key) or all(map(str.isdecimal, task_by_key)) else task_by_key

    @cached_property
    def ids(self) -> IdIndex:
        """The distinct ids of all tasks."""
        id_lists = (items.ids for items in self.tasks.values() if items.has_ids)
        return IdIndex(list(dict.fromkeys(chain.from_iterable(id_lists))))

    @cached_property
    def id_masks(self) -> dict[str, NDArray[np.bool_]]:
        """Which of `ids` each task has. The last element is False, for the index -1 of an unknown id."""
        masks = {name: np.zeros(len(self.ids.ids) + 1, bool) for name in self.tasks}
        for name, items in self.tasks.items():
            if items.has_ids:
                masks[name][self.ids.find_indices(items.ids)] = True
        return masks

    @cached_property
    def is_shared_id(self) -> NDArray[np.bool_]:
        return np.sum(list(self.id_masks.values()), axis=0) > 1

    def share_items(self, first: str, second: str | None = None) -> bool:
        """Whether task `first` has an id of `second`, or else of any other task. Row order counts as ids."""
        others = self.is_shared_id if second is None else self.id_masks[second]
        return not self.tasks[first].has_ids or bool((self.id_masks[first] & others).any())


@dataclass(eq=False)
class TrackTable:
    """One table of an upload to the track of `index`."""

    table: Table
    index: TrackIndex
    _rows_by_tasks: dict[tuple[str, ...], NDArray[np.bool_]] = field(default_factory=dict)

    @cached_property
    def owner(self) -> str | None:
        """The task that the member or sheet is named for."""
        return self.index.find_named_task(self.table.name)

    @cached_property
    def row_tasks(self) -> NDArray[np.str_] | None:
        """Each row's task, if a column holds only names of tasks."""
        task_by_cell = self.index.task_by_cell
        for column in self.table.columns if task_by_cell else ():
            if all(normalize_text(cell) in task_by_cell for cell in sample_evenly(column)):
                cells, inverse = factorize(column)
                if all(tasks := [task_by_cell.get(normalize_text(cell)) for cell in cells]):
                    return np.array(tasks, str)[inverse]
        return None

    @cached_property
    def id_indices(self) -> NDArray[np.intp]:
        """Each row's index in `index.ids`, or -1, from the column that has the most ids."""

        def count_ids(column: Sequence[str]) -> int:
            return int((self.index.ids.find_indices(list(set(sample_evenly(column)))) >= 0).sum())

        return self.index.ids.find_indices(max(self.table.columns, key=count_ids, default=[]))

    def find_rows(self, task: str) -> NDArray[np.bool_]:
        """Return which rows have an id of `task`."""
        return self.index.id_masks[task][self.id_indices]

    def find_any_rows(self, tasks: Collection[str]) -> NDArray[np.bool_]:
        if (key := tuple(tasks)) not in self._rows_by_tasks:
            self._rows_by_tasks[key] = np.any([self.find_rows(task) for task in tasks], axis=0)
        return self._rows_by_tasks[key]

    def is_source_of(self, read: ReadSummary) -> bool:
        return read.table == shorten_name(self.table.name)

    def get_priority(self, task: str) -> TablePriority:
        return get_table_priority(self.table.name, self.index.tasks[task])
