"""Load the active uploads of a task or track in one phase with their scores, and cache them by team."""

import threading
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from sys import intern
from typing import Any

from sqlalchemy import Select, bindparam, or_, select
from sqlalchemy.orm import Session

from leaderboard.core.caching import get_or_compute
from leaderboard.models import Part, Phase, Release, Run, Score, TaskRow, Team, TeamStatus
from leaderboard.policy import answers
from leaderboard.runs.run_selection import ScoredUpload, UploadOwner

# Built once, because building a statement takes longer than running it for one team.
_SELECT_RUNS = (
    select(Run.upload_id, Run.id, Run.task_id, Score.part, Run.number, Run.name, Run.received_at, Run.chosen)
    .add_columns(Run.team_id, Team.name, Team.anonymous, Team.withdrawn_at, Team.is_example, Score.values)
    .outerjoin(Team, Run.team_id == Team.id)
    .outerjoin(Score, (Score.run_id == Run.id) & Score.part.in_(bindparam("parts", expanding=True)))
    .where(
        Run.phase_id == bindparam("phase"), Run.task_id.in_(bindparam("tasks", expanding=True)), Run.is_active
    )
    .order_by(Run.id)
)
_SELECT_TEAM_RUNS = _SELECT_RUNS.where(Run.team_id == bindparam("team"))
# A scheduled release is already frozen, so a team that withdraws after that keeps its row here too.
_IS_PARTICIPATING = (Team.status == TeamStatus.APPROVED) & or_(
    Team.withdrawn_at.is_(None), Team.withdrawn_at >= bindparam("finalized_at")
)
_SELECT_NEW_RUNS = _SELECT_RUNS.where(
    Run.id > bindparam("last"), or_(Run.team_id.is_(None), _IS_PARTICIPATING)
)
_SELECT_OLD_RUNS = _SELECT_RUNS.where(Run.id <= bindparam("last"))
_SELECT_OLD_BASELINES = _SELECT_OLD_RUNS.where(Run.team_id.is_(None))
_SELECT_OLD_TEAM_RUNS = _SELECT_OLD_RUNS.where(
    Run.team_id.in_(bindparam("teams", expanding=True)), _IS_PARTICIPATING
)


class Memo:
    """Caches values derived from immutable data. Two threads may both compute one, with equal results."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}

    def get_or_compute[T, *Ts](self, key: Hashable, compute: Callable[[*Ts], T], *arguments: *Ts) -> T:
        if key not in self._values:
            self._values[key] = compute(*arguments)
        return self._values[key]


class OwnerUploads(Memo):
    """One team's uploads in storage order, or one baseline."""

    def __init__(self, uploads: Sequence[ScoredUpload]) -> None:
        super().__init__()
        self.uploads = uploads


class PhaseUploads(Memo):
    """`owners` is keyed by team id, or by the negated upload id for a baseline.

    `lineage` is shared with the earlier and later states of the same uploads.
    """

    def __init__(self, owners: Mapping[int, OwnerUploads], lineage: Memo | None = None) -> None:
        super().__init__()
        self.owners, self.lineage = owners, lineage or Memo()

    def add_uploads(self, uploads: Iterable[ScoredUpload]) -> PhaseUploads:
        """Return a copy that shares the other owners, and so their cached selections."""
        groups: dict[int, list[ScoredUpload]] = {}
        for upload in uploads:
            key = upload.owner.team_id or -upload.id
            if key not in groups:
                groups[key] = list(self.owners[key].uploads) if key in self.owners else []
            groups[key].append(upload)
        changed = {key: OwnerUploads(group) for key, group in groups.items()}
        return PhaseUploads({**self.owners, **changed}, self.lineage)


