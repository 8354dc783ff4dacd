"""Rate limits, counted in the database so that they hold across workers and machines."""

import hashlib
import math
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from leaderboard.core import clock
from leaderboard.core.errors import TooManyRequests
from leaderboard.database.transactions import write_transaction
from leaderboard.models import AttemptCount

_SELECT_COUNTER = select(AttemptCount.count.label("attempts"), AttemptCount.expires_at).filter_by(
    key=bindparam("key")
)


@dataclass(frozen=True)
class RateLimit:
    description: str
    max_attempts: int
    window_minutes: int

    def check(self, db: Session, *identity: object) -> None:
        counter = db.connection().execute(_SELECT_COUNTER, {"key": self._compute_key(identity)}).first()
        if counter and counter.attempts >= self.max_attempts and counter.expires_at > clock.now():
            minutes_left = math.ceil((counter.expires_at - clock.now()) / timedelta(minutes=1))
            raise TooManyRequests(f"Too many {self.description}. Try again in {minutes_left} min.")

    def record_attempt(self, db: Session, *identity: object) -> None:
        """Count one attempt by `identity`, or raise `TooManyRequests`."""
        self.check(db, *identity)  # rejects a flood without taking the write lock
        with write_transaction(db):
            db.execute(delete(AttemptCount).where(AttemptCount.expires_at <= clock.now()))
            self.check(db, *identity)
            if counter := db.get(AttemptCount, self._compute_key(identity)):
                counter.count += 1
            else:
                expires_at = clock.now() + timedelta(minutes=self.window_minutes)
                db.add(AttemptCount(key=self._compute_key(identity), count=1, expires_at=expires_at))

    def undo_attempt(self, db: Session, *identity: object) -> None:
        with write_transaction(db):
            if (counter := db.get(AttemptCount, self._compute_key(identity))) and counter.count:
                counter.count -= 1

    def _compute_key(self, identity: tuple[object, ...]) -> str:
        return hashlib.sha256(repr((self.description, identity)).encode()).hexdigest()


# A campus shares one IP address, so the limits per account or team are strict and those per IP are lenient.
LOGINS_BY_ACCOUNT_AND_IP = RateLimit("wrong passwords", 10, 15)
LOGINS_BY_ACCOUNT = RateLimit("wrong passwords for this account", 100, 15)
LOGINS_BY_IP = RateLimit("wrong passwords from this network", 1000, 15)
SIGN_UPS_BY_IP = RateLimit("sign-ups from this network", 300, 60)
MAILS_BY_IP = RateLimit("mail requests from this network", 300, 60)
REJECTED_UPLOADS = RateLimit("rejected files from your team", 60, 10)
REPLACED_RUNS = RateLimit("replacements by your team", 60, 60)
