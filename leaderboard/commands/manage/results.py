"""leaderboard manage results"""

from datetime import datetime

import click
lazy from sqlalchemy.orm import Session

from leaderboard.commands.manage import inputs, result_files
from leaderboard.commands.output import echo_sanitized, format_local_time, print_table
from leaderboard.commands.site_session import OrganizerGroup, build_competition_link
from leaderboard.core import clock
from scorer.commands.options import json_option
from scorer.messages import format_count
from scorer.report.render.table import Column
lazy from leaderboard.models import Phase
lazy from leaderboard.policy.viewer import Viewer
lazy from leaderboard.releases import loading, readiness, service
lazy from leaderboard.runs.service import count_flagged_runs
lazy from leaderboard.teams import withdrawal
lazy from leaderboard.teams.administration import get_team
lazy from scorer.report.render.ranking_tables import build_ranking_table, build_result_notes, format_caption
lazy from scorer.report.render.summary_tables import build_overall_tables
lazy from scorer.report.render.track_tables import build_task_winners_table, build_team_tasks_table

at_option = click.option("--at", metavar="TIME", help="Such as '2030-06-01 12:00'.  [default: now]")
_yes_option = click.option("--yes", is_flag=True, help="Do not ask for confirmation.")


def _parse_scheduled_time(at: str | None, zone: str) -> datetime | None:
    return None if at in (None, "now") else inputs.parse_timestamp(str(at), zone)


def _confirm_release(subject: str, release_at: datetime | None) -> None:
    if release_at:
        time = format_local_time(release_at)
        echo_sanitized(f"This releases {subject} on {time}. Until then, `results cancel` undoes it.")
    else:
        echo_sanitized(f"This releases {subject}. Once public, that cannot be undone.")
    click.confirm("Continue?", abort=True)


def _print_release(loaded: loading.LoadedRelease) -> None:
    results, names, tables = loaded.results, loaded.names, []
    for ranking in (ranking for result in results for ranking in result.rankings.values()):
        caption, notes = format_caption(ranking, loaded.version_label), build_result_notes(ranking, names)
        tables.append(build_ranking_table(ranking.by_team, names, caption, notes=notes))
        if ranking.tasks:
            tables += [build_team_tasks_table(ranking, names), build_task_winners_table(ranking, names)]
    tables += build_overall_tables(results, names)
    tables += [loaded.changes_table] if loaded.release.number > 1 else []
    echo_sanitized("\n".join(table.to_text() for table in tables))


def _print_warnings(db: Session, organizer: Viewer, phase: Phase) -> None:
    for warning in readiness.list_warnings(db, phase):
        echo_sanitized(warning, err=True)
    if run_count := count_flagged_runs(db, organizer):
        runs = format_count(run_count, "stored run")
        command = f"leaderboard manage runs list {organizer.competition.slug} --flagged"
        echo_sanitized(f"{runs} would now be rejected or read differently: see `{command}`.", err=True)


results = OrganizerGroup(
    "results",
    commands=dict(result_files.group.commands),
    help="Preview, release and correct results, and export them.",
)


@results.command("list")
@json_option
def list_releases(db: Session, organizer: Viewer, as_json: bool) -> None:
    """List every phase's releases and preview."""
    columns = [Column("phase", "Phase"), Column("number", "Release", "integer"), Column("state", "State")]
    columns += [Column("shown_at", "Published"), Column("gold_at", "Gold released"), Column("note", "Note")]
    rows, notes = [], []
    for phase in organizer.competition.phases:
        for release in service.list_releases(db, phase):
            state = "scheduled" if release.published_at else "preview"
            if release.is_published(clock.now()):
                state = "shown"
            rows.append(
                [phase.slug, release.number, state, release.published_at, phase.gold_at, release.note]
            )
        if service.get_release_status(db, organizer, phase).is_outdated:
            notes.append(f"The runs or labels that count in {phase.slug} have changed since its last row.")
    print_table(f"Releases of {organizer.competition.slug}", columns, rows, notes=notes, as_json=as_json)


