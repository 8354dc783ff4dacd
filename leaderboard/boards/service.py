"""Build the leaderboard of a task or a track for one viewer: masked, filtered, sorted and paginated."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import batched
from typing import Literal

from sqlalchemy.orm import Session

from leaderboard.boards import row_scores
from leaderboard.boards.row_scores import ScoredItems
from leaderboard.core.errors import Forbidden, NotFound
from leaderboard.core.pagination import Pagination
from leaderboard.models import Part, Phase, RankedRun, TaskRow, TrackRow
from leaderboard.policy import answers, schedule, visibility
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.policy.viewer import Viewer
from leaderboard.runs import standings
from leaderboard.runs.ranking import Ranking, StandingsEntry, StandingsRow
from leaderboard.runs.standings import Standings, TaskResult
from leaderboard.storage.task_versions import load_split_scorer
from scorer.errors import InputError
from scorer.messages import format_list, quote_value
from scorer.task_types.metric import Interval, Metric

type UnrankedReason = Literal["incomplete", "unanswered"]

TASK_SORT_PREFIX = "task:"
# With more classes, or a custom metric, a page of intervals can take many seconds and delay uploads.
MAX_UNTIMED_CLASSES = 30
INTERVAL_CPU_SECONDS = 0.25


@dataclass(frozen=True)
class BoardQuery:
    all_runs: bool = False
    part: Part | None = None
    category: str | None = None
    slice_name: str | None = None
    search: str = ""
    sort: str = "rank"  # or "team", "sent", a metric, or "task:SLUG" in a track
    reverse: bool = False
    page: int = 1
    per_page: int | None = 50  # None: all rows


@dataclass(slots=True, unsafe_hash=True)  # a key of rendered rows; a frozen one is slower to build
class BoardRow:
    run_id: int
    rank: int | None
    team: str
    run: str
    received_at: datetime
    scores: Mapping[str, float] = field(hash=False)  # empty for a team that has no mean
    task_results: Mapping[int, TaskResult] = field(hash=False)  # in a track, by task id
    category: str | None
    unranked_reason: UnrankedReason | None
    is_baseline: bool
    is_example: bool
    is_own: bool


@dataclass(frozen=True)
class Board:
    visibility: visibility.ScoreVisibility
    metric: Metric
    metrics: Mapping[str, Metric]
    tasks: Sequence[TaskRow]  # empty unless it is a track's board
    categories: Sequence[str]
    pagination: Pagination
    part: Part | None = None  # None: the viewer may see no score and no order, so there are no rows
    rows: Sequence[BoardRow] = ()
    slice_sizes: Mapping[str, int] = field(default_factory=dict)  # of the visible slices
    scored_items: ScoredItems | None = None  # None for a track
    own_page: int | None = None  # the page of the viewer's first row


def list_categories(db: Session, phase: Phase) -> Sequence[str]:
    return answers.load_answers(db, phase.competition_id, phase).categories


def get_visible_standings(
    db: Session, viewer: Viewer, phase: Phase, subject: TaskOrTrack, query: BoardQuery
) -> tuple[visibility.ScoreVisibility, Standings | None]:
    """Return the standings of the query's part and category, or None if the viewer may see no part."""
    score_visibility = visibility.get_score_visibility(viewer, phase, subject)
    if query.part and query.part not in score_visibility.parts:
        raise Forbidden(f"Scores on {query.part.description} are not shown in {phase.title}.")
    if query.category is not None and query.category not in (categories := list_categories(db, phase)):
        names = format_list(categories) or "none"
        raise NotFound(f"There is no category {quote_value(query.category)}. The categories: {names}.")
    if (part := query.part or next(iter(score_visibility.parts), None)) is None:
        return score_visibility, None
    # A run that could not count is not listed with its final score.
    hides_other_runs = phase.is_ranked and phase.ranked_run is not RankedRun.BEST
    if hides_other_runs and part is schedule.get_ranked_part(phase, subject):
        return score_visibility, standings.get_final_standings(db, phase, subject, query.category)
    return score_visibility, standings.get_standings(db, phase, subject, part, query.category)


