"""How many hours before a deadline a competition reminds its teams."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from leaderboard.database.transactions import write_transaction
from leaderboard.models import ReminderSchedule
from leaderboard.policy.audit_log import log_organizer_action
from leaderboard.policy.viewer import Viewer
from scorer.errors import InputError
from scorer.messages import format_count

DEFAULT_HOURS = (72, 24)
MAX_HOURS = 720
MAX_REMINDERS = 5


def get_reminder_hours(db: Session, competition_id: int) -> list[int]:
    """Earliest reminder first. Empty if reminders are off."""
    schedule = db.get(ReminderSchedule, competition_id)
    return list(schedule.hours_before if schedule else DEFAULT_HOURS)


def save_reminder_hours(db: Session, organizer: Viewer, hours: Sequence[int]) -> None:
    hours = sorted(set(hours), reverse=True)
    if len(hours) > MAX_REMINDERS:
        raise InputError(f"A deadline can have at most {MAX_REMINDERS} reminders; got {len(hours):,}.")
    if invalid := [hour for hour in hours if not 1 <= hour <= MAX_HOURS]:
        raise InputError(f"A reminder must be 1 to {MAX_HOURS} hours before the deadline; got {invalid[0]}.")
    with write_transaction(db):
        if hours != get_reminder_hours(db, organizer.competition.id):
            db.merge(ReminderSchedule(competition_id=organizer.competition.id, hours_before=hours))
            log_organizer_action(
                db, organizer, f"Set the deadline reminders: {describe_reminder_hours(hours)}"
            )


def parse_reminder_hours(text: str) -> list[int]:
    """Parse whole hours that are separated by commas or spaces. "" and "none" give none."""
    words = [] if text.strip().lower() == "none" else text.replace(",", " ").split()
    for word in words:
        if not (word.isdecimal() and len(word) < 10):
            raise InputError(f"Give whole hours, such as 72, 24; got {word[:20]!r}.")
    return [int(word) for word in words]


def describe_reminder_hours(hours: Sequence[int]) -> str:
    if not hours:
        return "none"
    return f"{' and '.join(format_count(hour, 'hour') for hour in hours)} before each deadline"
