"""leaderboard manage teams"""

import sys
from pathlib import Path
from typing import Any

import click
lazy from sqlalchemy.orm import Session

from leaderboard.client.connection import drop_none
from leaderboard.commands.manage import inputs
from leaderboard.commands.output import echo_sanitized, format_deadline, print_table, write_new_file
from leaderboard.commands.site_session import OrganizerGroup, build_competition_link
from scorer.commands.options import PATH, json_option
from scorer.messages import format_count
from scorer.report.render.table import Column
lazy from leaderboard.accounts.service import get_user
lazy from leaderboard.core.settings import load_settings
lazy from leaderboard.database.transactions import write_transaction
lazy from leaderboard.mail import outbox
lazy from leaderboard.mail.delivery import send_mail_now
lazy from leaderboard.models import Mail
lazy from leaderboard.phases.service import save_grant
lazy from leaderboard.policy import schedule
lazy from leaderboard.policy.viewer import Viewer
lazy from leaderboard.reminders import settings as reminders
lazy from leaderboard.teams import administration, notifications
lazy from leaderboard.teams.service import update_team

team_argument = click.argument("team")


teams = OrganizerGroup(
    "teams",
    help="""Add, approve, disqualify, extend and mail teams.

    TEAM is a team's name, case-insensitive.
    """,
)


@teams.command("list")
@json_option
def list_teams(db: Session, organizer: Viewer, as_json: bool) -> None:
    """List the teams, with those awaiting approval first."""
    columns = [
        Column("name", "Team"),
        Column("affiliation", "Affiliation"),
        Column("status", "Status"),
        Column("members", "Members", "integer"),
        Column("runs", "Runs", "integer"),
    ]
    run_counts = administration.count_runs_by_team(db, organizer)
    rows = [
        [team.name, team.affiliation, team.effective_status, len(team.members), run_counts.get(team.id, 0)]
        for team in administration.list_teams(db, organizer)
    ]
    print_table(f"Teams of {organizer.competition.slug}", columns, rows, as_json=as_json)


@teams.command("add")
@team_argument
@click.option("--affiliation", default="", help="For the roster and the results.")
def add_team(db: Session, organizer: Viewer, team: str, affiliation: str) -> None:
    """Add a team with no members, for example for runs sent by mail."""
    echo_sanitized(f"{administration.create_team(db, organizer, team, affiliation).name} is added.")


@teams.command("invite")
@team_argument
def invite_member(db: Session, organizer: Viewer, team: str) -> None:
    """Print a one-time link that adds a member to a team."""
    team_row = administration.get_team(db, organizer, team)
    secret = administration.invite_member(db, organizer, team_row)
    echo_sanitized(build_competition_link(db, organizer, f"join/{secret}"))
    echo_sanitized(f"Whoever opens it first, within a week, joins {team_row.name}.", err=True)


@teams.command("edit")
@team_argument
@click.option("--name", help="The new name.")
@click.option("--affiliation", help="For the roster and the results.")
@click.option("--description", help="The system description, published with the results.")
@click.option("--anonymous/--named", default=None, help="On leaderboards and in the results.")
def edit_team(db: Session, organizer: Viewer, team: str, **details: Any) -> None:
    """Change the given details of a team."""
    if not (changes := drop_none(details)):
        raise click.UsageError("Give at least one option to change.")
    with write_transaction(db):
        team_row = administration.get_team(db, organizer, team)
        current = {name: getattr(team_row, name) for name in details}
        update_team(db, organizer, team=team_row, **current | changes)
    echo_sanitized("The team's details are saved.")


@teams.command("approve")
@click.argument("names", metavar="TEAM...", nargs=-1, required=True)
@click.option("--reason", default="", help="For the log and the team's mail.")
def approve_teams(db: Session, organizer: Viewer, names: tuple[str, ...], reason: str) -> None:
    """Approve teams, and mail them. This also undoes a disqualification."""
    for team in [administration.get_team(db, organizer, name) for name in names]:
        administration.approve_team(db, organizer, team, reason, settings=load_settings())
        echo_sanitized(f"{team.name} is approved.")


@teams.command("disqualify")
@team_argument
@click.option("--reason", required=True, help="For the log, and shown and mailed to the team.")
def disqualify_team(db: Session, organizer: Viewer, team: str, reason: str) -> None:
    """Remove a team from the leaderboards. Its runs are kept."""
    team_row = administration.get_team(db, organizer, team)
    administration.disqualify_team(db, organizer, team_row, reason, settings=load_settings())
    echo_sanitized(f"{team_row.name} is disqualified.")


