"""Compare two runs item by item: their scores, a paired test, and counts of their disagreements.

A `TaskResult` already has any two runs' scores and corrected p-value. This adds what needs predictions.
"""

from dataclasses import dataclass
from typing import Unpack

import numpy as np

from scorer.report.inputs import Entry, ReportData
from scorer.report.results.task_result import compare_entries
from scorer.stats.comparison import RankedRun
from scorer.stats.resampling import ResamplingSettings
from scorer.task_types.single_label_metrics import build_confusion_matrix


@dataclass(frozen=True)
class SideBySide:
    """Aggregate counts that identify no item. `p_value` is for this pair alone, uncorrected.

    A run is better on an item if its error there is smaller. A track's item counts once in each task.
    """

    first: RankedRun
    second: RankedRun
    p_value: float
    both_correct_count: int
    only_first_correct_count: int
    only_second_correct_count: int
    both_incorrect_count: int
    disagreement_count: int
    first_better_count: int
    second_better_count: int
    has_graded_errors: bool  # False: each prediction is either correct or incorrect

    @property
    def difference(self) -> float:
        return self.first.score - self.second.score


def side_by_side(
    task: ReportData, one: Entry, other: Entry, **settings: Unpack[ResamplingSettings]
) -> SideBySide:
    comparison = compare_entries(task, [one, other], **settings)
    errors, disagreement_count = [], 0
    for data, entries in task.split_entries([one, other]):
        runs = [data.select_scored(entry.predictions) for entry in entries]
        errors.append([data.task_type.compute_item_errors(data.scored_gold, run) for run in runs])
        disagreement_count += int(np.count_nonzero(~data.task_type.are_equal(*runs)))
    first, second = np.hstack(errors)
    # Rows are the first run's outcome and columns the second's: 0 is correct, 1 incorrect.
    outcomes = build_confusion_matrix(first > 0, second > 0, 2).tolist()
    return SideBySide(
        comparison[one.key],
        comparison[other.key],
        comparison.p_value(one.key, other.key),
        both_correct_count=outcomes[0][0],
        only_first_correct_count=outcomes[0][1],
        only_second_correct_count=outcomes[1][0],
        both_incorrect_count=outcomes[1][1],
        disagreement_count=disagreement_count,
        first_better_count=int(np.count_nonzero(first < second)),
        second_better_count=int(np.count_nonzero(second < first)),
        has_graded_errors=not all(data.task_type.has_label_targets for data, _ in task.split_entries([])),
    )
