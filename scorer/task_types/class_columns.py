"""Match a table's columns to classes, for task types that allow one column for each class."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from scorer.errors import InputError, Problem
from scorer.messages import format_count, format_list, quote_value
from scorer.tables import Table
from scorer.tables.column_roles import get_column_role
from scorer.tables.normalization import normalize_text
from scorer.task_types.base import UNKNOWN, TargetColumns, TaskType
from scorer.task_types.label_inference import MAX_LABELS
from scorer.task_types.number_cells import parse_number
from scorer.task_types.single_label import check_labels

UNKNOWN_ORDER = (
    "unknown_class_order",
    "values without class names, and the gold does not define one order of its classes",
    "Name the classes in the run, or give their order with --labels.",
)
_MAX_NAME_LENGTH = 200
_MAX_AFFIX_WORDS = 3
_SEPARATOR = re.compile(r"[_. :/()\[\]=]|(?<=\w)-|(?<=[a-z])(?=[A-Z\d])")
_PREDICTION_WORD = re.compile(r"pred|output|hyp|hat\b")
_REFERENCE_WORD = re.compile(r"gold|true|truth|actual|reference|expected")
_NEGATION = re.compile(r"(?<![a-z])(no[nt]?|neg|anti|without|nicht|kein)(?![a-z])")

type ColumnTest = Callable[[Sequence[str]], bool]


def list_target_candidates(table: Table, candidates: Sequence[int]) -> list[int]:
    """Return the `candidates` that are not named as ids or as a row index."""
    header = table.header
    return [i for i in candidates if not header or get_column_role(header[i]) not in ("id", "index")]


def get_column_names(source: TargetColumns) -> list[str]:
    """Return an empty list if the table has no header."""
    header = source.table.header
    return [header[index] for index in source.indices] if header else []


def infer_column_labels(gold: TargetColumns, labels: Sequence[str] | None) -> tuple[str, ...]:
    """Return the classes of a gold with a column for each. `labels` may reorder the columns or name them."""
    names = get_column_names(gold) or list(map(str, range(len(gold.indices))))
    if labels is not None and len(labels) != len(names):
        raise InputError(
            f"--labels has {format_count(len(labels), 'class', 'classes')}, but the gold has {len(names)} "
            f"class columns: {format_list(map(quote_value, names))}. Select the columns with --column."
        )
    parent = re.match(r"[^\W\d]\w*\.", names[0])
    if parent and all(name.startswith(parent[0]) for name in names):
        names = [name.removeprefix(parent[0]) for name in names]  # the keys of a nested object
    return validate_labels(names if labels is None else labels)


def validate_labels(labels: Sequence[str]) -> tuple[str, ...]:
    if len(labels) > MAX_LABELS:
        raise InputError(f"There are {len(labels):,} classes; the limit is {MAX_LABELS:,}.")
    check_labels(labels, {})
    return tuple(labels)


def sort_class_columns(task_type: TaskType, source: TargetColumns) -> list[int]:
    """Return `source.indices` in class order. `select_class_columns` has already sorted those of a run."""
    indices, names = list(source.indices), get_column_names(source)
    if not source.is_gold or not names:
        return indices
    groups = _group_columns(task_type, dict(zip(indices, names, strict=True)))
    for columns in groups.values():
        if len(columns) == len(task_type.labels):
            return [columns[label_index][0] for label_index in sorted(columns)]
    if ("", "") in groups and names != list(map(str, range(len(names)))):
        raise InputError(
            f"The class columns are {format_list(map(quote_value, names))}, but the classes are "
            f"{format_list(map(quote_value, task_type.labels))}. Check --labels and the columns' names."
        )
    return indices


def select_class_columns(
    task_type: TaskType, table: Table, candidates: Sequence[int], has_values: ColumnTest, auxiliary: str
) -> list[int] | None:
    """Return a run's column for each class, in class order, or None if it has no such columns.

    A name may have an affix that all classes share, as in `pred_anger`. `has_values` tests whether a
    column's cells suit a class column, and the pattern `auxiliary` matches the affixes of by-products.
    """
    labels, header = task_type.labels, table.header
    names = {index: header[index] for index in candidates} if header else {}
    groups = _group_columns(task_type, names)
    numbered = [index for index in candidates if not header or header[index].isdecimal()]
    numbered = [index for index in numbered if has_values(table.columns[index])]
    if len(numbered) == len(labels) and all(len(columns) < len(labels) for columns in groups.values()):
        if not header:
            return numbered
        index_by_name = {header[index]: index for index in numbered}
        if index_by_name.keys() == set(map(str, range(len(labels)))):
            return [index_by_name[str(position)] for position in range(len(labels))]
    priorities = {}
    for affixes, columns in groups.items():
        is_complete, affix = len(columns) == len(labels), " ".join(affixes).strip()
        priority = _get_affix_priority(affix, auxiliary)
        is_relevant = not affix or priority == 2 or 2 * len(columns) > len(labels)
        if is_complete or (is_relevant and any(has_values(table.columns[i[0]]) for i in columns.values())):
            # Predictions for some of the classes outrank a complete copy of the gold.
            priorities[affixes] = (priority, len(columns))
    best = max(priorities.values(), default=(-1, 0))
    if best[0] < 0:
        unknown = [
            i for i, name in names.items() if not get_column_role(name) and has_values(table.columns[i])
        ]
        if len(unknown) == len(labels) and labels == tuple(map(str, range(len(labels)))):
            run_names = format_list(quote_value(names[index]) for index in unknown)
            message = f"The gold's classes are numbered, but the run's are {run_names}."
            fix = "Name the run's columns 0, 1 and so on, or name the gold's classes in order with --labels."
            raise InputError(message, [Problem("missing_classes", message, fix=fix)])
        return None
    selected = [groups[affixes] for affixes, priority in priorities.items() if priority == best]
    _reject_invalid_groups(table, labels, selected)
    return [selected[0][label_index][0] for label_index in range(len(labels))]


def has_named_columns(task_type: TaskType, source: TargetColumns) -> bool:
    """Return whether the columns' names, and not only their positions, identify the classes."""
    groups = _group_columns(task_type, dict(enumerate(get_column_names(source))))
    return any(len(columns) == len(task_type.labels) for columns in groups.values())


