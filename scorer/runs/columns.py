"""Select a run's id and prediction columns by name, and by content only if the names are inconclusive."""

import re

from scorer.errors import InputError
from scorer.runs.priorities import ColumnPriority, get_column_priority
from scorer.tables import Table
from scorer.tables.column_roles import get_column_role, get_column_roles, narrow_columns
from scorer.tables.normalization import normalize_text
from scorer.tables.table import is_free_text, sample_evenly
from scorer.task.ids import are_row_numbers, is_counter, is_rounded
from scorer.task.items import Items
from scorer.task.subtask_names import get_qualifiers, get_subtask_code, is_other_subtask
from scorer.task_types.single_label import is_score

_MAX_ID_LENGTH = 300
_FLAG_NAME = re.compile(r"(is|has)[_ A-Z]")
_UNMAPPED_LABEL = re.compile(r"LABEL_\d+")  # transformers' default class names
_NUMBER = re.compile(r"[-+]?[\d.,]+|true|false")


class RunColumns:
    """`id_indices` and `prediction_indices` list the selected column first, then any that must agree with it.

    A column is selected whether or not its values are valid, so an invalid one is never replaced.
    `class_indices` lists the columns of a prediction that has one for each class; its first stands for it.
    """

    def __init__(self, table: Table, items: Items, column: str | int | None = None) -> None:
        self.table, self.items = table, items
        self.indices = range(len(table.columns))
        self.names = table.header or [""] * len(table.columns)
        self.samples = [sample_evenly(values, 40) for values in table.columns]
        self.id_fractions = self._compute_id_fractions()
        if len(self.names) == 2 and self._are_names_swapped():
            self.names = self.names[::-1]
        self.roles = get_column_roles(table.header and self.names, len(self.names))
        for index in filter(self._is_gold_id, self.indices):
            self.roles[index] = "id"
        self.priorities = [get_column_priority(name, items) for name in self.names]
        self.id_indices = self._select_ids()
        self.id_index = next(iter(self.id_indices), None)
        self.class_indices = self._select_class_columns() if column is None else []
        if column is not None:
            self.prediction_indices = [table.get_column_index(column)]
        elif self.class_indices:
            self.prediction_indices = self._select_beside_class_columns()
        else:
            self.prediction_indices = self._select_predictions()
        self.prediction_index = next(iter(self.prediction_indices), None)

    def get_target_indices(self, index: int) -> list[int]:
        """Return all the columns of the prediction that starts with column `index`."""
        return self.class_indices if self.class_indices[:1] == [index] else [index]

    def has_target(self, cells: list[str]) -> bool:
        """Return whether a row's prediction cell has the form of a target."""
        cell = "" if self.prediction_index is None else cells[self.prediction_index]
        if self.class_indices[:1] == [self.prediction_index]:
            return bool(_NUMBER.match(normalize_text(cell[:50])))
        return self.items.task_type.is_target(cell)

    def _select_class_columns(self) -> list[int]:
        candidates = [i for i in self.indices if i != self.id_index and not self.is_row_index(i)]
        try:
            return self.items.task_type.select_run_columns(self.table, candidates) or []
        except InputError:
            # A column called `prediction` is the prediction, even beside a column with a class's name.
            if any(self._is_named_prediction(index) for index in candidates):
                return []
            raise

    def _is_named_prediction(self, index: int) -> bool:
        """Return whether a column is named as the whole prediction, and not as that of one class."""
        class_words = {word for label in self.items.labels for word in get_qualifiers(label)}
        has_class_name = bool(get_qualifiers(self.names[index]) & class_words)
        return self.priorities[index] >= ColumnPriority.OUTPUT and not has_class_name

    def _select_beside_class_columns(self) -> list[int]:
        """Columns named only for the classes may be a copy of the gold, beside the real prediction."""
        first = self.class_indices[0]
        others = [i for i in self.indices if i != self.id_index and i not in self.class_indices]
        is_bare = all(self.items.get_label_index(self.names[i]) >= 0 for i in self.class_indices)
        if is_bare and (named := list(filter(self._is_named_prediction, others))):
            return [*named, first]
        alternatives = [
            i
            for i in others
            if self._is_named_prediction(i) or (is_bare and self.priorities[i] >= ColumnPriority.LABEL)
        ]
        return [first, *filter(self._has_labels, alternatives)]

    def is_row_index(self, index: int) -> bool:
        """Return whether a column only numbers the rows. It can match small integer ids by coincidence."""
        if self.roles[index] == "index":
            return are_row_numbers(self.table.columns[index])
        return self.roles[index] != "id" and "id" in self.roles and is_counter(self.table.columns[index])

    def _compute_id_fractions(self) -> list[float]:
        """Return, for each column, the fraction of its sampled values that are distinct item ids."""
        if not self.items.has_ids:
            return [0] * len(self.samples)
        values = list(set().union(*self.samples))
        item_indices = self.items.index.find_indices([value[:_MAX_ID_LENGTH] for value in values])
        index_by_value = dict(zip(values, item_indices.tolist(), strict=True))
        return [len(set(map(index_by_value.get, sample)) - {-1}) / len(sample) for sample in self.samples]

    def _are_names_swapped(self) -> bool:
        """Return whether the header is `label,id` above ids and labels, which is still unambiguous."""
        (low, name), (high, _) = sorted(zip(self.id_fractions, self.names, strict=True))
        return get_column_role(name) == "id" and low < 0.5 and high == 1

    def _is_gold_id(self, index: int) -> bool:
        """An unnamed pandas index is the ids only for a gold whose ids are the same index."""
        layout, name = self.items.layout, self.names[index]
        if not self.table.header or layout is None or layout.id_name is None:
            return False
        return normalize_text(name) == normalize_text(layout.id_name) and (
            bool(name) or self.id_fractions[index] == 1
        )

    def _select_ids(self) -> list[int]:
        items, fractions = self.items, self.id_fractions
        eligible = [
            i for i in self.indices if self.priorities[i] < ColumnPriority.LABEL and not self.is_row_index(i)
        ]
        named = [i for i in eligible if self.roles[i] == "id"]
        others = [i for i in eligible if i not in named and len(self.indices) > 1]
        others = [i for i in others if not named or self.priorities[i] is not ColumnPriority.AUXILIARY]
        matching = [i for i in named if fractions[i]] + [i for i in others if fractions[i] >= 0.5]
        if not matching:
            # Select the column to report, unless rows can be matched by order.
            if items.by_order and not (named and items.layout and items.layout.has_index_ids):
                return []
            return (named or list(filter(self._resembles_ids, others)))[:1]
        # Numeric labels and row numbers can match small ids in part.
        matching = narrow_columns(matching, lambda i: i in named or self._is_distinct(i))
        matching = narrow_columns(matching, lambda i: i in named or self._is_numbered_like_ids(i))
        matching.sort(key=lambda index: (fractions[index] < 0.5, index not in named, -fractions[index]))
        best, is_named = fractions[matching[0]], matching[0] in named
        return [i for i in matching if fractions[i] == best or (not is_named and fractions[i] >= 0.5)]

    def _is_distinct(self, index: int) -> bool:
        return len(set(self.table.columns[index])) > 0.9 * len(self.table)

    def _is_numbered_like_ids(self, index: int) -> bool:
        values, ids = self.table.columns[index], self.items.index
        return not are_row_numbers(values) or (ids.are_row_numbers and ("0" not in values or "0" in ids.ids))

    def _resembles_ids(self, index: int) -> bool:
        values = self.samples[index]
        if self.roles[index] not in (None, "index") or is_free_text(values) or self._has_labels(index):
            return False
        return any(map(is_rounded, values)) or (
            len(set(values)) > len(values) / 2 and not self._has_scores(index)
        )

    def _select_predictions(self) -> list[int]:
        items, layout = self.items, self.items.layout
        priorities = {index: self._get_priority(index) for index in self.indices if index != self.id_index}
        priority = max(priorities.values(), default=ColumnPriority.AUXILIARY)
        position = layout.label_column_index if layout and layout.column_count == len(self.indices) else None
        if position in priorities and priority < ColumnPriority.LABEL:
            return [position]
        selected = [index for index in priorities if priorities[index] is priority]
        other_subtasks = {index for index in priorities if is_other_subtask(self.names[index], items)}
        if priority is ColumnPriority.AUXILIARY:
            # Report invalid scores, but never score a `confidence` column as a numeric prediction.
            reports_scores = not items.task_type.has_numeric_targets
            return [i for i in selected if i in other_subtasks or (reports_scores and self._has_scores(i))][
                :1
            ]
        if len(priorities) == 1:
            return selected
        valid = [
            i
            for i in priorities
            if priorities[i] > ColumnPriority.AUXILIARY and i not in other_subtasks and self._has_labels(i)
        ]
        if priority < ColumnPriority.LABEL:
            selected = [i for i in valid if i in selected] or [min(selected, key=self._rank_for_report)]
        else:
            selected = narrow_columns(selected, lambda i: i not in other_subtasks)
            if (first_valid := next((index for index in valid if index in selected), None)) is not None:
                selected = [index for index in selected if not self._is_encoding_of(index, first_valid)]
            # `pred` outranks `pred_HOF`, which may be the probability of one class.
            own_words = get_qualifiers(items.label_column)
            selected = narrow_columns(selected, lambda i: get_qualifiers(self.names[i]) <= own_words)
        alternatives = [
            i for i in valid if i not in selected and self._is_alternative_prediction(i, priority)
        ]
        if priority <= ColumnPriority.TASK_COLUMN:
            others = [i for i in priorities if i not in (*selected, *valid, *other_subtasks)]
            alternatives += [
                i for i in others if self._has_class_numbers(i) and not self._is_one_to_one(i, selected[0])
            ]
        return selected + alternatives

    def _has_class_numbers(self, index: int) -> bool:
        """Return whether a column is a model's output that was never mapped to the task's labels."""
        if self.priorities[index] >= ColumnPriority.LABEL and self._is_numeric(index):
            return not self._has_scores(index) and 1 < len(set(self.samples[index])) <= len(self.items.labels)
        return all(map(_UNMAPPED_LABEL.fullmatch, self.samples[index]))

    def _is_argmax_column(self, index: int) -> bool:
        """Return whether a `label` column has class names, beside a column of varying distributions."""
        task_type = self.items.task_type
        if not (task_type.has_numeric_targets and task_type.has_class_columns):
            return False
        if any(task_type.get_label_index(cell) < 0 for cell in self.samples[index]):
            return False
        others = [i for i in self.indices if i != index and self.priorities[i] is ColumnPriority.LABEL]
        return any(len(set(self.samples[i])) > 1 and self._has_labels(i) for i in others)

    def _get_priority(self, index: int) -> ColumnPriority:
        priority = self.priorities[index]
        if priority is ColumnPriority.LABEL and self._is_argmax_column(index):
            return ColumnPriority.AUXILIARY
        is_other = self.roles[index] in ("id", "text", "other") or self.is_row_index(index)
        if not self.items.task_type.has_label_targets and len(self.table) > 2:
            # A data frame's index is a valid number, but never a prediction.
            if self.roles[index] == "index" and (self.names[index] or index == 0) and len(self.indices) > 2:
                return ColumnPriority.AUXILIARY
            is_other |= is_counter(self.table.columns[index])
        if priority is not ColumnPriority.AUXILIARY and not (priority is ColumnPriority.UNNAMED and is_other):
            return priority
        # A number can be a fold or a confidence, but a column of label names is not.
        if self._is_numeric(index) or is_other_subtask(self.names[index], self.items):
            return ColumnPriority.AUXILIARY
        return ColumnPriority.UNNAMED if self._has_labels(index) else ColumnPriority.AUXILIARY

    def _rank_for_report(self, index: int) -> tuple[bool, bool]:
        return is_free_text(self.samples[index]), self._has_scores(index)

    def _is_alternative_prediction(self, index: int, selected_priority: ColumnPriority) -> bool:
        """Return whether a column of valid labels could be the prediction despite its lower priority."""
        name, priority, layout = self.names[index], self.priorities[index], self.items.layout
        if priority >= ColumnPriority.LABEL or priority is ColumnPriority.REFERENCE:
            return normalize_text(name) not in map(normalize_text, self.items.sibling_columns)
        if self._is_numeric(index) and (_FLAG_NAME.match(name) or len(set(self.table.columns[index])) == 1):
            return False
        # A `label` column, or the gold's own, may be a copy that has a model's column beside it.
        is_gold_column = (
            selected_priority is ColumnPriority.TASK_COLUMN and layout and not layout.is_column_explicit
        )
        return selected_priority <= ColumnPriority.LABEL or bool(is_gold_column)

    def _has_labels(self, index: int) -> bool:
        """Return whether a column has this task's labels, allowing for some invalid cells."""
        values = list(filter(None, self.samples[index])) or sample_evenly(
            list(filter(None, self.table.columns[index]))
        )
        known = [normalize_text(value) for value in values if self.items.task_type.is_target(value)]
        if len(known) == len(values):
            return bool(values)
        is_mostly_valid = 2 * len(known) >= len(values)
        if self._is_numeric(index):
            has_invalid_scores = self._has_scores(index) and not self.items.task_type.has_numeric_targets
            return is_mostly_valid and not has_invalid_scores and not are_row_numbers(values)
        # Subtasks often share one label, such as NONE.
        return len(set(known)) > 1 or (is_mostly_valid and not get_subtask_code(self.names[index]))

    def _is_encoding_of(self, index: int, label_index: int) -> bool:
        """Return whether column `index` has the class number of each label in column `label_index`."""
        if not self._is_numeric(index) or self._has_scores(index) or self._has_labels(index):
            return False
        return self._is_one_to_one(index, label_index)

    def _is_one_to_one(self, index: int, label_index: int) -> bool:
        pairs = set(zip(self.table.columns[index], self.table.columns[label_index], strict=True))
        return len(pairs) == len(dict(pairs)) == len({label for _, label in pairs}) > 1

    def _is_numeric(self, index: int) -> bool:
        return all(
            _NUMBER.fullmatch(normalize_text(value[:50])) for value in set(self.samples[index]) if value
        )

    def _has_scores(self, index: int) -> bool:
        return sum(map(is_score, self.samples[index])) > len(self.samples[index]) / 10
