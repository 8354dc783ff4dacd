"""Queue the deadline reminders that are due. Every worker's mail sender calls this on each poll.

What is due follows from the phases and the current time, so a moved deadline needs no rescheduling.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import batched
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from leaderboard.core import clock
from leaderboard.core.settings import Settings
from leaderboard.database.transactions import write_transaction
from leaderboard.mail import outbox
from leaderboard.mail.reminder_expiry import is_reminder_due
from leaderboard.models import Competition, Grant, Phase, QueuedReminder, Team, TeamStatus
from leaderboard.policy import schedule
from leaderboard.reminders.message import build_reminder
from leaderboard.reminders.settings import MAX_HOURS, get_reminder_hours

TEAMS_PER_TRANSACTION = 20  # so that no upload waits long for the write lock


class DueReminder(NamedTuple):
    phase: Phase
    deadline: datetime
    hours_before: int
    team: Team


def queue_due_reminders(db: Session, settings: Settings) -> None:
    for reminders in batched(list(_find_due_reminders(db)), TEAMS_PER_TRANSACTION, strict=False):
        _queue_reminders(db, settings, reminders)


def _find_due_reminders(db: Session) -> Iterator[DueReminder]:
    now = clock.now()
    horizon = now + timedelta(hours=MAX_HOURS)
    is_near = Phase.closes_at.between(now, horizon) | Phase.grants.any(Grant.closes_at.between(now, horizon))
    for phase in db.scalars(select(Phase).join(Competition).where(Competition.is_public, is_near)).all():
        deadlines = {phase.closes_at, *(grant.closes_at for grant in phase.grants)}
        for hours_before in get_reminder_hours(db, phase.competition_id):
            for deadline in deadlines:
                if deadline and is_reminder_due(deadline, hours_before, now):
                    for team in _list_unreminded_teams(db, phase, deadline, hours_before):
                        yield DueReminder(phase, deadline, hours_before, team)


def _list_unreminded_teams(
    db: Session, phase: Phase, deadline: datetime, hours_before: int, team_id: int | None = None
) -> list[Team]:
    reminded_ids = select(QueuedReminder.team_id).filter_by(
        phase_id=phase.id, deadline=deadline, hours_before=hours_before
    )
    query = select(Team).filter_by(
        competition_id=phase.competition_id, status=TeamStatus.APPROVED, withdrawn_at=None
    )
    query = query.where(Team.id.not_in(reminded_ids), *([Team.id == team_id] if team_id else []))
    return [
        team
        for team in db.scalars(query.order_by(Team.id))
        if schedule.get_deadline(phase, team) == deadline
        and schedule.get_overall_state(phase, team, clock.now()) is schedule.PhaseState.OPEN
    ]


def _queue_reminders(db: Session, settings: Settings, reminders: Sequence[DueReminder]) -> None:
    messages = [build_reminder(db, settings, each.phase, each.team, each.deadline) for each in reminders]
    with write_transaction(db):
        for (phase, deadline, hours_before, team), (subject, body) in zip(reminders, messages, strict=True):
            # Another worker may have queued it meanwhile, or the deadline may have moved.
            if not _list_unreminded_teams(db, phase, deadline, hours_before, team.id):
                continue
            row = QueuedReminder(
                phase_id=phase.id, deadline=deadline, hours_before=hours_before, team_id=team.id
            )
            if recipients := [member for member in team.members if member.gets_reminders]:
                row.mail_id = outbox.queue_mail(db, recipients, subject, body, phase.competition).id
            db.add(row)
