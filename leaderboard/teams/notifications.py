"""Mail to teams: organizers' messages, and notifications of status and membership changes."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from leaderboard.core import validation
from leaderboard.core.errors import Conflict
from leaderboard.core.settings import Settings
from leaderboard.database.transactions import write_transaction
from leaderboard.mail import outbox
from leaderboard.models import Mail, Membership, Team, TeamStatus, User
from leaderboard.policy.audit_log import log_organizer_action
from leaderboard.policy.viewer import Viewer
from scorer.messages import format_count

_CONSEQUENCES = {
    TeamStatus.APPROVED: "It can now download the data and submit runs.",
    TeamStatus.DISQUALIFIED: "Its runs are kept, but no longer count.",
}


def queue_team_mail(db: Session, organizer: Viewer, settings: Settings, subject: str, body: str) -> Mail:
    """Queue a message for each member of the teams that still take part."""
    require_mail_server(settings)
    subject = validation.clean_line(subject, "The subject", 150)
    body = validation.clean_text(body, "The message", 20_000, required=True)
    members = (
        select(User)
        .join(Membership)
        .join(Team)
        .where(Team.competition_id == organizer.competition.id, Membership.left_at.is_(None))
        .where(Team.status != TeamStatus.DISQUALIFIED, Team.withdrawn_at.is_(None))
    )
    with write_transaction(db):
        if not (recipients := db.scalars(members.order_by(User.id)).all()):
            raise Conflict("There are no teams to write to yet.")
        log_organizer_action(
            db, organizer, f"Queued a mail to {format_count(len(recipients), 'person', 'people')}: {subject}"
        )
        return outbox.queue_mail(db, recipients, subject, body, organizer.competition)


def retry_team_mail(db: Session, organizer: Viewer, settings: Settings, mail_id: int) -> int:
    """Queue the mail's unsent deliveries again, and return their count."""
    require_mail_server(settings)
    with write_transaction(db):
        mail = outbox.get_mail(db, organizer.competition, mail_id)
        if count := outbox.retry_mail(db, mail):
            log_organizer_action(
                db, organizer, f"Retried a mail to {format_count(count, 'person', 'people')}: {mail.subject}"
            )
        return count


def require_mail_server(settings: Settings) -> None:
    if not settings.sends_mail:
        raise Conflict("This site has no mail server. Its operator can set PODIUM_SMTP_HOST.")


def notify_status_change(db: Session, settings: Settings | None, team: Team, reason: str) -> None:
    """Tell the members that `team` is now approved or disqualified."""
    subject = f"Your team {team.name} is {team.status}"
    body = f"{subject} in {team.competition.title}. {_CONSEQUENCES[team.status]}"
    if reason:
        body += f"\n\nThe organizers' reason: {reason}"
    _queue_notice(db, settings, team, subject, body, recipients=team.members)


def notify_removed_member(db: Session, settings: Settings | None, team: Team, user: User, actor: str) -> None:
    body = (
        f"{actor} removed you from the team {team.name} in {team.competition.title}. The team keeps its runs."
    )
    _queue_notice(db, settings, team, f"You are no longer in the team {team.name}", body, recipients=[user])


def _queue_notice(
    db: Session, settings: Settings | None, team: Team, subject: str, body: str, *, recipients: list[User]
) -> None:
    if settings and settings.sends_mail and recipients:
        url = f"{settings.base_url}/c/{team.competition.slug}/team"
        outbox.queue_mail(db, recipients, subject, f"{body}\n\n{url}", team.competition)
