"""Parameters that several operations share: the task, the phase and pagination."""

from pydantic import Field

from leaderboard.core.pagination import Pagination
from leaderboard.web.api.operations import RequestSchema, ResponseSchema

MAX_PER_PAGE = 1000
TASK_PATH = "/competitions/<competition>/tasks/<task>"


class PhaseQuery(RequestSchema):
    phase: str = ""
    """By default the open phase, or else the last one that has begun."""


class PageQuery(RequestSchema):
    page: int = Field(1, ge=1)
    """A page past the end gives the last one."""
    per_page: int = Field(50, ge=1, le=MAX_PER_PAGE)
    """Up to 1,000."""


class PageSchema(ResponseSchema):
    number: int
    pages: int
    total: int
    """The number of rows on all pages."""

    @classmethod
    def from_pagination(cls, pagination: Pagination) -> PageSchema:
        return cls(number=pagination.page, pages=pagination.page_count, total=pagination.item_count)