@teams.command("grant")
@team_argument
@inputs.phase_argument
@click.option("--runs", type=int, metavar="N", help="The total of extra runs per task. 0 revokes them.")
@click.option("--until", metavar="TIME|none", help="A later deadline. Results wait until it has passed.")
@inputs.zone_option
def grant_extension(
    db: Session, organizer: Viewer, *, team: str, phase: str, runs: int | None, until: str | None, zone: str
) -> None:
    """Give one team more runs or time in a phase.

    An omitted option keeps its previous value.
    """
    if runs is None and until is None:
        raise click.UsageError("Give --runs, --until or both.")
    closes_at = None if until in (None, "none") else inputs.parse_timestamp(str(until), zone)
    with write_transaction(db):
        team_row, phase_row = administration.get_team(db, organizer, team), organizer.get_phase(phase)
        if grant := schedule.find_grant(phase_row, team_row):
            runs = grant.extra_runs if runs is None else runs
            closes_at = grant.closes_at if until is None else closes_at
        save_grant(db, organizer, phase_row, team_row, extra_runs=runs or 0, closes_at=closes_at)
    extension = f"until {format_deadline(closes_at)}" if closes_at else "and no extra time"
    echo_sanitized(f"In {phase}, {team_row.name} has {format_count(runs or 0, 'extra run')}, {extension}.")


@teams.command("remove-member")
@team_argument
@click.argument("email")
def remove_member(db: Session, organizer: Viewer, team: str, email: str) -> None:
    """Remove a member from a team."""
    team_row, user = administration.get_team(db, organizer, team), get_user(db, email)
    administration.remove_member(db, organizer, team_row, user.id, settings=load_settings())
    echo_sanitized(f"{user.email} is no longer in {team_row.name}.")


@teams.command("roster")
@click.option("--out", type=PATH, metavar="CSV", help="A new file.  [default: standard output]")
def export_roster(db: Session, organizer: Viewer, out: Path | None) -> None:
    """Write every member, with team and affiliation, as CSV."""
    content = administration.build_roster_csv(db, organizer)
    write_new_file(out, content, private=True) if out else click.echo(content, nl=False)


@teams.command("mail")
@click.argument("file", type=PATH)
@click.option("--subject", required=True, help="It follows the competition's title.")
def send_mail(db: Session, organizer: Viewer, file: Path, subject: str) -> None:
    """Mail the text of FILE to every member of every team.

    Each gets a separate message. The exit status is 1 if anyone has not been reached yet. Do not run
    the command again then: the server retries what is still queued, and `outbox` shows the status.
    """
    mail = notifications.queue_team_mail(db, organizer, load_settings(), subject, inputs.read_file_text(file))
    _send_and_report(db, mail)


@teams.command("reminders")
@click.option("--hours", metavar="N,N|none", help="How long before each deadline.  [new: 72,24]")
def edit_reminders(db: Session, organizer: Viewer, hours: str | None) -> None:
    """Show or change when teams are mailed before a deadline."""
    if hours is not None:
        reminders.save_reminder_hours(db, organizer, reminders.parse_reminder_hours(hours))
    stored_hours = reminders.get_reminder_hours(db, organizer.competition.id)
    echo_sanitized(f"Reminders: {reminders.describe_reminder_hours(stored_hours)}.")
    if stored_hours and not load_settings().sends_mail:
        echo_sanitized("They are sent only by a server that has PODIUM_SMTP_HOST.", err=True)


@teams.command("retry-mail")
@click.argument("mail_id", metavar="MAIL", type=click.IntRange(1, 10**9))
def retry_mail(db: Session, organizer: Viewer, mail_id: int) -> None:
    """Resend a mail to the recipients that it has not reached.

    MAIL is its number in `outbox`. The exit status is 1 if anyone has still not been reached.
    """
    notifications.retry_team_mail(db, organizer, load_settings(), mail_id)
    _send_and_report(db, outbox.get_mail(db, organizer.competition, mail_id))


def _send_and_report(db: Session, mail: Mail) -> None:
    unsent = send_mail_now(db, load_settings(), mail)
    echo_sanitized(f"Mailed {format_count(len(mail.deliveries) - len(unsent), 'person', 'people')}.")
    if unsent:
        echo_sanitized(f"Not reached: {', '.join(delivery.email for delivery in unsent)}", err=True)
        for delivery in unsent:
            echo_sanitized(
                f"Mail {mail.id} to {delivery.email} is {delivery.status}: {delivery.last_error}", err=True
            )
        sys.exit(1)


@teams.command("outbox")
@json_option
def list_outbox(db: Session, organizer: Viewer, as_json: bool) -> None:
    """List each mail to the teams, with its status for each recipient."""
    columns = [
        Column("mail", "Mail", "integer"),
        Column("subject", "Subject"),
        Column("email", "Recipient"),
        Column("status", "Status"),
        Column("attempts", "Attempts", "integer"),
        Column("next_attempt_at", "Next attempt"),
        Column("error", "Last error"),
    ]
    rows = [
        [
            *(mail.id, mail.subject, delivery.email, delivery.status),
            *(delivery.attempt_count, delivery.next_attempt_at, delivery.last_error),
        ]
        for mail, _counts in outbox.list_mails(db, organizer.competition)
        for delivery in mail.deliveries
    ]
    print_table(f"Outbox of {organizer.competition.slug}", columns, rows, as_json=as_json)
