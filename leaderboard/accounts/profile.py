"""Changing an account's email and mail preference, and deleting the account."""

import re

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from leaderboard.accounts.answers import erase_private_answers
from leaderboard.accounts.service import find_user
from leaderboard.core import clock
from leaderboard.core.email_addresses import normalize_email
from leaderboard.core.errors import Conflict
from leaderboard.database.transactions import write_transaction
from leaderboard.mail import outbox
from leaderboard.models import (
    AgreementAcceptance,
    Competition,
    Delivery,
    DeliveryStatus,
    LogEntry,
    Mail,
    Membership,
    PendingInvitation,
    Role,
    Team,
    Token,
    TokenPurpose,
    User,
)
from leaderboard.policy import rate_limits, tokens
from leaderboard.policy.membership import end_membership, list_abandoned_phases

DELETED_NAME = "Deleted account"


def _require_unused_email(db: Session, user: User, email: str) -> str:
    email = normalize_email(email)
    if existing_user := find_user(db, email):
        raise Conflict(
            f"{email} already belongs to {'your' if existing_user is user else 'another'} account."
        )
    return email


def request_email_change(db: Session, user: User, email: str, ip_address: str) -> str:
    """Mail a confirmation link to `email`, and return it normalized. The account is not changed yet."""
    with write_transaction(db):
        email = _require_unused_email(db, user, email)
        rate_limits.MAILS_BY_IP.record_attempt(db, ip_address)
        db.execute(delete(Token).filter_by(user_id=user.id, purpose=TokenPurpose.EMAIL))
        outbox.queue_link_mail(db, user, email, TokenPurpose.EMAIL)
    return email


def find_email_change(db: Session, user: User) -> Delivery | None:
    """Return the mail of the change that awaits confirmation."""
    delivery = outbox.find_latest_link_delivery(db, user, TokenPurpose.EMAIL)
    if delivery is None or delivery.email == user.email or delivery.expires_at <= clock.now():
        return None
    has_link = db.scalar(select(Token.id).filter_by(user_id=user.id, purpose=TokenPurpose.EMAIL).limit(1))
    return delivery if has_link or delivery.status is not DeliveryStatus.SENT else None


def change_email(db: Session, user: User, email: str, *, is_verified: bool) -> None:
    """Revoke the links that were mailed to the former email, and redirect queued mail to the new one."""
    purposes = (TokenPurpose.RESET, TokenPurpose.VERIFY, TokenPurpose.EMAIL)
    with write_transaction(db):
        email = _require_unused_email(db, user, email)
        db.execute(delete(Token).where(Token.user_id == user.id, Token.purpose.in_(purposes)))
        outbox.cancel_link_mails(db, user, *purposes)
        is_team_mail = Delivery.mail.has(Mail.competition_id.is_not(None))
        queued = update(Delivery).filter_by(user_id=user.id, status=DeliveryStatus.QUEUED).where(is_team_mail)
        db.execute(queued.values(email=email))
        _replace_email_in_logs(db, user.email, email)
        user.email, user.verified = email, is_verified


def confirm_email(db: Session, secret: str) -> User:
    """Consume a link that verifies the account's email or confirms a new one."""
    with write_transaction(db):
        token = tokens.get_link_token(db, secret, TokenPurpose.VERIFY, TokenPurpose.EMAIL)
        user = db.get_one(User, token.user_id)
        if token.purpose is TokenPurpose.VERIFY:
            user.verified = True
            db.delete(token)
            outbox.cancel_link_mails(db, user, TokenPurpose.VERIFY)
            return user
        former_email, was_verified = user.email, user.verified
        change_email(db, user, token.name, is_verified=True)
        if was_verified:
            body = f"Your account's email is now {user.email}. If you did not change it, tell the organizers."
            outbox.queue_mail(db, [user], "Your email has changed", body).deliveries[0].email = former_email
    return user


def _replace_email_in_logs(db: Session, email: str, replacement: str) -> None:
    """Audit log entries identify users by email, which must be erased with the account."""
    pattern = re.compile(rf"(?<!\S){re.escape(email)}(?![\w-]|\.\w)")
    for entry in db.scalars(select(LogEntry).where(LogEntry.action.contains(email, autoescape=True))).all():
        entry.action = pattern.sub(lambda _match: replacement, entry.action)


def set_reminders(db: Session, user: User, gets_reminders: bool) -> None:
    with write_transaction(db):
        user.gets_reminders = gets_reminders


def list_current_teams(db: Session, user: User) -> list[Team]:
    query = select(Team).join(Membership).where(Membership.user_id == user.id, Membership.left_at.is_(None))
    return list(db.scalars(query.order_by(Team.id)))


def list_organized_competitions(db: Session, user: User) -> list[Competition]:
    query = select(Competition).where(Competition.organizers.any(User.id == user.id))
    return list(db.scalars(query.order_by(Competition.id)))


def list_deletion_blockers(db: Session, user: User) -> list[str]:
    """Return what the user must do before the account can be deleted."""
    blockers = [
        f"You are the only organizer of {competition.title}. Add another organizer first."
        for competition in list_organized_competitions(db, user)
        if len(competition.organizers) == 1
    ]
    for team in list_current_teams(db, user):
        # Otherwise the user could sign up again and hold a second rank.
        if any(phase.is_ranked and not phase.results_at for phase in list_abandoned_phases(db, team)):
            blockers.append(
                f"You are the last member of {team.name}, whose runs in {team.competition.title} are yet to "
                "be ranked. Withdraw the team first, or wait for the results."
            )
    return blockers


def delete_account(db: Session, user: User) -> None:
    """Erase the personal data. The anonymized row remains, because runs and log entries refer to it."""
    with write_transaction(db):
        if blockers := list_deletion_blockers(db, user):
            raise Conflict(" ".join(blockers))
        for team in list_current_teams(db, user):
            end_membership(team, user.id)
        for competition in list_organized_competitions(db, user):
            competition.organizers.remove(user)
        erase_private_answers(db, user)
        own_mail_ids = select(Delivery.mail_id).filter_by(user_id=user.id)
        db.execute(delete(Mail).where(Mail.competition_id.is_(None), Mail.id.in_(own_mail_ids)))
        for model in (Delivery, Token, AgreementAcceptance, PendingInvitation):
            db.execute(delete(model).filter_by(user_id=user.id))
        placeholder = f"(deleted account {user.id})"  # no email matches it, so nobody can log in
        _replace_email_in_logs(db, user.email, placeholder)
        user.email, user.name, user.password_hash = placeholder, DELETED_NAME, ""
        user.role, user.verified = Role.MEMBER, False
