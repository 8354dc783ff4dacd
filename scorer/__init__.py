"""Read tables and task directories, match a run to its items, and score it.

import scorer
scorer.score("gold.csv", "run.csv").macro_f1
"""

lazy from scorer.api import check, score
lazy from scorer.comparison_api import compare
lazy from scorer.errors import InputError
lazy from scorer.stats.scores import Scores
lazy from scorer.task import Task, Track
lazy from scorer.task.gold_loading import load_gold, load_gold_or_track
lazy from scorer.task_types.plugins import CustomMetric

__all__ = [
    "CustomMetric",
    "InputError",
    "Scores",
    "Task",
    "Track",
    "check",
    "compare",
    "load_gold",
    "load_gold_or_track",
    "score",
]
