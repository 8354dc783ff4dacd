"""Exports a user's personal data as JSON, without secrets or scores."""

import json
from datetime import datetime
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from leaderboard import models
from leaderboard.accounts.answers import list_account_answers
from leaderboard.accounts.profile import list_current_teams, list_organized_competitions
from leaderboard.core import clock

type ScopedRow = models.Team | models.Membership | models.AgreementAcceptance | models.Run | models.LogEntry


def _get_attributes(row: object, *names: str) -> dict[str, Any]:
    return {name: getattr(row, name) for name in names}


def export_account(db: Session, user: models.User) -> bytes:
    """For a team that the user has left, omit the fields that the team can still edit."""
    slugs = dict(db.execute(select(models.Competition.id, models.Competition.slug)).all())
    current_teams = list_current_teams(db, user)

    def list_rows[Row: models.Base](model: type[Row]) -> list[Row]:
        query = select(model).filter_by(user_id=user.id).order_by(*model.__table__.primary_key)
        return list(db.scalars(query))

    def describe_row(row: ScopedRow, *names: str) -> dict[str, Any]:
        return {"competition": slugs[row.competition_id]} | _get_attributes(row, *names)

    document = {
        "exported_at": clock.now(),
        "account": _get_attributes(user, "name", "email", "verified", "gets_reminders", "role", "created_at"),
        "teams": [
            describe_row(team, "name", "affiliation", "description", "status", "status_reason", "anonymous")
            for team in current_teams
        ],
        "memberships": [
            describe_row(membership, "joined_at", "left_at") | {"team": membership.team.name}
            for membership in list_rows(models.Membership)
        ],
        "invitations": [
            describe_row(invitation.team, "name") for invitation in list_rows(models.PendingInvitation)
        ],
        "accepted_agreements": [
            describe_row(row, "agreement", "accepted_at") for row in list_rows(models.AgreementAcceptance)
        ],
        "runs": [
            describe_row(run, "number", "file_name", "size", "sha256", "received_at")
            | {"task": run.task.entry.slug, "phase": run.phase.slug}
            | (_get_attributes(run, "name", "description") if run.team in current_teams else {})
            for run in list_rows(models.Run)
            if run.id == run.upload_id
        ],
        "answers": list_account_answers(db, user, current_teams),
        "organized_competitions": [competition.slug for competition in list_organized_competitions(db, user)],
        "log_entries": [describe_row(entry, "action", "created_at") for entry in list_rows(models.LogEntry)],
        "tokens": [
            _get_attributes(row, "purpose", "name", "created_at", "expires_at")
            for row in list_rows(models.Token)
        ],
        "mails": [
            _get_attributes(delivery, "email", "status")
            | _get_attributes(delivery.mail, "subject", "body", "created_at")
            for delivery in list_rows(models.Delivery)
        ],
    }
    return json.dumps(document, indent=2, ensure_ascii=False, default=datetime.isoformat).encode() + b"\n"
