"""Guess the official metric from the leaderboard's primary column and the scoring program's text."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from leaderboard.codabench.definition import ColumnEntry, LeaderboardEntry
from leaderboard.codabench.names import split_words
from scorer.errors import InputError
from scorer.task_types.base import TaskType

MAX_SOURCE_BYTES = 1024 * 1024

# The first pattern that matches a column's words decides. A task type takes the first name that it has.
_METRIC_PATTERNS = {
    r"spearman|\brho\b": ("spearman",),
    r"pearson": ("pearson",),
    r"\br?mse\b|squared error": ("rmse",),
    r"\bmae\b|absolute error": ("mae",),
    r"entropy|log ?loss|\bce\b": ("cross_entropy",),
    r"manhattan": ("manhattan",),
    r"jensen|\bjsd?\b": ("js_distance",),
    r"wasserstein|\bemd\b": ("wasserstein",),
    r"jaccard|\biou\b": ("jaccard", "span_iou"),
    r"(?=.*macro).*precision": ("macro_precision",),
    r"(?=.*macro).*recall|balanced acc": ("macro_recall",),
    r"(?=.*weighted).*\bf ?(1|score|measure)": ("weighted_f1",),
    r"(?=.*micro).*\bf ?(1|score|measure)": ("micro_f1", "exact_span_f1", "accuracy"),
    r"(?=.*macro).*\bf ?(1|score|measure)": ("macro_f1",),
    r"(?=.*binary).*\bf ?(1|score|measure)": ("class_f1",),
    r"(?=.*(entity|exact|strict)).*\bf ?(1|score|measure)": ("exact_span_f1",),
    r"\bf ?(1|score|measure)": ("macro_f1", "span_f1", "exact_span_f1"),
    r"\bacc(uracy)?\b": ("accuracy",),
    r"correlation": ("pearson",),
}
_AVERAGE_ARGUMENT = re.compile(rb"""average\s*=\s*["'](macro|micro|weighted|binary)["']""")


@dataclass(frozen=True)
class MetricHint:
    names: tuple[str, ...]  # empty if the column names no known metric
    column: ColumnEntry | None = None

    def apply(self, task_type: TaskType) -> tuple[TaskType, str] | None:
        """Return the first metric that `task_type` has. As in scikit-learn, binary F1 is for class 1."""
        for name in self.names:
            if name == "span_f1" and task_type.labels:
                continue  # it would ignore the spans' classes
            with suppress(InputError):
                bound_type = replace(task_type, positive=("1",)) if name == "class_f1" else task_type
                bound_type.get_metric(name)
                return bound_type, name
        return None


def guess_metric(leaderboard: LeaderboardEntry, sources: Iterable[bytes]) -> MetricHint:
    """`sources` are the scoring program's files, which are only searched for scikit-learn's `average=`."""
    if (column := leaderboard.primary_column) is None:
        return MetricHint(())
    indices = column.computation_indexes
    indices = re.findall(r"\d+", indices) if isinstance(indices, str) else indices
    for each in [column, *(other for other in leaderboard.columns if str(other.index) in indices)]:
        words = " ".join(split_words(f"{each.title[:200]} {each.key[:200]}"))
        if not re.search("macro|micro|weighted|binary", words):
            averages = {match for source in sources for match in _AVERAGE_ARGUMENT.findall(source)}
            words += f" {averages.pop().decode()}" if len(averages) == 1 else ""
        for pattern, names in _METRIC_PATTERNS.items():
            if re.search(pattern, words):
                return MetricHint(names, column)
    return MetricHint((), column)