class _CacheEntry:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.revision = -1
        self.last_run_id = 0
        self.questions: Hashable = ()
        self.uploads = PhaseUploads({})

    def load_changes(
        self, db: Session, phase: Phase, load: Callable[..., list[ScoredUpload]]
    ) -> PhaseUploads:
        """Load only the new uploads, and those of teams that changed."""
        revision = phase.competition.revision
        if (
            self.revision < revision
            and (questions := answers.list_questions(db, phase.competition_id)) != self.questions
        ):
            self.questions, self.last_run_id, self.uploads = questions, 0, PhaseUploads({})
        if self.revision < revision and self.last_run_id:
            query = select(Team.id).filter_by(competition_id=phase.competition_id)
            changed_ids = set(db.scalars(query.where(Team.revision > self.revision)))
            # Baselines have no team revision, and are few, so they are always reloaded.
            owners = self.uploads.owners.items()
            kept_owners = {key: owner for key, owner in owners if key > 0 and key not in changed_ids}
            kept = PhaseUploads(kept_owners, self.uploads.lineage)
            reloaded = load(_SELECT_OLD_TEAM_RUNS, last=self.last_run_id, teams=list(changed_ids))
            reloaded += load(_SELECT_OLD_BASELINES, last=self.last_run_id)
            self.uploads = kept.add_uploads(reloaded)
        self.revision = max(self.revision, revision)
        if new_uploads := load(_SELECT_NEW_RUNS, last=self.last_run_id):
            self.uploads = self.uploads.add_uploads(new_uploads)
            self.last_run_id = max(new_uploads[-1].run_ids.values())
        return self.uploads


def get_phase_uploads(
    db: Session, phase: Phase, tasks: Sequence[TaskRow], parts: tuple[Part, ...]
) -> PhaseUploads:
    """Return the uploads of participating teams and the baselines. Every call checks for changes."""
    finalized_at = phase.results_at and db.scalar(
        select(Release.finalized_at).filter_by(phase_id=phase.id, number=1)
    )
    load = partial(_load_uploads, db, phase, tasks, parts, finalized_at=finalized_at)
    key = (phase.id, tuple((task.id, task.version, task.sha256) for task in tasks), parts, finalized_at)
    cache_entry = get_or_compute(db, "standings", key, _CacheEntry, max_size=64)
    with cache_entry.lock:
        return cache_entry.load_changes(db, phase, load)


def load_team_uploads(
    db: Session, phase: Phase, tasks: Sequence[TaskRow], parts: Sequence[Part], team_id: int
) -> list[ScoredUpload]:
    """Return the team's uploads, whatever its status. Nothing is cached."""
    return _load_uploads(db, phase, tasks, parts, _SELECT_TEAM_RUNS, team=team_id)


def _load_uploads(
    db: Session,
    phase: Phase,
    tasks: Sequence[TaskRow],
    parts: Sequence[Part],
    query: Select,
    **parameters: object,
) -> list[ScoredUpload]:
    """In storage order, with their scores on `parts`. One query, so that no upload is seen in part."""
    parameters |= {"phase": phase.id, "tasks": [task.id for task in tasks], "parts": list(parts)}
    uploads: dict[int, ScoredUpload] = {}
    for row in db.connection().execute(query, parameters).all():
        upload_id, run_id, task_id, part = row[:4]
        if (upload := uploads.get(upload_id)) is None:
            scores: Any = {each: {} for each in parts}
            upload = ScoredUpload(
                upload_id, row[4], row[5], row[6], row[7], UploadOwner(*row[8:13]), {}, scores
            )
            uploads[upload_id] = upload
        upload.run_ids[task_id] = run_id
        if part:
            upload.scores[part][task_id] = {intern(name): value for name, value in row[13].items()}
    if not uploads or not (answer_set := answers.load_answers(db, phase.competition_id, phase)).questions:
        return list(uploads.values())
    return [
        replace(
            upload,
            category=answer_set.get_category(upload.owner.team_id, upload.id),
            is_answered=answer_set.is_complete(upload.owner.team_id, upload.id),
        )
        for upload in uploads.values()
    ]
