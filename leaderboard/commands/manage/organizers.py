"""leaderboard manage organizers"""

import click
lazy from sqlalchemy.orm import Session

from leaderboard.commands.output import echo_sanitized, print_table
from leaderboard.commands.site_session import OrganizerGroup, build_site_link
from scorer.commands.options import json_option
from scorer.errors import InputError
from scorer.report.render.table import Column
lazy from leaderboard.accounts import invitations
lazy from leaderboard.accounts.service import find_user, get_user
lazy from leaderboard.policy.viewer import Viewer

organizers = OrganizerGroup("organizers", help="Set who may manage a competition in the browser.")


@organizers.command("list")
@json_option
def list_organizers(_db: Session, organizer: Viewer, as_json: bool) -> None:
    """List a competition's organizers."""
    rows = [[user.name, user.email] for user in organizer.competition.organizers]
    columns = [Column("name", "Name"), Column("email", "Email")]
    print_table(f"Organizers of {organizer.competition.slug}", columns, rows, as_json=as_json)


@organizers.command("invite")
def invite_organizer(db: Session, organizer: Viewer) -> None:
    """Print a one-time link that grants an organizer's rights."""
    echo_sanitized(build_site_link(db, f"/invitation/{invitations.invite_organizer(db, organizer)}"))
    message = "Whoever opens it first, within a week, becomes an organizer and can read the hidden labels."
    echo_sanitized(message, err=True)


@organizers.command("add")
@click.argument("email")
def add_organizer(db: Session, organizer: Viewer, email: str) -> None:
    """Make the account with this email an organizer.

    Anyone can sign up with any email, so prefer `invite` unless you know who owns the account.
    """
    if (user := find_user(db, email)) is None:
        command = f"leaderboard manage organizers invite {organizer.competition.slug}"
        raise InputError(f"No account has the email {email}. `{command}` prints a link that creates one.")
    invitations.add_organizer(db, organizer, user)
    echo_sanitized(f"{user.name} <{user.email}> organizes {organizer.competition.slug}.")


@organizers.command("remove")
@click.argument("email")
def remove_organizer(db: Session, organizer: Viewer, email: str) -> None:
    """Revoke an organizer's rights."""
    user = get_user(db, email)
    if user not in organizer.competition.organizers:
        raise InputError(f"{user.email} is not an organizer of {organizer.competition.slug}.")
    invitations.remove_organizer(db, organizer, user.id)
    echo_sanitized(f"{user.email} no longer organizes {organizer.competition.slug}.")
