"""Group phases by subtask. Many bundles give each subtask its own phases, such as "ST2 Testing"."""

import re
from collections.abc import Hashable, Sequence
from itertools import combinations

from leaderboard.codabench.definition import PhaseEntry
from leaderboard.codabench.names import (
    POST_EVALUATION_WORDS,
    is_unranked_name,
    list_subtask_words,
    split_words,
)

_PHASE_NUMBER = re.compile(r"\b(phase|round|stage) ?(\d+|i+)\b")
_SCHEDULE_WORDS = frozenset((
    "after", "blind", "challenge", "closed", "hidden", "leaderboard", "main", "on", "open", "period",
    "private", "round", "stage", "sub", "submission", "subtask", "the", "track", "up", "warm",
))  # fmt: skip


def name_subtasks(entries: Sequence[PhaseEntry], data_keys: Sequence[Hashable]) -> list[str]:
    """Return each phase's subtask, or "" for all phases if they are splits of the same tasks.

    The names decide, since two subtasks may both have the classes 0 and 1. One task for both would score
    each against the union of their classes.
    """
    names = [_get_subtask_name(entry.name) for entry in entries]
    named_phases = [
        (name, key, is_unranked_name(entry.name))
        for name, key, entry in zip(names, data_keys, entries, strict=True)
        if name and POST_EVALUATION_WORDS.isdisjoint(split_words(entry.name))
    ]
    if not any(
        name != other_name and key != other_key and is_unranked == is_other_unranked
        for (name, key, is_unranked), (other_name, other_key, is_other_unranked) in combinations(
            named_phases, 2
        )
    ):
        return [""] * len(entries)
    # Phases with the same data share one task, whose schedule keeps the evaluation's scores hidden.
    names_by_data = {key: name for name, key, _ in reversed(named_phases)}
    return [names_by_data.setdefault(key, name) for name, key in zip(names, data_keys, strict=True)]


def _get_subtask_name(phase_name: str) -> str:
    text = _PHASE_NUMBER.sub(" ", " ".join(split_words(phase_name)))
    name = " ".join(word for word in list_subtask_words(text) if word not in _SCHEDULE_WORDS)
    return f"subtask {name}" if len(name) == 1 else name
