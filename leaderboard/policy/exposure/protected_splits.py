"""The splits whose labels must stay secret, and until when, detached from the database rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy.orm import Session

from leaderboard.models import Feedback, Part, TaskRow
from leaderboard.policy import schedule
from leaderboard.policy.exposure import item_sets
from leaderboard.policy.exposure.item_sets import ItemSet


@dataclass(frozen=True)
class ProtectedSplit:
    """A split in one ranked phase or, without `phase_id`, a held-out split with no ranked phase."""

    task_id: int
    task_slug: str
    task_title: str
    version_sha256: str
    split: str
    items: ItemSet
    ancestor_slugs: frozenset[str]
    descendant_slugs: frozenset[str]
    earlier_slugs: frozenset[str]  # the tasks that were added before this one
    phase_id: int | None = None
    phase_title: str = ""
    part: Part = Part.ALL
    is_live: bool = False
    ends_at: datetime | None = None
    has_results: bool = False  # released or scheduled


def create_protected_split(db: Session, task: TaskRow, split: str) -> ProtectedSplit:
    """Describe `split` as if it had no phase."""
    return ProtectedSplit(
        task.id,
        task.slug,
        task.title,
        task.sha256,
        split,
        item_sets.get_split_items(db, task, split),
        frozenset(other.slug for other in schedule.list_ancestors(task)),
        frozenset(other.slug for other in schedule.list_descendants(task)),
        frozenset(other.slug for other in task.competition.tasks if other.id < task.id),
    )


def is_held_out(name: str, is_hidden: bool) -> bool:
    return is_hidden or name == "test"


def list_protected_splits(db: Session, task: TaskRow) -> Iterator[ProtectedSplit]:
    for name, split in task.splits.items():
        target, phases = create_protected_split(db, task, name), schedule.list_phases(task, name)
        ranked_phases = schedule.list_ranked_phases(task, name)
        for phase in ranked_phases:
            yield replace(
                target,
                phase_id=phase.id,
                phase_title=phase.title,
                part=schedule.get_ranked_part(phase, task),
                is_live=phase.feedback is Feedback.LIVE,
                ends_at=schedule.get_last_deadline(phase),
                has_results=phase.results_at is not None,
            )
        if not phases and is_held_out(name, split["hidden"]):
            yield target
        elif not ranked_phases and split["hidden"]:
            yield replace(target, ends_at=schedule.get_last_deadline(phases[-1]))
