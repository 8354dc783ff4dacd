"""Read the label cells of a file added to an existing task, under the task's label rules."""

from collections.abc import Sequence
from dataclasses import replace

from data_splits.sources import provenance
from data_splits.sources.label_rules import LabelRules
from scorer.errors import InputError, Problem, reject_if_problems
from scorer.messages import format_count, format_list, quote_value
from scorer.task import Task
from scorer.task.items import Items
from scorer.task_types.base import UNKNOWN, TargetColumns
from scorer.task_types.single_label import normalize_label


class LabelReader:
    """Accepts the task's labels and aliases, and the source's spellings of them."""

    def __init__(self, task: Task) -> None:
        options = provenance.read_options(task)
        self._label_map: dict[str, str] = options.get("label_map", {})
        self._items = Items(task.info.labels, (), aliases=task.info.aliases)
        declared = [*task.info.labels, *task.info.aliases]
        self.rules = LabelRules(self._label_map, options.get("drop_labels", ()), declared)
        self.spellings = [*declared, *self._label_map]
        self._task_type = task.info.bound_type

    def read_targets(self, columns: TargetColumns, *, from_source: bool) -> list[str]:
        """Return each row's canonical cell. `from_source` is whether the file is like the task's source."""
        task_type, table = self._task_type, columns.table
        if task_type.has_label_targets:
            locations = list(map(table.format_row_location, range(len(table))))
            return self.read_labels(columns.columns[0], locations, from_source=from_source)
        renamed = {
            old: task_type.labels[task_type.get_label_index(new)]
            for old, new in self._label_map.items()
            if task_type.get_label_index(old) == UNKNOWN
        }
        reading_type = task_type
        if is_renamed := bool(renamed) and (from_source or len(columns.indices) > 1):
            # Classes may have been merged, so read the file's own classes first.
            reading_type = task_type.infer(columns)
        elif from_source:  # a source may use a form that only corpora have, such as annotators' votes
            reading_type = replace(task_type.infer(columns, task_type.labels), aliases=task_type.aliases)
        targets, problems = reading_type.parse(columns)
        reject_if_problems("The targets do not fit the task.", problems)
        cells = reading_type.format(targets)
        if not is_renamed:
            return cells
        task_type = replace(task_type, aliases={**task_type.aliases, **renamed})
        return task_type.format(task_type.parse_cells(cells, [text or "" for text in columns.texts or ()]))

    def read_labels(self, cells: Sequence[str], locations: Sequence[str], *, from_source: bool) -> list[str]:
        """Return each cell's label, or raise with the `locations` of the cells that have none.

        A mapping such as 1=0, 2=1 makes `1` ambiguous. The other cells decide, or else `from_source`.
        """
        distinct = set(cells)
        keys = {normalize_label(cell) for cell in distinct}
        mapped = set(map(normalize_label, self._label_map))
        if any(self._items.get_label_index(key) < 0 for key in keys & mapped):
            from_source = True
        elif keys & (set(map(normalize_label, self._label_map.values())) - mapped):
            from_source = False
        code_by_cell, get_code = {}, self._items.get_label_index
        for cell in distinct:
            code = -1 if from_source else get_code(cell)
            code_by_cell[cell] = code if code >= 0 else get_code(self.rules.map_label(cell))
        invalid_cells = [
            f"{location}: {quote_value(cell)}"
            for location, cell in zip(locations, cells, strict=True)
            if code_by_cell[cell] < 0
        ]
        if invalid_cells:
            message = f"{format_count(len(invalid_cells), 'row')} with an empty or unknown label"
            fix = f"Use {format_list(map(quote_value, self._items.labels), 20)}."
            problem = Problem("unknown_label", message, tuple(invalid_cells[:5]), fix)
            raise InputError("The labels do not fit the task.", [problem])
        return [self._items.labels[code_by_cell[cell]] for cell in cells]
