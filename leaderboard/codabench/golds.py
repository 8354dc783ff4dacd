"""Read a reference file as a gold, guessing its task type."""

import re
from collections.abc import Sequence
from dataclasses import replace

from leaderboard.codabench.data_files import DataFile
from leaderboard.codabench.metrics import MetricHint
from scorer.errors import InputError, prefix_errors
from scorer.task.gold import Gold
from scorer.task.gold_columns import GoldColumns
from scorer.task.gold_table import GoldSettings, build_gold
from scorer.task_types.registry import DEFAULT_TASK_TYPE, TASK_TYPE_NAMES

# Any cell is a valid class name, so these forms are first tried as the targets of the other types.
_STRUCTURED_CELL = re.compile(r"[\[{]|.*[|;,]\S|-?\d*\.\d*[1-9]|(O|[BI]-\S+) (O|[BI]-)")
_MAX_GUESSED_CLASS_COUNT = 500


def read_gold(file: DataFile, settings: GoldSettings) -> Gold:
    """A file without ids is matched by order."""
    table = file.read_table(allow_conll=settings.type_class.has_text_offsets)
    has_ids = len(table) and GoldColumns(table).select_id_column((), is_optional=True) is not None
    gold = build_gold(table, replace(settings, by_order=not has_ids))
    assert isinstance(gold, Gold)
    return gold


def guess_task_type(files: Sequence[DataFile], hint: MetricHint) -> str:
    """Judge by the first readable file. Prefer a type that has the hinted metric, and then plain classes."""
    golds, errors = {}, []
    for file in files:
        for name in TASK_TYPE_NAMES:
            try:
                with prefix_errors(file.path):
                    golds[name] = read_gold(file, GoldSettings(task_type=name))
            except InputError as error:
                errors.append(error)
        if golds:
            break
    golds = {name: gold for name, gold in golds.items() if len(gold.items.labels) <= _MAX_GUESSED_CLASS_COUNT}
    if not golds:
        raise errors[0] if errors else InputError("It has too many different labels.")

    def rank_type(name: str) -> tuple[bool, ...]:
        task_type = golds[name].items.task_type
        has_plain_labels = not any(map(_STRUCTURED_CELL.match, task_type.labels))
        has_numbered_classes = len(task_type.labels) > 20 and all(map(str.isdecimal, task_type.labels))
        return (
            hint.apply(task_type) is None,
            name not in golds[name].items.label_column.casefold(),
            not has_plain_labels or (has_numbered_classes and name != DEFAULT_TASK_TYPE),
        )

    return min(golds, key=rank_type)


def list_label_columns(file: DataFile) -> Sequence[str]:
    """Return the columns that are each a subtask's labels, if there are several."""
    table = file.read_table()
    if not (table.header and len(table)):
        return ()
    columns = GoldColumns(table)
    names = columns.get_sibling_names([columns.select_id_column((), is_optional=True)])
    return names if len(names) > 1 and not table.has_column("label") else ()
