"""leaderboard manage pages"""

from pathlib import Path

import click
lazy from sqlalchemy.orm import Session

from leaderboard.commands.manage.inputs import read_file_text, yes_option
from leaderboard.commands.output import echo_sanitized, print_table
from leaderboard.commands.site_session import OrganizerGroup, build_competition_link
from scorer.commands.options import PATH, json_option
from scorer.report.render.table import Column
lazy from leaderboard.competitions import service
lazy from leaderboard.policy.viewer import Viewer

pages = OrganizerGroup("pages", help="Write Markdown pages and announcements.")


@pages.command("list")
@json_option
def list_pages(_db: Session, organizer: Viewer, as_json: bool) -> None:
    """List the pages and announcements."""
    competition = organizer.competition
    rows = [["page", page.slug, page.title] for page in competition.pages]
    rows += [["announcement", str(row.id), row.title] for row in competition.announcements]
    columns = [Column("kind", "Kind"), Column("name", "Name"), Column("title", "Title")]
    print_table(f"Pages of {competition.slug}", columns, rows, as_json=as_json)


@pages.command("save")
@click.argument("name")
@click.argument("file", type=PATH)
@click.option("--title", help="The title of its tab.  [default: the current title, or NAME]")
def save_page(db: Session, organizer: Viewer, name: str, file: Path, title: str | None) -> None:
    """Add or replace the page NAME from a Markdown file."""
    body, slug = read_file_text(file), name.strip().lower()
    page = next((page for page in organizer.competition.pages if page.slug == slug), None)
    title = title or (page.title if page else name.capitalize())
    service.save_page(db, organizer, slug, title, body, page=page)
    echo_sanitized(f"The page is at {build_competition_link(db, organizer, f'pages/{slug}')}")


@pages.command("delete")
@click.argument("name")
@yes_option
def delete_page(db: Session, organizer: Viewer, name: str) -> None:
    """Delete a page."""
    service.delete_page(db, organizer, name)
    echo_sanitized(f"The page {name} is deleted.")


@pages.command("announce")
@click.argument("title")
@click.option("--text", default="", help="The Markdown under the title.")
@click.option("--file", type=PATH, help="Read the Markdown from this file.")
def add_announcement(db: Session, organizer: Viewer, title: str, text: str, file: Path | None) -> None:
    """Add an announcement to the overview."""
    if text and file:
        raise click.UsageError("Give --text or --file, not both.")
    service.add_announcement(db, organizer, title, read_file_text(file) if file else text)
    echo_sanitized("The announcement is on the overview.")


@pages.command("retract")
@click.argument("number", type=int)
def delete_announcement(db: Session, organizer: Viewer, number: int) -> None:
    """Delete the announcement that `list` shows with this number."""
    service.delete_announcement(db, organizer, number)
    echo_sanitized("The announcement is deleted.")
