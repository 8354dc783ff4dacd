"""When a deadline reminder may be queued or sent. One that is late or outdated is dropped."""

from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from leaderboard.core import clock
from leaderboard.models import Delivery, Phase, QueuedReminder, Team, TeamStatus, User
from leaderboard.policy import schedule

MAX_DELAY = timedelta(hours=1)


def is_reminder_due(deadline: datetime, hours_before: int, timestamp: datetime) -> bool:
    lead_time = timedelta(hours=hours_before)
    return deadline - lead_time <= timestamp < deadline - lead_time + min(MAX_DELAY, lead_time / 4)


def get_expiry_reason(db: Session, delivery: Delivery) -> str | None:
    """Return why `delivery` is a reminder that must no longer be sent, or None."""
    if (reminder := db.scalar(select(QueuedReminder).filter_by(mail_id=delivery.mail_id))) is None:
        return None
    phase, team = db.get_one(Phase, reminder.phase_id), db.get_one(Team, reminder.team_id)
    if schedule.get_deadline(phase, team) != reminder.deadline:
        return "Not sent: the deadline has changed."
    if not is_reminder_due(reminder.deadline, reminder.hours_before, clock.now()):
        return "Not sent: the reminder would be late."
    if team.withdrawn_at or team.status is not TeamStatus.APPROVED or not phase.competition.is_public:
        return "Not sent: the team can no longer submit."
    user = db.get_one(User, delivery.user_id)
    if not user.gets_reminders or user not in team.members:
        return "Not sent: the recipient has turned reminders off or left the team."
    return None
