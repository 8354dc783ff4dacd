"""Build a gold from a table, inferring its columns and classes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from scorer.errors import InputError, prefix_errors, reject_if_problems
from scorer.messages import format_list, quote_value
from scorer.tables import Table
from scorer.tables.column_roles import get_column_role
from scorer.tables.decoding import REPLACEMENT_CHARACTER, find_invalid_bytes
from scorer.tables.packed_column import has_characters, strip_cells
from scorer.tables.table import SENTENCE_UNIT
from scorer.task.gold import Gold, TrackGold
from scorer.task.gold_columns import GoldColumns
from scorer.task.items import GoldLayout, Items
from scorer.task.validation import find_blank_lines, find_decimal_commas, find_id_problems
from scorer.task_types.base import TargetColumns, TaskType
from scorer.task_types.label_inference import INVALID_GOLD
from scorer.task_types.registry import DEFAULT_TASK_TYPE, get_task_type


@dataclass(frozen=True, kw_only=True)
class GoldSettings:
    """The options of `load_gold`. None or an empty value leaves a setting to the task or to detection."""

    columns: Sequence[str | int] = ()
    id_column: str | int | None = None
    labels: Sequence[str] | None = None
    by_order: bool = False
    task_type: str | None = None
    positive: Sequence[str] = ()
    slice_by: Sequence[str] = ()

    @property
    def type_class(self) -> type[TaskType]:
        return get_task_type(self.task_type or DEFAULT_TASK_TYPE)


def build_gold(
    table: Table, settings: GoldSettings, get_run_column: Callable[[], str] = str
) -> Gold | TrackGold:
    """Return a track if `settings.columns` are several columns that are not the classes of one task."""
    if not table:
        raise InputError("The gold has no rows.")
    has_class_columns = settings.type_class.has_class_columns
    for name in settings.columns or (table.list_nested_objects() if has_class_columns else ()):
        if settings.columns or get_column_role(str(name)) == "label":
            table.nest_columns(str(name))
    indices = list(map(table.get_column_index, settings.columns))
    if len(set(indices)) < len(indices):
        raise InputError(f"--column names a column twice: {format_list(map(repr, settings.columns))}.")
    columns = GoldColumns(table)
    if settings.id_column is None:
        id_index = columns.select_id_column(indices, settings.by_order)
    else:
        id_index = table.get_column_index(settings.id_column)
    if has_class_columns or len(indices) < 2:
        indices = indices or _select_target_columns(columns, id_index, settings, get_run_column)
        return _build_task_gold(columns, id_index, indices, settings)
    golds = {}
    for index in indices:
        name = (table.header[index] if table.header else "") or str(index + 1)
        if name in golds:
            raise InputError(f"Two of a track's columns are called {quote_value(name)}. Rename one.")
        with prefix_errors(name):
            golds[name] = _build_task_gold(columns, id_index, [index], settings)
    return TrackGold(golds)


def _select_target_columns(
    columns: GoldColumns, id_index: int | None, settings: GoldSettings, get_run_column: Callable[[], str]
) -> list[int]:
    table, type_class = columns.table, settings.type_class
    excluded = {id_index, *map(table.get_column_index, settings.slice_by)}
    candidates = [index for index in columns.indices if index not in excluded]
    if selected := type_class.select_gold_columns(table, candidates):
        return selected
    if not type_class.has_label_targets:
        others = [index for index in candidates if columns.roles[index] not in ("id", "index", "text")]
        if len(others) == 1:
            return others
    return [columns.select_label_column(candidates, get_run_column)]


def _build_task_gold(
    columns: GoldColumns, id_index: int | None, indices: list[int], settings: GoldSettings
) -> Gold:
    table = columns.table
    if id_index is None and not settings.by_order:
        raise InputError(
            "The gold has no ids, so rows cannot be matched by id. If the run has the same rows in the same "
            "order, add --by-order; if a column does hold ids, name it with --id-column."
        )
    texts: Sequence[str] | None = columns.get_texts([id_index, *indices])
    texts = settings.type_class.select_texts(TargetColumns(table, indices, texts, is_gold=True)) or texts
    source = TargetColumns(table, indices, texts, is_gold=True)
    # Two labels or ids that differ only in undecodable bytes would compare equal.
    for index in (*indices, id_index):
        if index is None:
            continue
        is_label = index == indices[0] and settings.type_class.has_label_targets
        if has_characters(source.factorized[0] if is_label else table.columns[index], REPLACEMENT_CHARACTER):
            reject_if_problems(INVALID_GOLD, find_invalid_bytes(table, index, range(len(table))))
    task_type = settings.type_class.infer(source, settings.labels)
    if settings.positive:
        task_type = replace(task_type, positive=tuple(settings.positive))
    is_one_column = len(indices) == 1
    # The reader invents the names of a CoNLL file's columns, so they say nothing about a run's.
    has_column_name = is_one_column and table.unit != SENTENCE_UNIT
    by_position = is_one_column and any(not table.has_column(key) for key in settings.columns)
    layout = GoldLayout(
        id_name=None if id_index is None else (table.header[id_index] if table.header else "id"),
        column_count=len(table.columns),
        label_column_index=indices[0] if by_position else None,
        is_column_explicit=bool(settings.columns),
    )
    items = Items(
        labels=task_type.labels,
        ids=_build_row_numbers(table) if id_index is None else strip_cells(table.columns[id_index]),
        texts=texts,
        by_order=settings.by_order,
        layout=layout,
        label_column=table.header[indices[0]] if table.header and has_column_name else "",
        sibling_columns=columns.get_sibling_names([id_index, *indices]) if has_column_name else (),
        declared_type=task_type,
    )
    targets, problems = task_type.parse(source)
    problems = [*problems, *find_blank_lines(table, task_type)]
    if settings.by_order and not settings.columns:
        problems += find_decimal_commas(table, task_type)
    if id_index is not None and (id_problems := find_id_problems(table, items)):
        if settings.by_order and settings.id_column is None:
            items = replace(items, ids=_build_row_numbers(table), layout=replace(layout, id_name=None))
        else:
            problems += id_problems
    reject_if_problems(INVALID_GOLD, problems)
    slices = {name: table.get_column(name) for name in settings.slice_by}
    return Gold(items, targets, task_type.default_metric, columns.get_parts(), slices)


def _build_row_numbers(table: Table) -> list[str]:
    return list(map(str, range(1, len(table) + 1)))


def find_singleton_labels(gold: Gold) -> list[str]:
    """Return the classes with one item, if they are unusual. They may be real, so they only cause a note."""
    task_type = gold.items.task_type
    class_sizes = task_type.summarize(gold.targets) if task_type.has_label_targets else {}
    singletons = [label for label, size in class_sizes.items() if size == 1]
    return singletons if len(singletons) <= 3 and len(gold.items) >= 10 * len(class_sizes) else []
