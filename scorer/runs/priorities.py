"""Rank columns, sheets and archive members by how strongly their names indicate predictions."""

import re
from collections.abc import Sequence
from enum import IntEnum, auto

from scorer.task.items import Items
from scorer.task.subtask_names import (
    LABEL_PATTERN,
    PREDICTION_PATTERN,
    REFERENCE_PATTERN,
    get_qualifiers,
    is_other_subtask,
    split_words,
)


class ColumnPriority(IntEnum):
    """A run's prediction is its column with the highest priority."""

    AUXILIARY = auto()
    REFERENCE = auto()
    UNNAMED = auto()
    HINT = auto()
    LABEL = auto()
    TASK_COLUMN = auto()
    OUTPUT = auto()
    PREDICTION = auto()


class TablePriority(IntEnum):
    """The run in an archive or workbook is its table with the highest priority."""

    UNUSED = auto()
    SAMPLE = auto()
    AUXILIARY = auto()
    SPLIT = auto()
    UNNAMED = auto()
    PREDICTION = auto()


_MEASURE = r"proba?s?|probabilit\w+|logits?|scores?|conf(idence)?|time|correct|reason(ing)?|explanation"
_NUMERIC_TARGET = re.compile(r"proba?s?|probabilit\w+|scores?")
_METADATA = r"fold|seed|epoch|step|rank|count|len(gth)?|num|weight|threshold|loss|entropy|version|part|split"

_COLUMN_RULES = (
    (rf"{_MEASURE}|^p|p$|^num|(date|by)$|raw output|submission id", ColumnPriority.AUXILIARY),
    (PREDICTION_PATTERN, ColumnPriority.PREDICTION),
    (REFERENCE_PATTERN, ColumnPriority.REFERENCE),
    (r"output|answer|guess|submission|result|decision", ColumnPriority.OUTPUT),
    (rf"{LABEL_PATTERN}|^value$", ColumnPriority.LABEL),
    (_METADATA, ColumnPriority.AUXILIARY),
    (r"category|target|tag|y|sentiment|stance|emotion|(sub)?task|level|sub", ColumnPriority.HINT),
)
_TABLE_RULES = (
    (r"(sample(?!d)|example|template)\w*|format|dummy|gold|truth|reference", TablePriority.SAMPLE),
    # predictions_with_probs.csv may be the run, or a by-product of one.
    (rf"({PREDICTION_PATTERN}|submission)\b.*\b({_MEASURE})", TablePriority.UNNAMED),
    (rf"{_MEASURE}|metrics|config|vocab|info|logs?|args|predict results", TablePriority.AUXILIARY),
    (r"old|backup|baseline|random|majority", TablePriority.UNNAMED),
    (rf"{PREDICTION_PATTERN}|submi(t|ssion)|answers?|run|outputs?", TablePriority.PREDICTION),
    (r"train(ing)?|dev|val(id(ation)?)?|test(set)?|data|inputs?", TablePriority.SPLIT),
)


def _apply_rules[Result](rules: Sequence[tuple[str, Result]], words: Sequence[str]) -> Result | None:
    """Return the result of the first rule whose pattern matches one of `words`."""
    text = " ".join(words)
    return next((result for pattern, result in rules if re.search(rf"\b({pattern})\b", text)), None)


def _remove_target_words(words: Sequence[str], items: Items) -> Sequence[str]:
    """`score` and `probability` mark a by-product, unless the task's targets are numbers."""
    if not items.task_type.has_numeric_targets:
        return words
    return [word for word in words if not _NUMERIC_TARGET.fullmatch(word)]


def get_column_priority(name: str, items: Items) -> ColumnPriority:
    words, own_words = get_qualifiers(name), get_qualifiers(items.label_column)
    # The task's own column may be called `score` or `answer`.
    other_words = [word for word in split_words(name) if words != own_words or word not in own_words]
    remaining_words = _remove_target_words(other_words, items)
    priority = _apply_rules(_COLUMN_RULES, remaining_words) or ColumnPriority.UNNAMED
    if len(remaining_words) < len(other_words) and priority in (ColumnPriority.UNNAMED, ColumnPriority.HINT):
        priority = ColumnPriority.LABEL
    if is_other_subtask(name, items):
        # Above LABEL, so that a sample beside another subtask's predictions is not scored.
        return (
            ColumnPriority.TASK_COLUMN if priority is ColumnPriority.PREDICTION else ColumnPriority.AUXILIARY
        )
    is_own = bool(words) and words <= own_words and ColumnPriority.UNNAMED <= priority <= ColumnPriority.LABEL
    return ColumnPriority.TASK_COLUMN if is_own else priority


def get_table_priority(path: str, items: Items) -> TablePriority:
    """A directory can mark its files as samples, but not as predictions."""
    directory, _, name = map(split_words, path.rpartition("/"))
    name_words = _remove_target_words(name, items)
    return (
        _apply_rules(_TABLE_RULES[:1], directory)
        or _apply_rules(_TABLE_RULES, name_words)
        or TablePriority.UNNAMED
    )
