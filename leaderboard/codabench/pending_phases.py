"""Keep the imported phases that have no task yet, until an organizer assigns one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pydantic import TypeAdapter
from sqlalchemy import select
from sqlalchemy.orm import Session

from leaderboard.core.errors import NotFound
from leaderboard.database.transactions import write_transaction
from leaderboard.models import PendingPhase
from leaderboard.phases.service import PhaseSettings, save_phase
from leaderboard.policy.audit_log import log_organizer_action
from leaderboard.policy.viewer import Viewer
from scorer.errors import prefix_errors
from scorer.messages import format_count, quote_value


def store_pending_phase(db: Session, organizer: Viewer, settings: PhaseSettings) -> None:
    values = TypeAdapter(PhaseSettings).dump_python(settings, mode="json")
    with write_transaction(db):
        db.add(PendingPhase(competition_id=organizer.competition.id, settings=values))


def list_pending_phases(db: Session, organizer: Viewer) -> list[PhaseSettings]:
    return [settings for _, settings in _load_rows(db, organizer).values()]


def resolve_pending_phases(db: Session, organizer: Viewer, tasks: Mapping[str, Sequence[str]]) -> None:
    """Add each phase in `tasks`, by slug, with its tasks or tracks. One with an empty list is discarded."""
    with write_transaction(db):
        rows = _load_rows(db, organizer)
        for slug, task_slugs in tasks.items():
            if slug not in rows:
                raise NotFound(
                    f"There is no imported phase {quote_value(slug)}. Pending: {', '.join(rows) or 'none'}."
                )
            row, settings = rows[slug]
            db.delete(row)
            if not task_slugs:
                log_organizer_action(db, organizer, f"Discarded the imported phase {slug}")
                continue
            with prefix_errors(f"The phase {quote_value(settings.title)}"):
                save_phase(db, organizer, replace(settings, tasks=task_slugs))


def describe_phase(settings: PhaseSettings) -> str:
    limits = [format_count(settings.max_runs, "run") if settings.max_runs else "no limit on runs"]
    limits += [f"{settings.daily_runs:,} a day"] if settings.daily_runs else []
    return f"{settings.feedback} on {settings.split}, {settings.format_dates()}, {', '.join(limits)}"


def _load_rows(db: Session, organizer: Viewer) -> dict[str, tuple[PendingPhase, PhaseSettings]]:
    organizer.require_organizer()
    query = select(PendingPhase).filter_by(competition_id=organizer.competition.id).order_by(PendingPhase.id)
    return {
        row.settings["slug"]: (row, TypeAdapter(PhaseSettings).validate_python(row.settings))
        for row in db.scalars(query)
    }
