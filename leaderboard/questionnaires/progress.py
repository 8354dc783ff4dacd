"""Which teams and uploads lack required answers. Nothing here depends on a hidden score."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from leaderboard.models import (
    Competition,
    Phase,
    Questionnaire,
    RankedRun,
    Run,
    TaskRow,
    Team,
    TeamStatus,
    TrackRow,
)
from leaderboard.policy.answers import AnswerSet, QuestionRecord, load_answers
from leaderboard.policy.viewer import Viewer
from leaderboard.runs.counted_runs import get_counted_runs


class UploadProgress(NamedTuple):
    upload_id: int  # also the id of its first run
    number: int
    name: str
    is_active: bool
    phase: Phase
    entry: TaskRow | TrackRow
    missing: list[QuestionRecord]  # of the run questionnaire
    needs_answers: bool  # some are missing, and it may count in an official ranking
    is_late: bool  # it is left out of the ranking until an organizer confirms its answers

    @property
    def description(self) -> str:
        return f"Run {self.number} ({self.name}) in {self.entry.title}, {self.phase.title}"


@dataclass(frozen=True)
class TeamProgress:
    team: Team
    missing: list[QuestionRecord]  # of the registration questionnaire
    uploads: list[UploadProgress]  # newest first

    @property
    def unanswered_uploads(self) -> list[UploadProgress]:
        return [upload for upload in self.uploads if upload.needs_answers]

    @property
    def needs_answers(self) -> bool:
        is_participating = self.team.status is not TeamStatus.DISQUALIFIED and not self.team.withdrawn_at
        return is_participating and bool(self.missing or self.unanswered_uploads)


def list_progress(
    db: Session,
    competition: Competition,
    answers: AnswerSet,
    teams: Sequence[Team] | None = None,
    only_phase: Phase | None = None,
) -> list[TeamProgress]:
    """For `teams`, or else for every team by name."""
    conditions = [Run.competition_id == competition.id, Run.id == Run.upload_id]
    conditions += [Run.phase_id == only_phase.id] if only_phase else []
    if teams is None:
        query = select(Team).filter_by(competition_id=competition.id).order_by(Team.name_key)
        teams = db.scalars(query.options(selectinload(Team.memberships))).all()
    else:
        conditions.append(Run.team_id.in_([team.id for team in teams]))
    columns = (Run.team_id, Run.phase_id, Run.task_id, Run.id, Run.number, Run.name, Run.is_active)
    rows = db.execute(select(*columns).where(*conditions).order_by(Run.id.desc())).all()
    # An anonymous viewer, so that the result is the same for a team and an organizer.
    get_counted = cache(partial(get_counted_runs, db, Viewer(competition)))
    load_phase_answers = cache(partial(load_answers, db, competition.id))
    uploads = defaultdict(list)
    for team_id, phase_id, task_id, upload_id, number, name, is_active in rows:
        all_missing = answers.list_missing(team_id, upload_id)
        missing = [question for question in all_missing if question.questionnaire is Questionnaire.RUN]
        phase, entry = db.get_one(Phase, phase_id), db.get_one(TaskRow, task_id).entry
        needs_answers = bool(missing) and is_active and phase.is_ranked
        if needs_answers and phase.ranked_run is not RankedRun.BEST:
            needs_answers = get_counted(phase, entry, team_id).get_upload_status(upload_id) != "no"
        is_late = bool(phase.requires_answers and phase.results_at and is_active and not all_missing)
        is_late = is_late and not load_phase_answers(phase).is_complete(team_id, upload_id)
        uploads[team_id].append(
            UploadProgress(upload_id, number, name, is_active, phase, entry, missing, needs_answers, is_late)
        )
    return [TeamProgress(team, answers.list_missing(team.id), uploads[team.id]) for team in teams]


def describe_missing_answers(progress: TeamProgress, max_upload_count: int = 10) -> list[str]:
    """Return a line for the registration and for each upload that lacks answers."""
    uploads = progress.unanswered_uploads
    subjects = [("Registration", progress.missing)] if progress.missing else []
    subjects += [(upload.description, upload.missing) for upload in uploads[:max_upload_count]]
    lines = [f"{subject}: {', '.join(each.label for each in missing)}" for subject, missing in subjects]
    if len(uploads) > max_upload_count:
        lines.append(f"Earlier runs without answers: {len(uploads) - max_upload_count:,}")
    return lines
