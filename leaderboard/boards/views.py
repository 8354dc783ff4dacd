"""The leaderboard of a task or a track, its CSV file and its progress chart."""

from flask import request
from flask.typing import ResponseReturnValue

from leaderboard.boards.export import build_board_csv
from leaderboard.boards.progress import build_progress_chart
from leaderboard.boards.service import BoardQuery, compute_page_intervals, get_board, list_categories
from leaderboard.models import Part
from leaderboard.policy import visibility
from leaderboard.policy.viewer import Viewer
from leaderboard.web.charts import Axis
from leaderboard.web.context import get_db, get_viewer
from leaderboard.web.responses import render_page, send_attachment
from leaderboard.web.routing import create_competition_blueprint
from leaderboard.web.task_selection import require_subject_and_phase, select_subject_and_phase

blueprint = create_competition_blueprint("boards")


def _parse_query() -> BoardQuery:
    return BoardQuery(
        all_runs=request.args.get("runs") == "all",
        part=request.args.get("part", type=Part),
        category=request.args.get("category") or None,
        slice_name=request.args.get("slice") or None,
        search=request.args.get("q", ""),
        sort=request.args.get("sort", "rank"),
        reverse="reverse" in request.args,
        page=request.args.get("page", 1, type=int),
    )


@blueprint.get("/board")
@blueprint.get("/board/<task>")
def show_board(task: str | None = None) -> ResponseReturnValue:
    selection = select_subject_and_phase(task)
    if selection is None:
        return render_page("empty.html", title="Leaderboard", message="No phase has been scheduled yet.")
    (subject, phase), query = selection, _parse_query()
    board = get_board(get_db(), get_viewer(), phase, subject, query)
    intervals, has_pending_intervals = compute_page_intervals(get_db(), board)
    bounds = (bound for interval in intervals.values() for bound in interval)
    return render_page(
        "boards/track.html" if board.tasks else "boards/task.html",
        task=subject,
        phase=phase,
        query=query,
        board=board,
        intervals=intervals,
        has_pending_intervals=has_pending_intervals,
        axis=Axis.from_scores(bounds, board.metric.bounds),
    )


@blueprint.get("/board/<task>/board.csv")
def download_board(task: str) -> ResponseReturnValue:
    subject, phase = require_subject_and_phase(task)
    return send_attachment(*build_board_csv(get_db(), get_viewer(), phase, subject, _parse_query()))


@blueprint.get("/board/<task>/progress")
def show_progress(task: str) -> ResponseReturnValue:
    selection = select_subject_and_phase(task)
    if selection is None:
        return render_page("empty.html", title="Progress", message="No phase has been scheduled yet.")
    (subject, phase), category = selection, request.args.get("category") or None
    chart = build_progress_chart(get_db(), get_viewer(), phase, subject, category)
    public_parts = visibility.get_score_visibility(Viewer(get_viewer().competition), phase, subject).parts
    return render_page(
        "boards/progress.html",
        task=subject,
        phase=phase,
        chart=chart,
        category=category,
        categories=list_categories(get_db(), phase),
        is_organizer_only=chart is not None and chart.part not in public_parts,
    )
