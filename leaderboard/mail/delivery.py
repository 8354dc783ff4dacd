"""Sends the outbox's due messages. Any number of processes may do so at once.

A process leases one delivery, sends it outside any transaction, and records the outcome. If the process
dies in between, the lease expires and the message is sent again, with the same Message-ID.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from leaderboard.core import clock
from leaderboard.core.settings import Settings
from leaderboard.database.transactions import write_transaction
from leaderboard.mail import smtp
from leaderboard.mail.reminder_expiry import get_expiry_reason
from leaderboard.models import Delivery, DeliveryStatus, Mail, TokenPurpose, User
from leaderboard.policy import tokens

LEASE = timedelta(minutes=5)  # longer than the SMTP timeouts of one message
FIRST_RETRY_DELAY = timedelta(minutes=1)
MAX_RETRY_DELAY = timedelta(hours=1)
MAX_FAILED_CONNECTIONS = 3
PROBE_TIMEOUT_SECONDS = 5
LINK_PATHS = {TokenPurpose.RESET: "reset", TokenPurpose.VERIFY: "verify", TokenPurpose.EMAIL: "verify"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Lease:
    delivery_id: int
    expires_at: datetime
    recipient: str
    content: bytes


def send_due_mail(db: Session, settings: Settings, should_stop: Callable[[], bool] = lambda: False) -> None:
    """Return when no delivery is due: each one has been sent, has failed, or has a later attempt."""
    failed_connections = 0
    while _has_due_delivery(db) and not should_stop():
        reply_count = 0
        try:
            with smtp.connect(settings) as connection:
                while _has_due_delivery(db) and not should_stop():
                    _send_next_message(db, settings, connection, is_reused=reply_count > 0)
                    reply_count, failed_connections = reply_count + 1, 0
        except (smtp.ServerError, smtp.MessageError) as error:
            # A server may limit the messages per connection, so reconnect if this one got a reply.
            failed_connections += reply_count == 0
            is_server_down = isinstance(error, smtp.ServerError) and reply_count == 0
            if is_server_down or failed_connections >= MAX_FAILED_CONNECTIONS:
                log.error("The mail server failed: %s", error)
                _defer_due_deliveries(db, str(error))
                return


def send_mail_now(db: Session, settings: Settings, mail: Mail) -> list[Delivery]:
    """Attempt each delivery of `mail`, wait for those that a worker has leased, and return the unsent."""
    while True:
        send_due_mail(db, settings)
        db.expire_all()
        if all(delivery.status is not DeliveryStatus.SENDING for delivery in mail.deliveries):
            return [delivery for delivery in mail.deliveries if delivery.status is not DeliveryStatus.SENT]
        time.sleep(0.1)


def is_server_available(settings: Settings) -> bool:
    """Whether the server accepts the site's login and sender now. It involves no recipient."""
    try:
        with smtp.connect(settings, PROBE_TIMEOUT_SECONDS) as connection:
            connection.begin_message()
    except smtp.ServerError as error:
        log.error("The mail server failed: %s", error)
        return False
    return True


def _select_due_deliveries() -> Select[Delivery]:
    return select(Delivery).where(Delivery.next_attempt_at <= clock.now())


def _has_due_delivery(db: Session) -> bool:
    is_due = db.scalar(select(_select_due_deliveries().exists()))
    db.commit()  # releases the database connection during SMTP calls
    return bool(is_due)


def _send_next_message(
    db: Session, settings: Settings, connection: smtp.Connection, *, is_reused: bool
) -> None:
    """Send one message. An error is raised only if the connection is lost."""
    connection.begin_message()
    if (lease := _lease_next_delivery(db, settings)) is None:
        connection.cancel_message()  # it has expired, or another process took the last due one
        return
    message_error = None
    try:
        connection.finish_message(lease.recipient, lease.content)
    except smtp.MessageError as error:
        log.warning("Mail delivery %d was not accepted: %s", lease.delivery_id, error)
        message_error = error
    with write_transaction(db):
        # It may have been cancelled meanwhile, and SQLite may have reused its id.
        is_leased = (Delivery.id == lease.delivery_id) & (Delivery.next_attempt_at == lease.expires_at)
        if delivery := db.scalar(select(Delivery).where(is_leased)):
            if message_error is None:
                delivery.status, delivery.next_attempt_at, delivery.last_error = DeliveryStatus.SENT, None, ""
            elif message_error.code == smtp.CLOSING_CONNECTION and is_reused:
                delivery.status, delivery.next_attempt_at = DeliveryStatus.QUEUED, clock.now()
            else:
                _record_failure(delivery, str(message_error), is_permanent=message_error.is_permanent)
    if message_error and message_error.code in (None, smtp.CLOSING_CONNECTION):
        raise message_error


def _lease_next_delivery(db: Session, settings: Settings) -> _Lease | None:
    """Account mail has priority, because a user is waiting for it."""
    query = (
        _select_due_deliveries().join(Mail).order_by(Mail.competition_id.is_not(None), Delivery.id).limit(1)
    )
    with write_transaction(db):
        if (delivery := db.scalar(query)) is None:
            return None
        if reason := get_expiry_reason(db, delivery):
            _record_failure(delivery, reason, is_permanent=True)
            return None
        _count_attempt(delivery)
        expires_at = clock.now() + LEASE
        delivery.status, delivery.next_attempt_at = DeliveryStatus.SENDING, expires_at
        body = delivery.mail.body
        if purpose := delivery.mail.link_purpose:
            secret = tokens.issue_token(db, purpose, db.get_one(User, delivery.user_id), name=delivery.email)
            body += f"\n\n{settings.base_url}/{LINK_PATHS[purpose]}/{secret}\n"
        return _Lease(delivery.id, expires_at, delivery.email, smtp.build_message(settings, delivery, body))


def _defer_due_deliveries(db: Session, description: str) -> None:
    """Even a 5xx reply to the login or the sender is retried: the operator can correct the settings."""
    with write_transaction(db):
        for delivery in db.scalars(_select_due_deliveries()).all():
            _count_attempt(delivery)
            _record_failure(delivery, description, is_permanent=False)


def _count_attempt(delivery: Delivery) -> None:
    delivery.attempt_count += 1
    delivery.last_attempt_at = clock.now()


def _record_failure(delivery: Delivery, description: str, *, is_permanent: bool) -> None:
    delivery.last_error = description
    if is_permanent or delivery.expires_at <= clock.now():
        delivery.status, delivery.next_attempt_at = DeliveryStatus.FAILED, None
    else:
        delay = min(FIRST_RETRY_DELAY * 2 ** min(delivery.attempt_count - 1, 16), MAX_RETRY_DELAY)
        delivery.status, delivery.next_attempt_at = DeliveryStatus.QUEUED, clock.now() + delay
