"""Which labels, scores and texts a competition's schedule discloses to teams, and from when.

There is no scheduler: a phase opens when its time comes. Disclosures are therefore derived from the
predicates that pages and downloads use, evaluated at each timestamp at which one of them can change.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from leaderboard.core import clock
from leaderboard.models import Competition, Feedback, Run, TaskRow, Team, TeamStatus
from leaderboard.models.exposure import DisclosureKind
from leaderboard.policy import schedule, visibility
from leaderboard.policy.exposure import item_sets
from leaderboard.policy.exposure.item_sets import ItemSet

BUNDLE_ORIGIN = "bundle"


@dataclass(frozen=True)
class Disclosure:
    kind: DisclosureKind
    task_slug: str
    split: str
    items: ItemSet
    split_items: ItemSet  # the whole split, of which `items` may be the public part
    description: str  # a noun phrase: "the train labels of OLID A"
    starts_at: datetime
    has_happened: bool = False
    is_visible_split: bool = False  # the labels are in a visible split, as opposed to released gold
    origin: str = ""  # empty for this competition, else a bundle or another competition

    @property
    def is_foreign(self) -> bool:
        return self.origin not in ("", BUNDLE_ORIGIN)

    @property
    def key(self) -> tuple[str, ...]:
        """Overrides store this without its last element (see Violation.cause), so keep its order."""
        return self.origin, self.kind, self.task_slug, self.split, self.items.sha256


def list_scheduled_disclosures(db: Session, competition: Competition) -> list[Disclosure]:
    """List the past and future disclosures of the current tasks and phases."""
    now = clock.now()
    disclosures: dict[object, Disclosure] = {}
    first_team = select(func.min(Team.created_at)).filter_by(competition_id=competition.id)
    first_team_at = db.scalar(first_team.where(Team.status != TeamStatus.PENDING))
    first_runs = select(Run.phase_id, func.min(Run.received_at)).where(Run.team_id.is_not(None))
    for task in competition.tasks:
        version = next(version for version in task.versions if version.number == task.version)
        first_run_times = dict(db.execute(first_runs.filter_by(task_id=task.id).group_by(Run.phase_id)).all())
        for timestamp in _list_transition_times(competition):
            downloads = ((download, first_team_at) for download in _list_downloads(db, task, timestamp))
            for disclosure, since in (*downloads, *_list_scores(db, task, timestamp, first_run_times)):
                if since and competition.is_public and timestamp <= now:
                    starts_at = min(now, max(timestamp, since, version.created_at))
                    disclosure = replace(disclosure, starts_at=starts_at, has_happened=True)
                else:
                    disclosure = replace(disclosure, starts_at=max(timestamp, now))
                disclosures.setdefault((disclosure.key, disclosure.has_happened), disclosure)
    return list(disclosures.values())


def _list_transition_times(competition: Competition) -> list[datetime]:
    timestamps: set[datetime | None] = {min(competition.created_at, clock.now())}
    for phase in competition.phases:
        timestamps |= {phase.opens_at, phase.results_at, phase.gold_at}
        if deadline := schedule.get_last_deadline(phase):
            timestamps.add(deadline + schedule.UPLOAD_GRACE_PERIOD)
    return sorted(filter(None, timestamps))


# A disclosure, and since when it has had a recipient (None if it has none yet).
type _AvailableDisclosure = tuple[Disclosure, datetime | None]


def _list_downloads(db: Session, task: TaskRow, timestamp: datetime) -> Iterator[Disclosure]:
    for split in schedule.list_released_splits(task, timestamp):
        texts, is_hidden = f"the {split} texts of {task.title}", task.splits[split]["hidden"]
        if is_hidden:
            yield _create_disclosure(db, DisclosureKind.TEXTS, task, split, texts)
        if visibility.are_labels_released(task, split, timestamp):
            description = f"the {split} labels of {task.title}"
            labels = _create_disclosure(db, DisclosureKind.LABELS, task, split, description)
            yield replace(labels, is_visible_split=not is_hidden)
        for ancestor in schedule.list_ancestors(task):
            if split in ancestor.splits and ancestor.splits[split]["hidden"]:
                description = f"{texts}, a child task of {ancestor.title}"
                yield _create_disclosure(db, DisclosureKind.SELECTION, ancestor, split, description)


def _list_scores(
    db: Session, task: TaskRow, timestamp: datetime, first_run_times: Mapping[int, datetime]
) -> Iterator[_AvailableDisclosure]:
    for phase in schedule.list_phases(task):
        if not (schedule.has_opened(phase, task, timestamp) and task.has_gold(phase.split)):
            continue
        location, first_run_at = f"{task.title} in {phase.title}", first_run_times.get(phase.id)
        results = _create_disclosure(
            db, DisclosureKind.SCORES, task, phase.split, f"the results of {location}"
        )
        if schedule.are_results_released(phase, timestamp):
            yield results, phase.results_at
        if not first_run_at and schedule.is_closed_for_all_teams(phase, clock.now()):
            continue
        scores = replace(results, description=f"the {phase.feedback} scores of {location}")
        if phase.feedback is Feedback.OPEN:
            yield scores, first_run_at
        elif phase.feedback is Feedback.LIVE and task.splits[phase.split]["parts"]:
            yield (
                replace(scores, items=item_sets.get_public_items(db, task.sha256, phase.split)),
                first_run_at,
            )


def _create_disclosure(
    db: Session, kind: DisclosureKind, task: TaskRow, split: str, description: str
) -> Disclosure:
    items = item_sets.get_split_items(db, task, split)
    return Disclosure(kind, task.slug, split, items, items, description, clock.now())
