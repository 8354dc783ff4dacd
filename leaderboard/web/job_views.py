"""The progress page of a job."""

from datetime import timedelta

from flask import Blueprint, redirect, url_for
from flask.typing import ResponseReturnValue

from leaderboard.core import clock
from leaderboard.core.errors import NotFound
from leaderboard.database.transactions import LOCK_TIMEOUT_SECONDS
from leaderboard.models import Job
from leaderboard.web import jobs
from leaderboard.web.context import require_user
from leaderboard.web.responses import render_page

# A running job reports every second, unless it waits for the write lock.
STALE_AFTER = timedelta(seconds=LOCK_TIMEOUT_SECONDS + 30)

blueprint = Blueprint("jobs", __name__)


@blueprint.get("/jobs/<key>")
def show_job(key: str) -> ResponseReturnValue:
    job = _require_job(key)
    if job.is_download:
        response = render_page("jobs/download.html", file_url=(url := url_for(".download_file", key=key)))
        response.headers["Refresh"] = f"0; url={url}"
    elif job.is_finished:
        return (
            jobs.deliver_response(job) if job.method == "POST" else redirect(jobs.build_result_url(job), 303)
        )
    elif clock.now() - job.updated_at > STALE_AFTER:
        return render_page("jobs/interrupted.html", job=job), 409
    else:
        elapsed_seconds = int((clock.now() - job.started_at).total_seconds())
        response = render_page("jobs/progress.html", job=job, elapsed_seconds=elapsed_seconds)
        response.headers["Refresh"] = "2"
    return response


@blueprint.get("/jobs/<key>/file")
def download_file(key: str) -> ResponseReturnValue:
    job = _require_job(key)
    return jobs.deliver_response(job) if job.is_download else redirect(url_for(".show_job", key=key), 303)


def _require_job(key: str) -> Job:
    require_user()
    if job := jobs.find_job(key):
        return job
    raise NotFound("This action's result has already been delivered, or belongs to another login.")
