"""Decide which subtask a column or file name refers to."""

import re
from functools import lru_cache
from itertools import pairwise

from scorer.tables.normalization import normalize_text
from scorer.task.items import Items

PREDICTION_PATTERN = (
    r"\w*pr[eé]d(s|icted|ictions?)?(labels?|class(es)?)?|predict|predic[ci]\w+|predi[zç]\w+|previs\w+|"
    r"vorhersagen?|y?hat|hyp"
)
LABEL_PATTERN = r"labels?|class(es)?|lbl"
REFERENCE_PATTERN = r"gold|true|truth|actual|expected|reference|sample|groundtruth|gt|orig(inal)?|y test"
_SUBTASK = re.compile(r"\b(?:sub|task|subtask|level|st)((?: (?:\d+|[a-z])\b)+)")
_MAX_NAME_LENGTH = 200
_MAX_SIBLINGS = 100
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=\D)|(?<=\D)(?=\d)|[_./\\:()#-]")
_GENERIC_WORD = re.compile(rf"{PREDICTION_PATTERN}|{LABEL_PATTERN}|{REFERENCE_PATTERN}|ground|y")


def split_words(name: str) -> tuple[str, ...]:
    return _parse_name(name[-_MAX_NAME_LENGTH:])[0]


def get_qualifiers(name: str) -> frozenset[str]:
    """Return the words besides `prediction`, `label` and `gold`: {"svm"} for `svm_pred`."""
    return _parse_name(name[-_MAX_NAME_LENGTH:])[1]


@lru_cache(maxsize=1024)
def _parse_name(name: str) -> tuple[tuple[str, ...], frozenset[str]]:
    words = tuple(normalize_text(_WORD_BOUNDARY.sub(" ", name)).split())
    return words, frozenset(word for word in words if not _GENERIC_WORD.fullmatch(word))


def get_subtask_code(name: str) -> list[str]:
    """Return ["1", "a"] for `task_1a`."""
    return match[1].split() if (match := _SUBTASK.search(" ".join(split_words(name)))) else []


def _list_negated_words(name: str) -> set[str]:
    return {word for previous, word in pairwise(split_words(name)) if previous in ("non", "not", "no")}


def is_other_subtask(name: str, items: Items) -> bool:
    """Whether `name` refers to a sibling of the task, by its column name or by a code such as `task_2`."""
    words, own_words = get_qualifiers(name), get_qualifiers(items.label_column)
    if not words or words == own_words or not (own_words or items.sibling_columns):
        return False
    if _list_negated_words(name) & own_words != _list_negated_words(items.label_column) & words:
        return True  # `non_toxic` is the opposite of `toxic`
    siblings = [get_qualifiers(sibling) for sibling in items.sibling_columns[:_MAX_SIBLINGS]]
    codes = zip(get_subtask_code(name), get_subtask_code(items.label_column), strict=False)
    if words in siblings or any(a != b and a.isdigit() == b.isdigit() for a, b in codes):
        return True
    words, sibling_words = frozenset(word for word in words if len(word) > 2), set().union(*siblings)
    return bool(words & (sibling_words - own_words)) and not words & (own_words - sibling_words)
