"""leaderboard manage phases"""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import click
lazy from sqlalchemy.orm import Session

from leaderboard.client.connection import drop_none
from leaderboard.commands.manage import inputs
from leaderboard.commands.output import echo_sanitized, format_deadline, print_json, print_table
from leaderboard.commands.site_session import OrganizerGroup
from leaderboard.core import clock
from scorer.commands.options import json_option
from scorer.report.render.table import Column
lazy from leaderboard.database.transactions import write_transaction
lazy from leaderboard.models import Phase
lazy from leaderboard.models.competitions import list_entries
lazy from leaderboard.phases import service
lazy from leaderboard.policy import schedule
lazy from leaderboard.policy.exposure.guard import warm_search_cache
lazy from leaderboard.policy.viewer import Viewer

NONE = "none"
COLUMNS = [
    Column(name, name)
    for name in ("Name", "Feedback", "Split", "Tasks", "State", "Runs", "Ranked run", "Opens", "Closes")
]


def _parse_quota(value: str) -> int | str:
    return NONE if value == NONE else int(value)


# Each option's name, except `override`, is a field of PhaseSettings.
_settings_options = inputs.combine_options(
    click.option("--opens", "opens_at", metavar="TIME", help="Such as '2030-05-01 09:00'.  [new: now]"),
    click.option("--closes", "closes_at", metavar="TIME|none", help="none requires open feedback."),
    click.option("--zone", help="The time zone: AoE, or a name like Asia/Colombo.  [default: UTC]"),
    click.option(
        "--feedback",
        type=click.Choice(["blind", "live", "open"]),
        help="No score, a leaderboard on the public part, or one on the whole split.  [new: blind]",
    ),
    click.option(
        "--task", "tasks", multiple=True, metavar="NAME", help="A task or a track. Repeatable.  [new: all]"
    ),
    click.option("--split", help="The split to score. Its texts are released at the opening.  [new: test]"),
    click.option("--title", help="[new: from PHASE]"),
    click.option("--max-runs", type=_parse_quota, metavar="N|none", help="Per team and task.  [new: 5]"),
    click.option("--daily-runs", type=_parse_quota, metavar="N|none", help="Per UTC day.  [new: none]"),
    click.option(
        "--ranked-run",
        type=click.Choice(["best", "last", "chosen"]),
        help="Which run ranks a team.  [new: chosen if live, otherwise best]",
    ),
    click.option("--chosen-runs", type=int, metavar="N", help="How many a team may choose.  [new: 2]"),
    click.option(
        "--requires-answers/--no-requires-answers",
        default=None,
        help="Rank only teams that answered the required questions.  [new: no]",
    ),
    click.option(
        "--details/--no-details", "shows_details", default=None, help="Per-class scores, if live.  [new: no]"
    ),
    inputs.override_option,
)


def _parse_changes(zone: str | None, tasks: Sequence[str], **options: Any) -> dict[str, Any]:
    changes = drop_none(options | {"tasks": tasks or None, "zone": zone})
    for name in changes.keys() & {"closes_at", "max_runs", "daily_runs"}:
        changes[name] = None if changes[name] == NONE else changes[name]
    for name in drop_none(changes).keys() & {"opens_at", "closes_at"}:
        changes[name] = inputs.parse_timestamp(changes[name], zone or "UTC")
    return changes


def _build_row(phase: Phase) -> list[Any]:
    runs = f"{phase.max_runs or 'no limit'}" + (f", {phase.daily_runs} a day" if phase.daily_runs else "")
    return [
        *(phase.slug, phase.feedback, phase.split),
        ", ".join(entry.slug for entry in list_entries(phase.tasks)),
        schedule.get_overall_state(phase, None, clock.now()),
        runs,
        phase.ranked_run + ", if answered" * phase.requires_answers,
        phase.opens_at,
        format_deadline(phase.closes_at) if phase.closes_at else "no end",
    ]


def _print_phases(title: str, phase_rows: Sequence[Phase]) -> None:
    notes = [
        f"{phase.slug} is held for {task.slug}. {reason}"
        for phase in phase_rows
        for task in list_entries(phase.tasks)
        if (reason := schedule.get_hold_reason(phase, task, clock.now()))
    ]
    print_table(title, COLUMNS, map(_build_row, phase_rows), notes=notes)


phases = OrganizerGroup("phases", help="Add, edit and close phases.")


@phases.command("list")
@json_option
def list_phases(_db: Session, organizer: Viewer, as_json: bool) -> None:
    """List the phases."""
    if not as_json:
        _print_phases(f"Phases of {organizer.competition.slug}", organizer.competition.phases)
        return
    records = [asdict(service.PhaseSettings.from_phase(phase)) for phase in organizer.competition.phases]
    for record in records:
        del record["zone"]  # used only for editing: the times are in UTC
    print_json(records)


@phases.command("add")
@inputs.phase_argument
@_settings_options
def add_phase(db: Session, organizer: Viewer, phase: str, override: str, **options: Any) -> None:
    """Add a phase. PHASE is its short name."""
    task_slugs = [task.slug for task in organizer.competition.tasks]
    defaults = service.PhaseSettings(phase, phase.capitalize(), task_slugs, clock.now(), None)
    settings = replace(defaults, **_parse_changes(**options))
    _print_phases("Added", [service.save_phase(db, organizer, settings, override=override)])


@phases.command("edit")
@inputs.phase_argument
@_settings_options
def edit_phase(db: Session, organizer: Viewer, phase: str, override: str, **options: Any) -> None:
    """Change the given settings, and keep the others."""
    if not (changes := _parse_changes(**options)):
        raise click.UsageError("Give at least one option to change.")
    warm_search_cache(db, organizer.competition)
    with write_transaction(db):
        phase_row = organizer.get_phase(phase)
        settings = replace(service.PhaseSettings.from_phase(phase_row).unset_default_rule(), **changes)
        service.save_phase(db, organizer, settings, phase_row, override=override)
    _print_phases("Saved", [phase_row])


@phases.command("close")
@inputs.phase_argument
def close_phase(db: Session, organizer: Viewer, phase: str) -> None:
    """Move the deadline to now. Teams' extensions still apply."""
    service.close_phase(db, organizer, organizer.get_phase(phase))
    echo_sanitized(f"The phase {phase} is closed.")


@phases.command("delete")
@inputs.phase_argument
@inputs.yes_option
@inputs.override_option
def delete_phase(db: Session, organizer: Viewer, phase: str, override: str) -> None:
    """Delete a phase that has no runs."""
    service.delete_phase(db, organizer, organizer.get_phase(phase), override=override)
    echo_sanitized(f"The phase {phase} is deleted.")
