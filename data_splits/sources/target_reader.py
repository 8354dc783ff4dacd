"""Convert a corpus's target columns to canonical cells, for targets other than one label in a cell."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from data_splits.options import MakeOptions
from data_splits.sources.label_rules import LabelRules, is_missing_value
from data_splits.sources.label_validation import MAX_LABELS, quote_labels
from scorer.errors import InputError, reject_if_problems
from scorer.messages import quote_value
from scorer.task_types.base import UNKNOWN, TargetColumns, TaskType
from scorer.task_types.metric import Targets
from scorer.task_types.registry import get_task_type
from scorer.task_types.single_label import normalize_label

_NULL_NAMES = ("-", "_", "none", "no label", "empty")


def find_drop_reasons(columns: TargetColumns, rules: LabelRules, type_class: type[TaskType]) -> list[str]:
    """Return why each row is dropped, or "". A row is dropped if none of its cells has a target."""
    reason_by_cell = {
        cell: reason[0]
        for cell in set().union(*columns.columns)
        if (reason := rules.get_drop_reason(cell)) and (cell.strip() or not type_class.has_empty_target)
    }
    return [
        reason_by_cell[row[0]] if all(map(reason_by_cell.get, row)) else ""
        for row in zip(*columns.columns, strict=True)
    ]


def select_rows(columns: TargetColumns, rows: Sequence[int]) -> TargetColumns:
    table, texts = replace(columns.table), columns.texts
    table.keep_rows(rows)
    return replace(columns, table=table, texts=texts and [texts[row] for row in rows])


def select_texts(
    type_class: type[TaskType], columns: TargetColumns, source: TargetColumns | None = None
) -> list[str]:
    """Return the texts that the targets refer to, which for token tags are the tokens.

    A file without targets gets the same choice as `source`, so that its gold fits when it arrives.
    """
    table, texts = columns.table, [text or "" for text in columns.texts or ()]
    if source and all(map(is_missing_value, set().union(*columns.columns))):
        stand_ins = list(islice(cycle(source.columns[0]), len(table)))
        table = replace(
            table, header=table.header and [*table.header, ""], columns=[*table.columns, stand_ins]
        )
        columns = replace(columns, table=table, indices=[len(table.columns) - 1])
    return list(type_class.select_texts(columns) or texts)


class TargetReader:
    """`source_type` reads the corpus's class names, and `task_type` has them after `label_map`."""

    def __init__(self, source: TargetColumns, source_rows: Sequence[int], options: MakeOptions) -> None:
        """Infer the classes from the `source_rows` of `source`, which have a target and are not hidden."""
        self._source, self._source_rows, self._options = source, source_rows, options
        self.source_type = self._infer_type(source_rows)
        self._dropped = set(map(self.source_type.get_label_index, options.drop_labels)) - {UNKNOWN}
        self.task_type = self._map_labels()

    def read_cells(self, columns: TargetColumns, rows: Sequence[int]) -> list[str]:
        """Return the canonical cell of each of `rows`."""
        if not rows:
            return []
        columns = replace(select_rows(columns, rows), has_inferred_labels=not self._options.labels)
        targets, problems = self.source_type.parse(columns)
        reject_if_problems(f"Some rows have no valid {self.source_type.name} target.", problems)
        if self.task_type is self.source_type:
            return self.source_type.format(targets)
        cells = self._drop_classes(targets, columns) if self._dropped else self.source_type.format(targets)
        texts = None if columns.texts is None else [text or "" for text in columns.texts]
        return self.task_type.format(self.task_type.parse_cells(cells, texts))

    def check_class_order(self) -> list[str]:
        """Return a note if the classes were only sorted, and reject a metric that depends on that order."""
        task_type, options = self.task_type, self._options
        if options.labels or task_type.has_class_order:
            return []
        order = ", ".join(map(quote_value, task_type.labels[:20]))
        task_type.get_metric(options.metric)
        return [
            f"Sorted the classes by name: {order}. A run that lists one value for each class must follow "
            "that order. To change it, give --labels."
        ]

    def list_hidden_labels(self, visible_rows: Collection[int]) -> list[str]:
        """Return the classes that cannot be inferred from the `visible_rows` of the source file."""
        rows = [row for row in self._source_rows if row in visible_rows]
        if not self.source_type.labels or len(rows) == len(self._source_rows):
            return []
        visible = self._infer_type(rows)
        return [label for label in self.source_type.labels if visible.get_label_index(label) == UNKNOWN]

    def describe_null_classes(self) -> list[str]:
        """Return a note for each class whose name could mean the empty set."""
        if self._options.labels or not self.task_type.has_empty_target:
            return []
        return [
            f"{label!r} is kept as a class. If it means that the item has no label, empty those cells."
            for label in self.task_type.labels
            if normalize_label(label) in _NULL_NAMES
        ]

    def _drop_classes(self, targets: Targets, columns: TargetColumns) -> list[str]:
        """Return cells without the dropped classes' votes or probabilities, renormalized."""
        labels, probabilities = self.source_type.labels, self.source_type.get_probabilities(targets)
        assert probabilities is not None
        kept = [index for index in range(len(labels)) if index not in self._dropped]
        totals = probabilities[:, kept].sum(axis=1, keepdims=True)
        rows, fix = np.flatnonzero(totals == 0).tolist(), "Remove these rows from the file."
        problems = columns.table.report_rows("empty_labels", rows, "only classes of --drop-label", fix)
        reject_if_problems("Some rows would have no target.", problems)
        names, values = [labels[index] for index in kept], (probabilities[:, kept] / totals).tolist()
        return [json.dumps(dict(zip(names, row, strict=True))) for row in values]

    def _infer_type(self, rows: Sequence[int]) -> TaskType:
        options = self._options
        type_class = get_task_type(options.task_type)
        changes_classes = options.label_map or (options.drop_labels and type_class.has_numeric_targets)
        declared = None if changes_classes else options.labels or None
        task_type = type_class.infer(select_rows(self._source, rows), declared)
        if len(task_type.labels) > MAX_LABELS:
            raise InputError(
                f"The targets have {len(task_type.labels):,} classes ({quote_labels(task_type.labels)}), but "
                f"a task has at most {MAX_LABELS:,}. Check --label and --task-type."
            )
        return task_type

    def _map_labels(self) -> TaskType:
        source_type, options = self.source_type, self._options
        if self._dropped and not source_type.has_numeric_targets:
            raise InputError(
                f"--drop-label drops whole rows, but {source_type.labels[min(self._dropped)]!r} is one class "
                "of the targets. Leave out its column, or merge it into another class with --map."
            )
        if not (options.label_map or self._dropped or (options.labels and options.drop_labels)):
            return source_type
        for label in options.label_map:
            if source_type.get_label_index(label) == UNKNOWN:
                known = quote_labels(source_type.labels) or "none"
                raise InputError(f"The targets have no class {label!r} to map. Their classes are: {known}.")
        rules = LabelRules(options.label_map, (), ())
        kept = [label for index, label in enumerate(source_type.labels) if index not in self._dropped]
        mapped = {label: rules.map_label(label) for label in kept}
        labels = tuple(options.labels or dict.fromkeys(mapped.values()))
        if unknown := set(mapped.values()) - set(labels):
            raise InputError(
                f"The targets have classes that --labels does not name: {quote_labels(unknown)}."
            )
        aliases = {old: new for old, new in mapped.items() if normalize_label(old) != normalize_label(new)}
        if reused := set(map(normalize_label, aliases)) & set(map(normalize_label, labels)):
            raise InputError(f"--map uses {quote_labels(reused)} as an old and a new name. Use other names.")
        return replace(source_type, labels=labels, aliases=aliases)
