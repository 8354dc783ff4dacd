"""The Data page: the data agreement, the released splits of each task and track, and the downloads."""

from flask import request
from flask.typing import ResponseReturnValue

from leaderboard.models.competitions import list_entries
from leaderboard.starter.wheel import WHEEL_NAME
from leaderboard.tasks import downloads
from leaderboard.teams import agreement
from leaderboard.web.context import build_absolute_url, get_db, get_viewer
from leaderboard.web.responses import flash_and_redirect, render_page, send_attachment
from leaderboard.web.routing import create_competition_blueprint

blueprint = create_competition_blueprint("data")


def get_site_url() -> str:
    return build_absolute_url("home.show_home").rstrip("/")


@blueprint.get("/data")
def show_data() -> ResponseReturnValue:
    competition = get_viewer().competition
    return render_page(
        "tasks/data.html",
        listings=list(map(downloads.DataListing.from_entry, list_entries(competition.tasks))),
        site_url=get_site_url(),
        wheel_name=WHEEL_NAME,
        has_accepted=agreement.has_accepted(get_db(), get_viewer()),
        checksum=agreement.compute_agreement_checksum(competition),
    )


@blueprint.post("/agreement")
def accept_agreement() -> ResponseReturnValue:
    agreement.accept_agreement(get_db(), get_viewer(), request.form.get("checksum", ""))
    return flash_and_redirect("Your acceptance is recorded.", ".show_data")


@blueprint.get("/data/<task>.zip")
def download_participant_zip(task: str) -> ResponseReturnValue:
    return send_attachment(
        *downloads.build_data_zip(get_db(), get_viewer(), get_viewer().get_task_or_track(task))
    )


@blueprint.get("/data/<task>.ipynb")
def download_starter_notebook(task: str) -> ResponseReturnValue:
    entry = get_viewer().get_task_or_track(task)
    return send_attachment(*downloads.build_starter_notebook(get_viewer(), entry, get_site_url()))


@blueprint.get("/data/<task>/<phase>/sample.csv")
def download_sample_run(task: str, phase: str) -> ResponseReturnValue:
    viewer = get_viewer()
    entry = viewer.get_task_or_track(task)
    return send_attachment(
        *downloads.build_sample_run(get_db(), viewer, entry, viewer.get_phase(phase, entry))
    )
