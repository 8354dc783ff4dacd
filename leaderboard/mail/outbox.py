"""Queues mail in the transaction of the change that it reports, and reads the status of queued mail."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from leaderboard.core import clock
from leaderboard.core.errors import NotFound, TooManyRequests
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Competition, Delivery, DeliveryStatus, Mail, TokenPurpose, User

RETRY_PERIOD = timedelta(days=5)  # RFC 5321, section 4.5.4.1
LINK_RETRY_PERIOD = timedelta(days=1)  # by then, nobody is waiting for the link
ACCOUNT_MAIL_RETENTION = timedelta(days=30)
MAX_LINK_MAILS_PER_HOUR = 5
HAS_QUEUED_MAIL = "has_queued_mail"  # a key of `Session.info`; see leaderboard.mail.sender
LINK_MAILS = {  # subject and body
    TokenPurpose.VERIFY: (
        "Confirm your email",
        "Open this link within a week to confirm your email address:",
    ),
    TokenPurpose.RESET: (
        "Reset your password",
        "Open this link within a day to choose a password. If you did not ask, ignore it.",
    ),
    TokenPurpose.EMAIL: (
        "Confirm your new email",
        "Open this link within a day to make this your account's email. If you did not ask, ignore it.",
    ),
}


def queue_mail(
    db: Session, recipients: Iterable[User], subject: str, body: str, competition: Competition | None = None
) -> Mail:
    """Queue one message for each recipient. The organizers of `competition` can read it and its status."""
    if competition:
        subject = f"[{competition.title}] {subject}"
    mail = Mail(competition_id=competition.id if competition else None, subject=subject, body=body)
    return _add_mail(db, mail, [(user, user.email) for user in recipients], RETRY_PERIOD)


def queue_link_mail(db: Session, user: User, email: str, purpose: TokenPurpose) -> None:
    """Queue a mail that ends with a one-time link. It replaces the user's unsent one of the same `purpose`.

    The hourly limit counts only mail that was sent, so a mail server outage does not consume it.
    """
    recent_mails = (
        select(func.count())
        .select_from(Delivery)
        .join(Mail)
        .where((Delivery.email == email) | (Delivery.user_id == user.id), Mail.link_purpose.is_not(None))
        .where(Delivery.status.in_([DeliveryStatus.SENDING, DeliveryStatus.SENT]))
        .where(Mail.created_at > clock.now() - timedelta(hours=1))
    )
    with write_transaction(db):
        if db.scalars(recent_mails).one() >= MAX_LINK_MAILS_PER_HOUR:
            raise TooManyRequests(
                f"{MAX_LINK_MAILS_PER_HOUR} links were mailed in the last hour. Try again later."
            )
        queued = select(Delivery.mail_id).filter_by(user_id=user.id, status=DeliveryStatus.QUEUED)
        db.execute(delete(Mail).where(Mail.id.in_(queued), Mail.link_purpose == purpose))
        subject, body = LINK_MAILS[purpose]
        mail = Mail(subject=subject, body=body, link_purpose=purpose)
        _add_mail(db, mail, [(user, email)], LINK_RETRY_PERIOD)


def _add_mail(db: Session, mail: Mail, recipients: Sequence[tuple[User, str]], period: timedelta) -> Mail:
    now = clock.now()
    with write_transaction(db):
        is_expired = Mail.competition_id.is_(None) & (Mail.created_at < now - ACCOUNT_MAIL_RETENTION)
        db.execute(delete(Mail).where(is_expired))
        mail.deliveries = [
            Delivery(user_id=user.id, email=email, expires_at=now + period) for user, email in recipients
        ]
        db.add(mail)
        db.info[HAS_QUEUED_MAIL] = True
    return mail


def cancel_link_mails(db: Session, user: User, *purposes: TokenPurpose) -> None:
    """Delete the user's link mails that may have another attempt. Call it inside `write_transaction`."""
    pending = select(Delivery.mail_id).where(
        Delivery.user_id == user.id, Delivery.next_attempt_at.is_not(None)
    )
    db.execute(delete(Mail).where(Mail.id.in_(pending), Mail.link_purpose.in_(purposes)))


def find_latest_link_delivery(db: Session, user: User, purpose: TokenPurpose) -> Delivery | None:
    query = select(Delivery).join(Mail).where(Delivery.user_id == user.id, Mail.link_purpose == purpose)
    return db.scalar(query.order_by(Delivery.id.desc()).limit(1))


def list_mails(db: Session, competition: Competition) -> list[tuple[Mail, Counter[DeliveryStatus]]]:
    """Return the competition's mails, newest first, each with its number of deliveries by status."""
    is_own = Mail.competition_id == competition.id
    query = select(Delivery.mail_id, Delivery.status, func.count()).join(Mail).where(is_own)
    counts: dict[int, Counter[DeliveryStatus]] = defaultdict(Counter)
    for mail_id, status, count in db.execute(query.group_by(Delivery.mail_id, Delivery.status)):
        counts[mail_id][status] = count
    return [
        (mail, counts[mail.id]) for mail in db.scalars(select(Mail).where(is_own).order_by(Mail.id.desc()))
    ]


def get_mail(db: Session, competition: Competition, mail_id: int) -> Mail:
    if mail := db.scalar(select(Mail).filter_by(id=mail_id, competition_id=competition.id)):
        return mail
    raise NotFound(f"{competition.title} has no mail {mail_id}.")


def retry_mail(db: Session, mail: Mail) -> int:
    """Make the failed and the queued deliveries of `mail` due now. Returns their number."""
    now = clock.now()
    with write_transaction(db):
        statuses = (DeliveryStatus.QUEUED, DeliveryStatus.FAILED)
        unsent = [delivery for delivery in mail.deliveries if delivery.status in statuses]
        for delivery in unsent:
            delivery.status, delivery.next_attempt_at = DeliveryStatus.QUEUED, now
            delivery.expires_at = now + RETRY_PERIOD
            delivery.email = db.get_one(User, delivery.user_id).email
        db.info[HAS_QUEUED_MAIL] = True
    return len(unsent)
