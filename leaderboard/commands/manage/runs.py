"""leaderboard manage runs"""

from pathlib import Path
from typing import Any

import click
lazy from sqlalchemy.orm import Session

from leaderboard.client.run_files import read_recorded_description, read_run
from leaderboard.commands.manage.inputs import combine_options, yes_option
from leaderboard.commands.output import echo_sanitized, print_json, print_table, write_new_file
from leaderboard.commands.participant import formatting
from leaderboard.commands.site_session import OrganizerGroup
from leaderboard.core import clock
from scorer.commands.options import PATH, json_option
from scorer.report.render.table import Column
lazy from leaderboard.models import Team
lazy from leaderboard.policy.viewer import Viewer
lazy from leaderboard.runs import notices, service, uploads
lazy from leaderboard.runs.api_schemas import RunSchema
lazy from leaderboard.runs.export import build_runs_csv
lazy from leaderboard.storage import run_review
lazy from leaderboard.storage.run_predictions import load_run_content
lazy from leaderboard.teams.administration import get_team

COLUMNS = [Column("id", "Id"), Column("team", "Team"), *formatting.RUN_COLUMNS]

id_argument = click.argument("run_id", metavar="ID", type=click.IntRange(1, 999_999_999))

_upload_options = combine_options(
    click.argument("run", type=PATH),
    click.option("--task", required=True, metavar="NAME", help="The task or track that it labels."),
    click.option("--phase", metavar="NAME", help="Needed if the task has several."),
    click.option("--name", default="", help="The run's name.  [default: the file name]"),
    click.option("--description", help="[default: from RUN.json, if its checksum matches]"),
)


def _enter_run(
    db: Session,
    organizer: Viewer,
    team: Team | None,
    *,
    run: Path,
    task: str,
    phase: str | None,
    name: str,
    description: str | None,
    replace: int | None = None,
) -> None:
    file_name, content = read_run(run)
    description = read_recorded_description(run, content) if description is None else description
    subject = organizer.get_task_or_track(task)
    phase_row = uploads.resolve_entry_phase(organizer, subject, phase)
    upload = uploads.Upload(
        content, file_name, name=name, description=description, replaces=replace, arrived_at=clock.now()
    )
    receipt = uploads.enter_run(db, organizer, subject, phase_row, upload, team=team)
    stored, score_text = receipt.run, ""
    visible_run = service.get_visible_run(db, organizer, stored)
    if visible_run.primary_score:
        part, score = visible_run.primary_score
        score_text = f": {visible_run.metric.name} {score:.4f} on {part.description}"
    echo_sanitized(f"{receipt.message} {stored.name}, id {stored.id}, in {stored.phase.slug}{score_text}.")
    for each in receipt.runs:
        if each.read_summary:
            echo_sanitized(f"{each.task.name_in_track}: " * visible_run.is_track + str(each.read_summary))
    for notice in notices.list_receipt_notices(visible_run):
        echo_sanitized(notice)


runs = OrganizerGroup(
    "runs",
    help="""List, enter and exclude runs, and add baselines.

    ID is the one that `list` shows.
    """,
)


@runs.command("list")
@click.option("--task", metavar="NAME", help="Filter by task or track.")
@click.option("--phase", metavar="NAME", help="Filter by phase.")
@click.option("--team", metavar="NAME", help="Filter by team.")
@click.option(
    "--flagged", is_flag=True, help="Only runs whose files would now be rejected or read differently."
)
@json_option
def list_runs(
    db: Session,
    organizer: Viewer,
    *,
    task: str | None,
    phase: str | None,
    team: str | None,
    flagged: bool,
    as_json: bool,
) -> None:
    """List runs, newest first, with scores that may be hidden from teams."""
    run_review.review_runs(db, organizer.competition.id)
    filters = service.build_run_filter(
        organizer, task, phase, get_team(db, organizer, team) if team else None
    )
    records = [
        RunSchema.from_visible_run(visible_run).model_dump(mode="json")
        for visible_run in service.list_runs(db, organizer, filters)
    ]
    records = [run for run in records if run["reader_problem"] or not flagged]
    if as_json:
        print_json(records)
        return
    rows = ([run["id"], run["team"] or "Baseline", *formatting.build_run_row(run)] for run in records)
    flagged_runs = [run for run in records if run["reader_problem"]]
    notes = [f"Id {run['id']} keeps its score. {run['reader_problem']}" for run in flagged_runs]
    print_table(f"Runs of {organizer.competition.slug}", COLUMNS, rows, notes=notes)


@runs.command("scores")
@click.option("--out", type=PATH, required=True, metavar="FILE", help="A new CSV file.")
def export_scores(db: Session, organizer: Viewer, out: Path) -> None:
    """Write every run and its scores, which may be hidden from teams, as CSV."""
    write_new_file(out, build_runs_csv(db, organizer), private=True)


@runs.command("rescore")
def rescore_runs(db: Session, organizer: Viewer) -> None:
    """Recompute all scores, after installing or upgrading a custom metric."""
    echo_sanitized(f"Runs rescored: {service.rescore_all_runs(db, organizer):,}.")


@runs.command("baseline")
@_upload_options
def add_baseline(db: Session, organizer: Viewer, **options: Any) -> None:
    """Add a baseline, which leaderboards mark and do not rank."""
    _enter_run(db, organizer, None, **options)


@runs.command("enter")
@click.option("--team", required=True, metavar="NAME", help="The team that owns the run.")
@_upload_options
@click.option("--replace", type=int, metavar="NUMBER", help="In a blind phase, the team's run to replace.")
def enter_team_run(db: Session, organizer: Viewer, team: str, **options: Any) -> None:
    """Enter a run for a team. Its quota applies; the deadline does not."""
    _enter_run(db, organizer, get_team(db, organizer, team), **options)


@runs.command("exclude")
@id_argument
@click.option("--reason", required=True, help="Shown to the run's team.")
def exclude_run(db: Session, organizer: Viewer, run_id: int, reason: str) -> None:
    """Stop a run from counting. It is kept, and still uses quota."""
    run = service.get_run(db, organizer, run_id)
    service.exclude_run(db, organizer, run, reason)
    echo_sanitized(f"{run.name}, of {run.team.name if run.team else 'the baselines'}, is excluded.")


@runs.command("reinstate")
@id_argument
def reinstate_run(db: Session, organizer: Viewer, run_id: int) -> None:
    """Undo a run's exclusion."""
    run = service.get_run(db, organizer, run_id)
    service.reinstate_run(db, organizer, run)
    echo_sanitized(f"{run.name} is no longer excluded.")


@runs.command("export")
@id_argument
@click.option("--out", type=PATH, required=True, metavar="FILE", help="A new file.")
def export_run(db: Session, organizer: Viewer, run_id: int, out: Path) -> None:
    """Write a run's file, as it was uploaded."""
    write_new_file(out, load_run_content(db, service.get_run(db, organizer, run_id).id))


@runs.command("delete")
@id_argument
@yes_option
def delete_baseline(db: Session, organizer: Viewer, run_id: int) -> None:
    """Delete a baseline, before the results. A team's run is kept."""
    service.delete_baseline(db, organizer, service.get_run(db, organizer, run_id))
    echo_sanitized("The baseline is deleted.")
