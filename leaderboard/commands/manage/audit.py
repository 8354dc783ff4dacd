"""The subcommands of `leaderboard manage tasks` that audit the tasks and override their findings."""

import sys
from pathlib import Path

import click
lazy from sqlalchemy.orm import Session

from leaderboard.commands.output import echo_sanitized, print_json, write_new_file
from leaderboard.commands.site_session import OrganizerGroup
from scorer.commands.options import PATH, json_option
from scorer.errors import InputError
lazy from data_splits.audit import Audit
lazy from leaderboard.models import Competition
lazy from leaderboard.policy.viewer import Viewer
lazy from leaderboard.tasks import findings

group = OrganizerGroup()


def print_audit(competition: Competition, report: findings.LeakReport, audit: Audit) -> None:
    echo_sanitized(audit)
    remedies = findings.list_remedies(report, audit)
    for remedy in [*remedies, *findings.list_track_remedies(competition, remedies)]:
        echo_sanitized(f"{remedy.title}:")
        echo_sanitized(
            f"  leaderboard manage tasks fix {competition.slug} {remedy.task_slug} {remedy.action}"
        )


@group.command("audit")
@click.option(
    "--items", type=PATH, metavar="CSV", help="Also write every item of every finding to this file."
)
@json_option
def audit_tasks(db: Session, organizer: Viewer, items: Path | None, as_json: bool) -> None:
    """Check for leaks within and across tasks. Exit 1 if there is one."""
    if not organizer.competition.tasks:
        raise InputError(f"{organizer.competition.slug} has no tasks yet.")
    report = findings.check_competition(db, organizer)
    result = findings.audit_tasks(db, organizer, report, is_complete=as_json)
    if items:
        write_new_file(items, findings.export_finding_items(db, organizer), private=True)
    print_json(result.as_dict()) if as_json else print_audit(organizer.competition, report, result)
    sys.exit(int(result.compromised))


@group.command("override")
@click.argument("reason")
def override_findings(db: Session, organizer: Viewer, reason: str) -> None:
    """Accept the audit's current errors.

    REASON is logged, and published with the results and in the paper kit.
    """
    findings.override_findings(db, organizer, reason)
    echo_sanitized("The findings are overridden.")
