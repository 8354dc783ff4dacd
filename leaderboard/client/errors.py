"""The client's exceptions. Both are InputErrors, so commands print them and exit 1."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from leaderboard.client.sanitizing import sanitize_text
from scorer.errors import InputError, Problem


class _SiteError(InputError):
    def __str__(self) -> str:
        return sanitize_text(super().__str__())


class Refused(_SiteError):
    """The site rejected the request, and changed nothing."""

    def __init__(self, status: int, summary: str, problems: Sequence[Problem] = ()) -> None:
        super().__init__(summary, problems)
        self.status = status

    def as_dict(self) -> dict[str, Any]:
        return {"message": self.summary, "problems": list(map(asdict, self.problems))}


class Unreachable(_SiteError):
    """No valid response arrived, so the request may or may not have taken effect."""
