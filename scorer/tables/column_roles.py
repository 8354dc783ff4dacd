"""Infer the role of a column from its name."""

import re
from collections.abc import Callable
from functools import lru_cache

_WORD = re.compile(r"[A-Z]{2,}s\b|[A-Z]+(?![a-z])|[^\W\d_][a-z]*")
_INDEX = re.compile(
    r"(unnamed: ?\d+(\.\d+)?|index|row([ _]?(no|num|number))?|level_\d|__index_level_\d__|\.\.\.1)?",
    re.IGNORECASE,
)
_ROLES = {
    "id": r"(\w+ )*(ids?|identifier)( str)?|id \w+|(tweet|text|post|comment|doc|item|uu|gu|u)id",
    "prediction": r"(\w+ )*(preds?|predict(ed|ions?)?|hyp|hypothesis|yhat)( \w+)*|output|answer|guess",
    "label": r"(\w+ )?(labels?|class|category|target|gold|truth|(sub ?)?task|tag)( \w+)?|y true|sentiment",
    "text": r"(\w+ )?((text|tweet|sentence|comment|post|message|review)s?|content|body)",
    "other": r"confidence|score|prob(ability)?|part|split|file|team",
}


@lru_cache(maxsize=1024)
def _match_role(name: str) -> str | None:
    if _INDEX.fullmatch(name):
        return "index"
    if len(name.split()) > 2 or not re.fullmatch(r"[\w .#-]+", name):
        return None
    words = " ".join(_WORD.findall(name)).lower()
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, words)), None)


def get_column_role(name: str) -> str | None:
    """Return "index" (also for an empty name), "id", "prediction", "label", "text", "other" or None."""
    return _match_role(name.strip()) if len(name) <= 40 else None


def get_column_roles(header: list[str] | None, width: int) -> list[str | None]:
    return [get_column_role(name) for name in header] if header else [None] * width


def count_column_names(cells: list[str]) -> int:
    """Count the cells that are conventional column names."""
    return sum(get_column_role(cell) is not None for cell in cells if cell.strip())


def narrow_columns(indices: list[int], *predicates: Callable[[int], object]) -> list[int]:
    """Filter `indices` by each predicate in turn; skip a predicate that matches nothing."""
    for predicate in predicates:
        if len(indices) > 1:
            indices = list(filter(predicate, indices)) or indices
    return indices