def get_board(db: Session, viewer: Viewer, phase: Phase, subject: TaskOrTrack, query: BoardQuery) -> Board:
    metric, task = subject.official_metric, subject if isinstance(subject, TaskRow) else None
    metrics = task.metrics if task else {metric.name: metric}
    tasks = subject.tasks if isinstance(subject, TrackRow) else []
    task_ids = {TASK_SORT_PREFIX + each.slug: each.id for each in tasks}
    if query.sort not in (sort_keys := ["rank", "team", "sent", *metrics, *task_ids]):
        raise InputError(f"`sort` must be one of {', '.join(sort_keys)}; got {query.sort!r}.")
    score_visibility, ranking = get_visible_standings(db, viewer, phase, subject, query)
    head = (score_visibility, metric, metrics, tasks, list_categories(db, phase))
    if ranking is None:
        return Board(*head, Pagination(0))

    rows, items, slices = ranking.by_run if query.all_runs else ranking.by_team, None, {}
    unranked = [] if query.all_runs else _list_unranked_entries(ranking)
    if task:
        items = ScoredItems(task.sha256, phase.split, ranking.part, query.slice_name)
        evaluators = row_scores.list_slice_evaluators(db, task, phase.split, ranking.part)
        slices = visibility.filter_slices(viewer, phase, task, ranking.part, evaluators)
    if query.slice_name is not None:
        # The same error for a hidden slice and an unknown one, since a slice's name can be secret.
        if items is None or query.slice_name not in slices:
            raise NotFound(f"This leaderboard shows no slice {quote_value(query.slice_name)}.")
        rows = Ranking.from_entries(_score_on_slice(db, items, rows.entries, metric), metric)
        entries = _score_on_slice(db, items, [entry for entry, _ in unranked], metric)
        unranked = [(entry, "unanswered") for entry in entries]  # a task has no other reason
    if unranked:
        rows = rows.append_unranked([entry for entry, _ in unranked], metric)
    reasons = {entry.run_id: reason for entry, reason in unranked}

    def get_task_results(entry: StandingsEntry) -> Mapping[int, TaskResult]:
        if task:
            return {}
        return (
            ranking.get_upload_results(entry) if query.all_runs else ranking.get_task_results(entry.owner_key)
        )

    def get_sort_value(entry: StandingsEntry) -> str | float | None:
        if query.sort in task_ids:
            result = get_task_results(entry).get(task_ids[query.sort])
            return result and -metric.sign * result.score
        return _get_sort_value(viewer, entry, query.sort, metrics)

    if search := query.search.strip().casefold():
        names = ("\n".join(get_display_names(viewer, row.entry)).casefold() for row in rows)
        rows = rows.select_rows([index for index, name in enumerate(names) if search in name])
    if query.sort != "rank":
        rows = _sort_rows(rows, [get_sort_value(row.entry) for row in rows], reverse=query.reverse)
    elif query.reverse:
        positions = [None if row.entry.run_id in reasons else index for index, row in enumerate(rows)]
        rows = _sort_rows(rows, positions, reverse=True)
    pagination = Pagination(len(rows), query.page, query.per_page or max(len(rows), 1))
    own_index = rows.find_team(viewer.team.id) if viewer.team else None
    return Board(
        *head,
        pagination,
        ranking.part,
        [
            _build_board_row(viewer, row, get_task_results(row.entry), reasons.get(row.entry.run_id))
            for row in rows[pagination.item_slice]
        ],
        {name: evaluator.item_count for name, evaluator in slices.items()},
        items,
        None if own_index is None else own_index // pagination.page_size + 1,
    )


def _list_unranked_entries(ranking: Standings) -> list[tuple[StandingsEntry, UnrankedReason]]:
    entries: list[tuple[StandingsEntry, UnrankedReason]] = []
    if ranking.task_id is None:
        selections = ranking.selections
        for entry in sorted(ranking.partial_entries, key=lambda entry: -len(selections[entry.owner_key])):
            is_answered = any(each.candidates.is_answered for each in selections[entry.owner_key].values())
            entries.append((entry, "incomplete" if is_answered else "unanswered"))
    entries += [(entry, "unanswered") for entry in ranking.unanswered_entries]
    return entries


