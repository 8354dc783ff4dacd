"""Sign-up, authentication, password changes and password resets."""

import threading
from contextlib import suppress
from functools import cache

from sqlalchemy import delete, select
from sqlalchemy.orm import Session
from werkzeug.security import check_password_hash, generate_password_hash

from leaderboard.core import validation
from leaderboard.core.email_addresses import list_email_variants, normalize_email
from leaderboard.core.errors import Conflict, NotFound, TooManyRequests, Unauthorized
from leaderboard.database.transactions import write_transaction
from leaderboard.mail import outbox
from leaderboard.models import Token, TokenPurpose, User
from leaderboard.policy import rate_limits, tokens
from scorer.errors import InputError

MIN_PASSWORD_LENGTH, MAX_PASSWORD_LENGTH = 10, 200

# Each hash takes 32 MiB and a core. Limit concurrency, so that a burst of logins does not starve uploads.
_hash_semaphore = threading.Semaphore(2)


def find_user(db: Session, email: str) -> User | None:
    return db.scalar(select(User).where(User.email.in_(list_email_variants(email))))


def get_user(db: Session, email: str) -> User:
    if user := find_user(db, email):
        return user
    raise NotFound(f"No account has the email {email}.")


def hash_password(password: str) -> str:
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        raise InputError(
            f"A password needs {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH} characters; "
            f"got {len(password)}."
        )
    with _hash_semaphore:
        return generate_password_hash(password)


def rename_user(db: Session, user: User, name: str) -> None:
    with write_transaction(db):
        user.name = validation.clean_line(name, "Your name", 100)


def create_user(db: Session, email: str, name: str, password_hash: str) -> User:
    email = normalize_email(email)
    with write_transaction(db):
        if find_user(db, email):
            raise Conflict("This email already has an account. Log in, or reset its password.")
        user = User(email=email, password_hash=password_hash)
        rename_user(db, user, name)
        db.add(user)
    return user


def sign_up(db: Session, email: str, name: str, password: str, ip_address: str) -> User:
    rate_limits.SIGN_UPS_BY_IP.record_attempt(db, ip_address)
    return create_user(db, email, name, hash_password(password))


@cache
def _get_dummy_hash() -> str:
    return generate_password_hash("checked when there is no account, so that both take as long")


def authenticate(db: Session, email: str, password: str, ip_address: str) -> User:
    """Count the attempt before the slow hash check and undo it on success, so that parallel guesses count."""
    email = next(iter(list_email_variants(email)), "")  # all variants share one rate limit
    applicable_limits = [
        (rate_limits.LOGINS_BY_ACCOUNT_AND_IP, (email, ip_address)),
        (rate_limits.LOGINS_BY_ACCOUNT, (email,)),
        (rate_limits.LOGINS_BY_IP, (ip_address,)),
    ]
    for limit, identity in applicable_limits:
        limit.check(db, *identity)
    with write_transaction(db):
        for limit, identity in applicable_limits:
            limit.record_attempt(db, *identity)
    user = find_user(db, email)
    password_hash = user.password_hash if user else _get_dummy_hash()
    db.commit()  # releases the connection during the check
    with _hash_semaphore:
        is_match = check_password_hash(password_hash, password.encode(errors="replace").decode())
    if not is_match or user is None:
        raise Unauthorized("The email or the password is wrong.")
    with write_transaction(db):
        for limit, identity in applicable_limits:
            limit.undo_attempt(db, *identity)
    return user


def set_password(db: Session, user: User, password_hash: str) -> None:
    """Also revoke every login, API token and reset link, which the old password may have obtained."""
    with write_transaction(db):
        user.password_hash = password_hash
        db.execute(delete(Token).where(Token.user_id == user.id, Token.purpose != TokenPurpose.VERIFY))
        outbox.cancel_link_mails(db, user, TokenPurpose.RESET, TokenPurpose.EMAIL)


def require_password(db: Session, user: User, password: str, ip_address: str) -> None:
    """Reauthenticate before a sensitive change, in case the browser was left unattended."""
    try:
        authenticate(db, user.email, password, ip_address)
    except Unauthorized as error:
        raise Unauthorized("Your current password is wrong.") from error


def change_password(db: Session, user: User, old_password: str, new_password: str, ip_address: str) -> None:
    require_password(db, user, old_password, ip_address)
    set_password(db, user, hash_password(new_password))


def reset_password(db: Session, secret: str, password: str) -> User:
    password_hash = hash_password(password)
    with write_transaction(db):
        user = db.get_one(User, tokens.get_link_token(db, secret, TokenPurpose.RESET).user_id)
        user.verified = True
        set_password(db, user, password_hash)
    return user


def queue_verification(db: Session, user: User, ip_address: str) -> None:
    with write_transaction(db):
        rate_limits.MAILS_BY_IP.record_attempt(db, ip_address)
        outbox.queue_link_mail(db, user, user.email, TokenPurpose.VERIFY)


def queue_password_reset(db: Session, email: str, ip_address: str) -> None:
    """The result reveals neither whether `email` has an account nor whether its hourly limit is reached."""
    rate_limits.MAILS_BY_IP.check(db, ip_address)
    with write_transaction(db):
        rate_limits.MAILS_BY_IP.record_attempt(db, ip_address)
        if user := find_user(db, email):
            with suppress(TooManyRequests):
                outbox.queue_link_mail(db, user, user.email, TokenPurpose.RESET)
