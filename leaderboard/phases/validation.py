"""Reject inconsistent schedules. Label leaks are checked by leaderboard.policy.exposure.guard."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

from sqlalchemy import select
from sqlalchemy.orm import Session

from leaderboard.core import clock
from leaderboard.core.errors import Conflict
from leaderboard.models import Competition, Feedback, Phase, Run, TaskRow
from leaderboard.policy import schedule
from leaderboard.policy.exposure.guard import guard_exposure
from leaderboard.policy.viewer import Viewer

_FEEDBACK_ORDER = [Feedback.LIVE, Feedback.BLIND, Feedback.OPEN]


def has_runs(db: Session, phase: Phase, task: TaskRow | None = None) -> bool:
    query = select(Run.id).filter_by(phase_id=phase.id).limit(1)
    return db.scalar(query.filter_by(task_id=task.id) if task else query) is not None


@contextmanager
def guard_schedule(db: Session, organizer: Viewer, override: str = "") -> Iterator[None]:
    """Open a write transaction on phases or deadlines, and roll back if the schedule becomes invalid."""
    competition = organizer.competition
    with guard_exposure(db, organizer, override):
        old_deadlines = {
            phase: schedule.get_last_deadline(phase) for phase in competition.phases if phase.results_at
        }
        yield
        db.flush()
        for phase, old_deadline in old_deadlines.items():
            new_deadline = schedule.get_last_deadline(phase)
            if old_deadline and new_deadline and new_deadline > max(old_deadline, clock.now()):
                raise Conflict(
                    f"No more ranked runs can be taken in {phase.title}, "
                    "since its results are released or scheduled."
                )
        check_schedule(competition)


def check_schedule(competition: Competition) -> None:
    for task in competition.tasks:
        _check_live_parts(task)
        _check_phase_order(task)
        _check_ancestor_deadlines(task)


def _check_live_parts(task: TaskRow) -> None:
    for phase in schedule.list_phases(task):
        split = task.splits.get(phase.split)
        lacks_parts = split and split["hidden"] and split["gold"] and not split["parts"]
        if phase.feedback is Feedback.LIVE and lacks_parts:
            raise Conflict(
                f"Live feedback needs a public and a private part, and {task.title}'s {phase.split} split "
                "does not have both."
            )


def _check_ancestor_deadlines(task: TaskRow) -> None:
    """A child task is on hold until its ancestors close, so its phase must close after theirs."""
    for phase in schedule.list_phases(task):
        if phase.closes_at is None:
            continue
        for ancestor in schedule.list_ancestors(task):
            for ancestor_phase in schedule.list_ranked_phases(ancestor, phase.split):
                deadline = schedule.get_last_deadline(ancestor_phase)
                if deadline and deadline + schedule.UPLOAD_GRACE_PERIOD >= phase.closes_at:
                    raise Conflict(
                        f"The items of {task.title} reveal the labels of {ancestor.title}, so it needs a "
                        f"phase that closes after {ancestor_phase.title} and its extensions."
                    )


def _check_phase_order(task: TaskRow) -> None:
    for split in {phase.split for phase in schedule.list_phases(task)}:
        for first, second in pairwise(schedule.list_phases(task, split)):
            if first.closes_at is None or first.closes_at > second.opens_at:
                raise Conflict(f"{first.title} and {second.title} overlap on {task.title}'s {split} split.")
            if _FEEDBACK_ORDER.index(first.feedback) > _FEEDBACK_ORDER.index(second.feedback):
                raise Conflict(
                    f"{second.title} ({second.feedback}) cannot follow {first.title} ({first.feedback}) "
                    f"on the {split} split, since teams would have seen scores on the part that ranks them. "
                    "On one split the order is live, blind, open."
                )
