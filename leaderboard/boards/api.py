"""The API operations that return the leaderboard of a task or a track."""

from datetime import datetime
from typing import Literal

from flask import Response, request

from leaderboard.boards import service
from leaderboard.boards.export import build_board_csv
from leaderboard.models import Part, RankedRun
from leaderboard.web.api.operations import ApiBlueprint, Attachment, ResponseSchema
from leaderboard.web.api.queries import TASK_PATH, PageQuery, PageSchema, PhaseQuery
from leaderboard.web.context import get_db, get_viewer
from leaderboard.web.task_selection import require_subject_and_phase

blueprint = ApiBlueprint("boards")


class BoardFilterQuery(PhaseQuery):
    runs: Literal["best", "all"] = "best"
    """The one run that ranks each team under the phase's rule, or every run."""
    part: Part | None = None
    """By default the first of the response's `parts`."""
    category: str = ""
    """Rank within one of the response's `categories`."""
    slice: str = ""
    """Score the same runs on one of the response's `slices`."""
    q: str = ""
    """Only rows whose team or run has this text in its name."""
    sort: str = "rank"
    """`rank`, `team`, `sent`, a key of `metrics`, or `task:SLUG` in a track. The best score comes first."""
    reverse: bool = False

    def to_board_query(self, page: int = 1, per_page: int | None = None) -> service.BoardQuery:
        return service.BoardQuery(
            all_runs=self.runs == "all",
            part=self.part,
            category=self.category or None,
            slice_name=self.slice or None,
            search=self.q,
            sort=self.sort,
            reverse=self.reverse,
            page=page,
            per_page=per_page,
        )


class BoardPageQuery(PageQuery, BoardFilterQuery):
    intervals: bool = False
    """Also give each row's confidence interval. A track has none."""


class BoardMetricSchema(ResponseSchema):
    title: str
    higher_is_better: bool
    bounds: tuple[float | None, float | None]
    """Null where the metric is unbounded."""


class BoardTaskSchema(ResponseSchema):
    slug: str
    title: str
    metric: str


class BoardTaskResultSchema(ResponseSchema):
    score: float
    rank: int | None
    """The team's rank in this task. Null for a baseline, and with `runs=all`."""


class BoardRowSchema(ResponseSchema):
    rank: int | None
    """Equal scores share a rank. Null for a baseline, and if there is an `unranked_reason`."""
    team: str
    run: str
    received_at: datetime
    scores: dict[str, float]
    """Every metric, unrounded. In a track only the mean, and empty for a team that has none."""
    interval: tuple[float, float] | None
    """The 95% confidence interval of the official metric, if `intervals` is true."""
    tasks: dict[str, BoardTaskResultSchema]
    """In a track, the tasks that the team entered."""
    category: str | None
    unranked_reason: Literal["incomplete", "unanswered"] | None
    """The team skipped a task of the track, or has not answered the required questions."""
    is_baseline: bool
    is_example: bool
    is_own: bool


class BoardSchema(ResponseSchema):
    competition: str
    task: str
    phase: str
    metric: str
    """The official metric, a key of `scores`."""
    metrics: dict[str, BoardMetricSchema]
    ranked_run: RankedRun
    """Which of a team's runs ranks it."""
    tasks: list[BoardTaskSchema]
    """Empty unless this is a track."""
    part: Part | None
    """The part of the split that is scored. Null, with no rows, while scores are hidden from you."""
    parts: list[Part]
    """The parts that you may request."""
    category: str | None
    categories: list[str]
    slice: str | None
    slices: list[str]
    """The slices that you may request."""
    secret: bool
    """True if these scores are visible only to organizers."""
    rows: list[BoardRowSchema]
    page: PageSchema


@blueprint.after_request
def _make_conditional(response: Response) -> Response:
    """The ETag is a digest of the body, so it reveals nothing more, and a poll can get a 304."""
    if response.status_code == 200 and response.is_json:
        response.add_etag()
        response.make_conditional(request)
    return response


@blueprint.operation(f"GET {TASK_PATH}/board", error_statuses=[403])
def show_board(task: str, query: BoardPageQuery) -> BoardSchema:
    """A task's or track's leaderboard in one phase

    Send the response's `ETag` as `If-None-Match` to get an empty 304 while nothing has changed.
    """
    subject, phase = require_subject_and_phase(task)
    board_query = query.to_board_query(query.page, query.per_page)
    board = service.get_board(get_db(), get_viewer(), phase, subject, board_query)
    intervals = service.compute_row_intervals(get_db(), board) if query.intervals else {}
    slugs = {each.id: each.slug for each in board.tasks}

    def build_row(row: service.BoardRow) -> BoardRowSchema:
        tasks = {
            slugs[key]: {"score": score, "rank": rank} for key, (score, rank) in row.task_results.items()
        }
        return BoardRowSchema.from_attributes(row, interval=intervals.get(row.run_id), tasks=tasks)

    return BoardSchema(
        competition=get_viewer().competition.slug,
        task=subject.slug,
        phase=phase.slug,
        metric=board.metric.name,
        metrics={name: BoardMetricSchema(**metric.as_dict()) for name, metric in board.metrics.items()},
        ranked_run=phase.ranked_run,
        tasks=[BoardTaskSchema.from_attributes(each) for each in board.tasks],
        part=board.part,
        parts=list(board.visibility.parts),
        category=board_query.category,
        categories=list(board.categories),
        slice=board_query.slice_name,
        slices=list(board.slice_sizes),
        secret=board.visibility.is_organizer_only,
        rows=list(map(build_row, board.rows)),
        page=PageSchema.from_pagination(board.pagination),
    )


@blueprint.operation(f"GET {TASK_PATH}/board.csv", error_statuses=[403])
def download_board(task: str, query: BoardFilterQuery) -> Attachment:
    """A task's or track's whole leaderboard as CSV"""
    subject, phase = require_subject_and_phase(task)
    return Attachment(*build_board_csv(get_db(), get_viewer(), phase, subject, query.to_board_query()))