@results.command("preview")
@inputs.phase_argument
def preview_results(db: Session, organizer: Viewer, phase: str) -> None:
    """Compute and print the next release. Only organizers see it."""
    preview = service.create_preview(db, organizer, organizer.get_phase(phase))
    _print_release(loading.load_release(db, organizer, preview.phase, preview.number))
    _print_warnings(db, organizer, preview.phase)
    url = build_competition_link(db, organizer, f"results/{phase}/{preview.number}")
    echo_sanitized(f"Organizers can read it at {url}", err=True)


@results.command("release")
@inputs.phase_argument
@at_option
@inputs.zone_option
@click.option("--note", default="", help="Shown with the results. A correction needs one.")
@inputs.override_option
@_yes_option
def release_results(
    db: Session,
    organizer: Viewer,
    *,
    phase: str,
    at: str | None,
    zone: str,
    note: str,
    override: str,
    yes: bool,
) -> None:
    """Release the preview, now or at a set time.

    With no preview, this computes the results first. A preview is rejected if runs or labels have changed.
    """
    phase_row, publish_at = organizer.get_phase(phase), _parse_scheduled_time(at, zone)
    if not yes:
        _confirm_release(f"the results of {phase_row.title}", publish_at)
    if preview := service.get_release_status(db, organizer, phase_row).pending_release:
        release = service.release_preview(
            db, organizer, phase_row, preview.sha256, note=note, publish_at=publish_at, override=override
        )
    else:
        release = service.publish_results(
            db, organizer, phase_row, note=note, publish_at=publish_at, override=override
        )
    for result in loading.load_release(db, organizer, phase_row, release.number).results:
        for notice in result.notes:
            echo_sanitized(notice)
    _print_warnings(db, organizer, phase_row)
    url = build_competition_link(db, organizer, f"results/{phase}/{release.number}")
    schedule = f" from {format_local_time(publish_at)}" if publish_at else ""
    echo_sanitized(f"Release {release.number} is at {url}{schedule}")


@results.command("gold")
@inputs.phase_argument
@at_option
@inputs.zone_option
@inputs.override_option
@_yes_option
def release_gold(
    db: Session, organizer: Viewer, *, phase: str, at: str | None, zone: str, override: str, yes: bool
) -> None:
    """Release the gold labels and each team's own errors.

    Teams never get them before the results.
    """
    phase_row, release_at = organizer.get_phase(phase), _parse_scheduled_time(at, zone)
    if not yes:
        _confirm_release(f"the gold of {phase_row.title}", release_at)
    gold_at = service.release_gold(db, organizer, phase_row, release_at, override=override)
    echo_sanitized(f"Teams have the labels from {format_local_time(gold_at)}.")


@results.command("cancel")
@inputs.phase_argument
@click.option("--gold", "gold_only", is_flag=True, help="Cancel only the scheduled gold.")
def cancel_release(db: Session, organizer: Viewer, phase: str, gold_only: bool) -> None:
    """Cancel a scheduled release, which becomes a preview again."""
    cancel = service.cancel_gold if gold_only else service.cancel_release
    cancel(db, organizer, organizer.get_phase(phase))
    echo_sanitized("The gold stays hidden." if gold_only else "The release is a preview again.")


@results.command("discard")
@inputs.phase_argument
def discard_preview(db: Session, organizer: Viewer, phase: str) -> None:
    """Delete the preview."""
    service.discard_preview(db, organizer, organizer.get_phase(phase))
    echo_sanitized("The preview is discarded.")


@results.command("withdraw")
@click.argument("team")
@click.option("--undo", is_flag=True, help="Reinstate the team.")
def withdraw_team(db: Session, organizer: Viewer, team: str, undo: bool) -> None:
    """Withdraw a team.

    It leaves the rankings that are not yet final, and is masked in those that are.
    """
    team_row = get_team(db, organizer, team)
    (withdrawal.undo_withdrawal if undo else withdrawal.withdraw_team)(db, organizer, team_row)
    echo_sanitized(f"{team_row.name} {'is reinstated' if undo else 'has withdrawn'}.")
