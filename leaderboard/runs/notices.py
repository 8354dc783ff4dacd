"""The sentences that tell a team what an upload enters, and which of its runs counts."""

from collections.abc import Sequence

from leaderboard.models import TaskRow
from leaderboard.runs.visible_runs import VisibleRun
from scorer.messages import format_count, format_list


def describe_skipped_tasks(skipped_tasks: Sequence[TaskRow]) -> list[str]:
    if not skipped_tasks:
        return []
    names = format_list([task.name_in_track for task in skipped_tasks], max_count=len(skipped_tasks))
    return [f"This run has no mean, because it skips {format_count(len(skipped_tasks), 'task')}: {names}."]


def describe_undefined_scores(visible_run: VisibleRun) -> list[str]:
    """Only visible parts are named, because hidden labels decide whether a custom metric is defined."""
    sentences = []
    for part in visible_run.visibility.parts:
        tasks = [
            each.run.task
            for each in visible_run.tasks
            if part in each.scores and each.get_score(part) is None
        ]
        if tasks:
            location = f" of {format_list(task.name_in_track for task in tasks)}" * visible_run.is_track
            sentences.append(
                f"The official metric has no value for this run on {part.description}{location}, "
                "so the run cannot be ranked there."
            )
    return sentences


def list_run_warnings(visible_run: VisibleRun) -> list[str]:
    return describe_skipped_tasks(visible_run.skipped_tasks) + describe_undefined_scores(visible_run)


def list_receipt_notices(visible_run: VisibleRun) -> list[str]:
    summary = visible_run.counted_runs.summary
    return list_run_warnings(visible_run) + ([summary] if summary else [])
