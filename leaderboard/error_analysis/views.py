"""Pages that list the errors of a team's own run."""

from flask import request
from flask.typing import ResponseReturnValue

from leaderboard.error_analysis.service import list_run_errors, list_upload_runs
from leaderboard.runs.service import get_run
from leaderboard.web.context import get_db, get_viewer
from leaderboard.web.responses import get_pagination, render_page, send_attachment
from leaderboard.web.routing import create_competition_blueprint
from scorer.report.render.error_tables import build_run_errors_table

blueprint = create_competition_blueprint("own_errors")


@blueprint.get("/runs/<id:run_id>/errors")
def show_errors(run_id: int) -> ResponseReturnValue:
    run = get_run(get_db(), get_viewer(), run_id)
    errors = list_run_errors(get_db(), get_viewer(), run)
    pagination = get_pagination(len(errors.items))
    show_texts = "texts" in request.args or not get_viewer().competition.offensive
    return render_page(
        "error_analysis/run_errors.html",
        run=run,
        errors=errors,
        upload_runs=list_upload_runs(get_db(), run),
        items=errors.items[pagination.item_slice],
        pagination=pagination,
        show_texts=show_texts,
    )


@blueprint.get("/runs/<id:run_id>/errors.csv")
def download_errors(run_id: int) -> ResponseReturnValue:
    run = get_run(get_db(), get_viewer(), run_id)
    table = build_run_errors_table(*list_run_errors(get_db(), get_viewer(), run))
    return send_attachment(table.to_excel_csv(), f"{run.task.slug}-run-{run.number}-errors.csv")
