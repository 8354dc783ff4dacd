"""leaderboard manage imported-phases"""

import click
lazy from sqlalchemy.orm import Session

from leaderboard.commands.output import echo_sanitized
from leaderboard.commands.site_session import OrganizerGroup
lazy from leaderboard.codabench import pending_phases
lazy from leaderboard.policy.viewer import Viewer

imported_phases = OrganizerGroup(
    "imported-phases", help="Assign tasks to the phases of a Codabench bundle whose data was not imported."
)


@imported_phases.command("list")
def list_phases(db: Session, organizer: Viewer) -> None:
    """List the phases that have no task."""
    phases = pending_phases.list_pending_phases(db, organizer)
    lines = [f"{phase.slug}: {pending_phases.describe_phase(phase)}" for phase in phases]
    echo_sanitized("\n".join(lines) or "No imported phase is pending.")


@imported_phases.command("add")
@click.argument("phases", nargs=-1)
@click.option("--task", "tasks", multiple=True, required=True, help="A task or track. Repeat it for several.")
def add_phases(db: Session, organizer: Viewer, phases: tuple[str, ...], tasks: tuple[str, ...]) -> None:
    """Add PHASES, or else all of them, with their imported dates and limits."""
    slugs = phases or [phase.slug for phase in pending_phases.list_pending_phases(db, organizer)]
    pending_phases.resolve_pending_phases(db, organizer, dict.fromkeys(slugs, tasks))
    echo_sanitized(f"Added: {', '.join(slugs) or 'none'}.")


@imported_phases.command("discard")
@click.argument("phases", nargs=-1, required=True)
def discard_phases(db: Session, organizer: Viewer, phases: tuple[str, ...]) -> None:
    """Discard PHASES."""
    pending_phases.resolve_pending_phases(db, organizer, dict.fromkeys(phases, ()))
    echo_sanitized(f"Discarded: {', '.join(phases)}.")
