"""Issues and looks up secrets: browser logins, API tokens and one-time links."""

import hashlib
import secrets
from datetime import timedelta

from sqlalchemy import and_, bindparam, delete, or_, select
from sqlalchemy.orm import Session

from leaderboard.core import clock, validation
from leaderboard.core.errors import Conflict, NotFound
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Competition, Token, TokenPurpose, User

LIFETIMES = {
    TokenPurpose.LOGIN: timedelta(days=30),
    TokenPurpose.RESET: timedelta(days=1),
    TokenPurpose.VERIFY: timedelta(days=7),
    TokenPurpose.EMAIL: timedelta(days=1),
    TokenPurpose.OWNER: timedelta(days=7),
    TokenPurpose.HOST: timedelta(days=7),
    TokenPurpose.ORGANIZER: timedelta(days=7),
    TokenPurpose.MEMBER: timedelta(days=7),
}
MAX_API_TOKENS = 50
_IS_VALID = and_(
    Token.sha256 == bindparam("sha256"), or_(Token.expires_at.is_(None), Token.expires_at > bindparam("now"))
)
_SELECT_TOKEN = select(Token).where(_IS_VALID)
_SELECT_USER = select(User).join(Token).where(_IS_VALID, Token.purpose == bindparam("purpose"))


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def issue_token(
    db: Session,
    purpose: TokenPurpose,
    user: User | None = None,
    *,
    name: str = "",
    competition: Competition | None = None,
) -> str:
    secret = secrets.token_hex(24)
    with write_transaction(db):
        db.execute(delete(Token).where(Token.expires_at <= clock.now()))
        token = Token(purpose=purpose, sha256=hash_secret(secret), name=name, user=user)
        token.competition_id = competition.id if competition else None
        token.expires_at = clock.now() + LIFETIMES[purpose] if purpose in LIFETIMES else None
        db.add(token)
    return secret


def find_token(db: Session, secret: str, *purposes: TokenPurpose) -> Token | None:
    return find_token_by_hash(db, hash_secret(secret), *purposes)


def find_token_by_hash(db: Session, sha256: str, *purposes: TokenPurpose) -> Token | None:
    token = db.scalar(_SELECT_TOKEN, {"sha256": sha256, "now": clock.now()})
    return token if token and token.purpose in purposes else None


def find_token_user(db: Session, secret: str, purpose: TokenPurpose) -> User | None:
    return db.scalar(_SELECT_USER, {"sha256": hash_secret(secret), "now": clock.now(), "purpose": purpose})


def get_link_token(db: Session, secret: str, *purposes: TokenPurpose) -> Token:
    if token := find_token(db, secret, *purposes):
        return token
    raise NotFound("This link has expired or has been used. Ask for a new one.")


def revoke_token(db: Session, secret: str) -> None:
    with write_transaction(db):
        db.execute(delete(Token).where(Token.sha256 == hash_secret(secret)))


def list_api_tokens(db: Session, user: User) -> list[Token]:
    return list(
        db.scalars(select(Token).filter_by(user_id=user.id, purpose=TokenPurpose.API).order_by(Token.id))
    )


def issue_api_token(db: Session, user: User, name: str) -> str:
    with write_transaction(db):
        if len(list_api_tokens(db, user)) >= MAX_API_TOKENS:
            raise Conflict(f"You have {MAX_API_TOKENS} API tokens. Revoke one on your account page.")
        return issue_token(
            db, TokenPurpose.API, user, name=validation.clean_line(name, "The token's name", 80)
        )


def revoke_api_token(db: Session, user: User, token_id: int) -> None:
    with write_transaction(db):
        db.execute(delete(Token).filter_by(id=token_id, user_id=user.id, purpose=TokenPurpose.API))