def report_unknown_order(table: Table) -> list[Problem]:
    kind, description, fix = UNKNOWN_ORDER
    return table.report_rows(kind, range(len(table)), description, fix)


def _get_affix_priority(affix: str, auxiliary: str) -> int:
    if _REFERENCE_WORD.search(affix) or _NEGATION.search(affix):
        return -1
    if re.search(auxiliary, affix):
        return 0
    return 2 if _PREDICTION_WORD.search(affix) else 1


def _reject_invalid_groups(
    table: Table, labels: Sequence[str], groups: Sequence[Mapping[int, list[int]]]
) -> None:
    """Raise InputError if a class has no column in `groups`, or several that differ."""
    if missing := [label for index, label in enumerate(labels) if index not in groups[0]]:
        message = f"The file has no column for {format_list(map(quote_value, missing))}."
        fix = f"Add a column for each class: {format_list(map(quote_value, labels))}."
        raise InputError(message, [Problem("missing_classes", message, fix=fix)])
    for label_index, label in enumerate(labels):
        indices = [index for group in groups for index in group.get(label_index, ())]
        if any(table.columns[index] != table.columns[indices[0]] for index in indices[1:]):
            names = format_list(map(table.format_column_name, indices))
            message = f"The prediction for {quote_value(label)} is ambiguous: {names} differ."
            fix = "Keep only the ids and one column for each class."
            raise InputError(message, [Problem("two_label_columns", message, fix=fix)])


def _group_columns(
    task_type: TaskType, names: Mapping[int, str]
) -> dict[tuple[str, str], dict[int, list[int]]]:
    """Return, for each prefix and suffix, the columns of each class that is named between them."""
    groups: dict[tuple[str, str], dict[int, list[int]]] = {}
    for index, name in names.items():
        for prefix, stem, suffix in _split_affixes(name):
            if (label_index := task_type.get_label_index(stem)) != UNKNOWN:
                groups.setdefault((prefix, suffix), {}).setdefault(label_index, []).append(index)
                if not prefix and not suffix:
                    break  # `severe_toxic` is a class, not a column of `toxic`
    if all(len(columns) < len(task_type.labels) for columns in groups.values()):
        # The classes themselves may share a prefix that the columns omit: `p_yes` and `yes`.
        index_by_name = {normalize_text(name): index for index, name in names.items()}
        stems = list(map(normalize_text, _remove_shared_prefix(task_type.labels)))
        if len(set(stems)) == len(stems) and all(stem in index_by_name for stem in stems):
            return {("", ""): {label_index: [index_by_name[stem]] for label_index, stem in enumerate(stems)}}
    return groups


def _remove_shared_prefix(names: Sequence[str]) -> list[str]:
    prefixes = (names[0][: match.end()] for match in _SEPARATOR.finditer(names[0][:_MAX_NAME_LENGTH]))
    prefix = max(
        (p for p in prefixes if all(name.startswith(p) and name != p for name in names)), key=len, default=""
    )
    return [name.removeprefix(prefix) for name in names]


def sort_numbered_labels(labels: Sequence[str]) -> list[str]:
    """Sort classes such as `p_10`, `p_2` by their numbers. Other classes keep their order."""
    numbers = dict(zip(labels, map(parse_number, _remove_shared_prefix(labels)), strict=True))
    return list(labels) if any(map(math.isnan, numbers.values())) else sorted(labels, key=numbers.__getitem__)


def is_in_file_order(gold: TargetColumns) -> bool:
    """If --column reorders the class columns, a run without class names could follow either order."""
    return list(gold.indices) == sorted(gold.indices)


def _split_affixes(name: str) -> Iterator[tuple[str, str, str]]:
    """Yield each way to divide `name` into a prefix, a stem and a suffix, the whole name first."""
    separators = list(_SEPARATOR.finditer(name)) if len(name) <= _MAX_NAME_LENGTH else []
    for start in [0, *(match.end() for match in separators[:_MAX_AFFIX_WORDS])]:
        for end in [len(name), *(match.start() for match in separators[-_MAX_AFFIX_WORDS:])]:
            if start < end:
                yield name[:start].casefold(), name[start:end], name[end:].casefold()
