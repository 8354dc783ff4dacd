"""A leaderboard as CSV."""

from dataclasses import replace

from sqlalchemy.orm import Session

from leaderboard.boards.service import BoardQuery, BoardRow, get_board
from leaderboard.core.errors import Forbidden
from leaderboard.models import Phase
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.policy.viewer import Viewer
from scorer.report.render.table import Column, ReportTable


def build_board_csv(
    db: Session, viewer: Viewer, phase: Phase, subject: TaskOrTrack, query: BoardQuery
) -> tuple[bytes, str]:
    """Return the rows of all pages with unrounded scores, and a file name."""
    board = get_board(db, viewer, phase, subject, replace(query, page=1, per_page=None))
    if board.part is None:
        raise Forbidden(f"{phase.title} shows no scores yet.")
    # A slug has no colon, so a task's columns cannot collide with the others.
    task_keys = [f"{task.slug}:{key}" for task in board.tasks for key in (task.metric, "rank")]
    keys = ["rank", "team", "run", "received_at", "category", "note", *board.metrics, *task_keys]

    def format_row(row: BoardRow) -> list[object]:
        results = (row.task_results.get(task.id, (None, None)) for task in board.tasks)
        return [
            *(row.rank, row.team, row.run, row.received_at.isoformat(timespec="seconds"), row.category),
            "baseline" if row.is_baseline else row.unranked_reason,
            *map(row.scores.get, board.metrics),
            *(value for result in results for value in result),
        ]

    table = ReportTable("board", "", [Column(key, key) for key in keys], list(map(format_row, board.rows)))
    return table.to_excel_csv(), f"{subject.slug}-{phase.slug}-{board.part}-leaderboard.csv"
