"""leaderboard manage competitions"""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click
lazy from sqlalchemy import select
lazy from sqlalchemy.orm import Session

from leaderboard.client.connection import drop_none
from leaderboard.client.run_files import read_file_bytes
from leaderboard.commands.manage import inputs
from leaderboard.commands.output import (
    echo_sanitized,
    print_json,
    print_table,
    reject_existing_path,
    write_new_file,
)
from leaderboard.commands.site_session import OrganizerGroup, build_competition_link, open_site
from scorer.commands.options import PATH, json_option
from scorer.report.render.table import Column
lazy from leaderboard.competitions import bundles, deletion, service
lazy from leaderboard.database.transactions import write_transaction
lazy from leaderboard.models import Competition
lazy from leaderboard.policy import audit_log
lazy from leaderboard.policy.viewer import Viewer

# Each option's name is a field of CompetitionSettings.
_settings_options = inputs.combine_options(
    click.option("--title", help="The title on the site's pages."),
    click.option("--summary", help="One sentence for the home page."),
    click.option("--overview", type=PATH, metavar="FILE", help="Markdown for the overview page."),
    click.option("--agreement", type=PATH, metavar="FILE", help="Markdown to accept before a download."),
    click.option("--registration", type=click.Choice(["open", "approval", "closed"]), help="[new: open]"),
    click.option("--team-size", type=int, help="The maximum number of members.  [new: 5]"),
    click.option("--offensive/--not-offensive", default=None, help="Warn of offensive language.  [new: yes]"),
)


def _parse_changes(options: dict[str, Any]) -> dict[str, Any]:
    return {
        name: inputs.read_file_text(value) if isinstance(value, Path) else value
        for name, value in drop_none(options).items()
    }


def _print_next_steps(competition: Competition) -> None:
    slug = competition.slug
    echo_sanitized(f"{slug} is a draft, which only its organizers see. Next:")
    if not competition.tasks:
        echo_sanitized(f"  leaderboard manage tasks add {slug} TASK_DIRECTORY")
    if not competition.phases:
        echo_sanitized(f"  leaderboard manage phases add {slug} evaluation --closes TIME")
    echo_sanitized(f"  leaderboard manage organizers invite {slug}")
    echo_sanitized(f"  leaderboard manage competitions open {slug}")


competitions = OrganizerGroup(
    "competitions", help="Create, open, rename, delete, export and import competitions."
)


@competitions.command("list", cls=click.Command)
@json_option
def list_competitions(as_json: bool) -> None:
    """List every competition, including drafts."""
    columns = [
        Column("slug", "Name"),
        Column("title", "Title"),
        Column("is_public", "Public", "flag"),
        Column("registration", "Registration"),
    ]
    query = select(Competition.slug, Competition.title, Competition.is_public, Competition.registration)
    with open_site() as db:
        print_table("Competitions", columns, db.execute(query.order_by(Competition.id)), as_json=as_json)


@competitions.command("create", cls=click.Command)
@click.argument("competition")
@_settings_options
def create_competition(competition: str, **options: Any) -> None:
    """Create a draft. COMPETITION is its short name, used in URLs."""
    settings = replace(service.CompetitionSettings(title=competition), **_parse_changes(options))
    with open_site(create=True) as db:
        _print_next_steps(service.create_competition(db, None, competition, settings).competition)


@competitions.command("settings")
@_settings_options
@json_option
def edit_settings(db: Session, organizer: Viewer, as_json: bool, **options: Any) -> None:
    """Change the given settings, and print all settings."""
    if changes := _parse_changes(options):
        with write_transaction(db):
            current = service.CompetitionSettings.from_competition(organizer.competition)
            service.update_settings(db, organizer, replace(current, **changes))
    values = asdict(service.CompetitionSettings.from_competition(organizer.competition))
    if as_json:
        print_json(values)
        return
    for name in ("overview", "agreement"):
        values[name] = f"{len(values[name]):,} characters" if values[name] else "none"
    columns = [Column("name", "Setting"), Column("value", "Value")]
    print_table(f"Settings of {organizer.competition.slug}", columns, values.items())


@competitions.command("open")
@click.option("--undo", is_flag=True, help="Make it a draft again.")
@inputs.override_option
def open_competition(db: Session, organizer: Viewer, undo: bool, override: str) -> None:
    """Make a competition public, unless a test set is exposed or compromised."""
    service.set_public(db, organizer, not undo, override=override)
    status = "a draft again." if undo else f"at {build_competition_link(db, organizer)}"
    echo_sanitized(f"{organizer.competition.slug} is {status}")


@competitions.command("rename")
@click.argument("new_name")
def rename_competition(db: Session, organizer: Viewer, new_name: str) -> None:
    """Change a draft's short name, which is in its URLs."""
    old_name = organizer.competition.slug
    service.rename_competition(db, organizer, new_name)
    echo_sanitized(f"{old_name} is now {organizer.competition.slug}.")


@competitions.command("delete")
@inputs.yes_option
def delete_competition(db: Session, organizer: Viewer) -> None:
    """Delete a draft that has no teams, with all its data."""
    slug = organizer.competition.slug
    deletion.delete_competition(db, organizer)
    echo_sanitized(f"{slug} is deleted.")


@competitions.command("export")
@click.option("--out", type=PATH, required=True, metavar="ZIP", help="A new private file.")
def export_competition(db: Session, organizer: Viewer, out: Path) -> None:
    """Write the competition's definition as a bundle.

    A bundle contains the settings, pages, phases, questionnaires, tracks, tasks with their hidden labels, and
    the record of exposed items. It contains no accounts or runs.
    """
    reject_existing_path(out)
    write_new_file(out, bundles.export_bundle(db, organizer), private=True)


@competitions.command("import", cls=click.Command)
@click.argument("bundle", type=PATH)
@click.option("--name", default="", help="The short name.  [default: from the bundle]")
@click.option("--shift-days", type=int, default=0, help="Shift the phases. 364 keeps the weekdays.")
def import_competition(bundle: Path, name: str, shift_days: int) -> None:
    """Create a draft from an exported bundle."""
    content = read_file_bytes(bundle)
    with open_site(create=True) as db:
        _print_next_steps(bundles.import_bundle(db, None, content, name, shift_days).competition)


@competitions.command("log")
@json_option
def print_audit_log(db: Session, organizer: Viewer, as_json: bool) -> None:
    """Print the audit log, oldest first."""
    rows = [
        [entry.created_at, entry.user.email if entry.user else "command line", entry.action]
        for entry in reversed(audit_log.list_entries(db, organizer))
    ]
    columns = [Column("time", "Time"), Column("who", "User"), Column("action", "Action", "prose")]
    print_table(f"Log of {organizer.competition.slug}", columns, rows, as_json=as_json)