def _score_on_slice(
    db: Session, items: ScoredItems, entries: Sequence[StandingsEntry], metric: Metric
) -> list[StandingsEntry]:
    """Return the same runs with their scores on a slice. A slice never changes which run counts."""
    values = row_scores.compute_values(db, items, [entry.run_id for entry in entries])
    return [
        entry._replace(scores=values[entry.run_id])
        for entry in entries
        if metric.name in values.get(entry.run_id, ())
    ]


def get_display_names(viewer: Viewer, entry: StandingsEntry) -> tuple[str, str]:
    """Return the team's and the run's name. Search and sort must use these, or they would unmask a team."""
    if entry.team_name is None:
        return "Baseline", entry.run_name
    is_withdrawn = entry.withdrawn_at is not None
    pseudonym = visibility.get_team_pseudonym(viewer, entry.team_id, bool(entry.anonymous), is_withdrawn)
    return (pseudonym, "") if pseudonym else (entry.team_name, entry.run_name)


def _get_sort_value(
    viewer: Viewer, entry: StandingsEntry, sort: str, metrics: Mapping[str, Metric]
) -> str | float | None:
    """Lowest for the best score and for the newest run."""
    if sort == "team":
        return get_display_names(viewer, entry)[0].casefold()
    if sort == "sent":
        return -entry.received_at.timestamp()
    return -metrics[sort].sign * entry.scores[sort] if sort in entry.scores else None


def _sort_rows(rows: Ranking, values: Sequence[str | float | None], *, reverse: bool) -> Ranking:
    """Rows with no value stay last in both directions."""
    order = [
        index
        for _, index in sorted((value, index) for index, value in enumerate(values) if value is not None)
    ]
    missing = [index for index, value in enumerate(values) if value is None]
    return rows.select_rows((order[::-1] if reverse else order) + missing)


def _build_board_row(
    viewer: Viewer, row: StandingsRow, task_results: Mapping[int, TaskResult], reason: UnrankedReason | None
) -> BoardRow:
    entry = row.entry
    team, run = get_display_names(viewer, entry)
    return BoardRow(
        run_id=entry.run_id,
        rank=row.rank,
        team=team,
        run=run,
        received_at=entry.received_at,
        scores=entry.scores,
        task_results=task_results,
        category=entry.category,
        unranked_reason=reason,
        is_baseline=entry.team_id is None,
        is_example=bool(entry.is_example),
        is_own=viewer.team is not None and viewer.team.id == entry.team_id,
    )


def compute_row_intervals(db: Session, board: Board) -> dict[int, Interval]:
    """Map the rows' run ids to intervals. A track's mean gets its interval only in a release."""
    items = board.scored_items
    return row_scores.compute_intervals(db, items, [row.run_id for row in board.rows]) if items else {}


def compute_page_intervals(db: Session, board: Board) -> tuple[dict[int, Interval], bool]:
    """Return `compute_row_intervals`, and whether an expensive metric's time limit left some rows pending.

    A later call continues, since intervals are cached.
    """
    if (items := board.scored_items) is None or not _has_expensive_intervals(db, items, board.metric):
        return compute_row_intervals(db, board), False
    intervals: dict[int, Interval] = {}
    start = time.thread_time()
    for index, rows in enumerate(batched(board.rows, row_scores.BATCH_SIZE, strict=False)):
        if index and time.thread_time() - start > INTERVAL_CPU_SECONDS:
            return intervals, True
        intervals |= row_scores.compute_intervals(db, items, [row.run_id for row in rows])
    return intervals, False


def _has_expensive_intervals(db: Session, items: ScoredItems, metric: Metric) -> bool:
    split_items = load_split_scorer(db, items.version, items.split).items
    is_custom = all(each.name != metric.name for each in split_items.task_type.metrics)
    return is_custom or len(split_items.labels) > MAX_UNTIMED_CLASSES
