"""Organizers' pages for releasing the results and the gold, and for downloading the archives."""

from flask import redirect, request
from flask.typing import ResponseReturnValue
from flask_wtf import FlaskForm
from wtforms import HiddenField, TextAreaField

from leaderboard.core import clock
from leaderboard.releases import readiness, run_archive, service, static_site
from leaderboard.releases.views import build_release_url, load_requested_release
from leaderboard.web import responses
from leaderboard.web.confirmation import require_confirmation
from leaderboard.web.context import get_db, get_viewer
from leaderboard.web.fields import build_datetime_field, build_time_zone_field, get_utc_timestamp
from leaderboard.web.locking import optimistic_lock
from leaderboard.web.override_forms import build_override_field, show_override_if_needed, warms_search_cache
from leaderboard.web.routing import create_organizer_blueprint
from scorer.task.storage import zip_files

blueprint = create_organizer_blueprint("manage_results")

GOLD_INTRO = (
    "Teams that have accepted the data agreement get the labels and the list of their own errors. After "
    "that, scores on this split no longer prove anything. It cannot be undone."
)


class ReleaseForm(FlaskForm):
    checksum = HiddenField()
    note = TextAreaField(
        "Public note",
        description="A correction needs one. Name no team in it: a team that withdraws is not masked here.",
        default="",
    )
    publish_at = build_datetime_field("Publish at", "Empty: now. Until then you can cancel.")
    zone = build_time_zone_field()
    override = build_override_field()


class GoldForm(FlaskForm):
    publish_at = build_datetime_field("Release at", "Empty: now, or with the results if those are scheduled.")
    zone = build_time_zone_field()
    override = build_override_field()


@blueprint.before_request
def _wait_before_gold_release() -> None:
    """Wait before the view takes the write lock, which a pending upload needs."""
    if request.method == "POST" and request.endpoint == "manage_results.release_gold" and request.view_args:
        readiness.wait_for_uploads(get_db(), get_viewer().get_phase(request.view_args["phase"]))


def _get_release_state(phase: str) -> dict[str, object]:
    """Describe the newest release or preview. Its checksum distinguishes two previews."""
    releases = service.list_releases(get_db(), get_viewer().get_phase(phase))
    newest = releases[-1] if releases else None
    return {
        "The newest release or preview": newest and f"number {newest.number} ({newest.sha256[:8]})",
        "Its time of release": newest and newest.published_at,
    }


def _get_gold_state(phase: str) -> dict[str, object]:
    return {"The gold's time of release": get_viewer().get_phase(phase).gold_at}


@blueprint.get("/results")
def list_releases() -> ResponseReturnValue:
    ranked_phases = [phase for phase in get_viewer().competition.phases if phase.is_ranked]
    statuses = {phase: service.get_release_status(get_db(), get_viewer(), phase) for phase in ranked_phases}
    return responses.render_page("releases/manage.html", statuses=statuses, build_link=build_release_url)


@blueprint.post("/results/<phase>/preview")
def create_preview(phase: str) -> ResponseReturnValue:
    preview = service.create_preview(get_db(), get_viewer(), get_viewer().get_phase(phase))
    return redirect(build_release_url("results.show_task", preview), 303)


@blueprint.route("/results/<phase>/release", methods=["GET", "POST"])
def release_preview(phase: str) -> ResponseReturnValue:
    """The `checksum` query parameter identifies the preview that the organizer was reading."""
    phase_row, form = get_viewer().get_phase(phase), ReleaseForm(checksum=request.args.get("checksum", ""))
    if form.validate_on_submit():
        with responses.catch_input_error():
            released = service.release_preview(
                get_db(),
                get_viewer(),
                phase_row,
                form.checksum.data,
                note=form.note.data,
                publish_at=get_utc_timestamp(form, "publish_at"),
                override=form.override.data,
            )
            state = "is public" if released.is_published(clock.now()) else "is scheduled"
            return responses.flash_and_redirect(f"Release {released.number} {state}.", ".list_releases")
    return responses.render_page("releases/release.html", form=show_override_if_needed(form), phase=phase_row)


@blueprint.post("/results/<phase>/cancel")
@optimistic_lock(_get_release_state)
def cancel_release(phase: str) -> ResponseReturnValue:
    service.cancel_release(get_db(), get_viewer(), get_viewer().get_phase(phase))
    return responses.flash_and_redirect("The release is cancelled, and is a preview again.", ".list_releases")


@blueprint.post("/results/<phase>/discard")
@optimistic_lock(_get_release_state)
def discard_preview(phase: str) -> ResponseReturnValue:
    service.discard_preview(get_db(), get_viewer(), get_viewer().get_phase(phase))
    require_confirmation(
        "Discard the preview?", "No run is affected, and you can preview again.", button="Discard the preview"
    )
    return responses.flash_and_redirect("The preview is discarded.", ".list_releases")


@blueprint.route("/results/<phase>/gold", methods=["GET", "POST"])
@warms_search_cache
@optimistic_lock(_get_gold_state)
def release_gold(phase: str) -> ResponseReturnValue:
    phase_row, form = get_viewer().get_phase(phase), GoldForm()
    if form.validate_on_submit():
        gold_at = service.release_gold(
            get_db(),
            get_viewer(),
            phase_row,
            get_utc_timestamp(form, "publish_at"),
            override=form.override.data,
        )
        state = "released" if gold_at <= clock.now() else "scheduled"
        return responses.flash_and_redirect(f"The gold is {state}.", ".list_releases")
    title = f"Release the gold of {phase_row.title}"
    return responses.render_form_page(show_override_if_needed(form), title, "Release the gold", GOLD_INTRO)


@blueprint.post("/results/<phase>/gold/cancel")
@optimistic_lock(_get_gold_state)
def cancel_gold(phase: str) -> ResponseReturnValue:
    service.cancel_gold(get_db(), get_viewer(), get_viewer().get_phase(phase))
    return responses.flash_and_redirect("The gold stays hidden.", ".list_releases")


@blueprint.post("/results/<phase>/<id:number>/runs.zip")
def download_run_archive(phase: str, number: int) -> ResponseReturnValue:
    loaded = load_requested_release(phase, number)
    content = zip_files(run_archive.export_run_archive(get_db(), get_viewer(), loaded))
    return responses.send_attachment(content, f"{get_viewer().competition.slug}-{phase}-{number}-runs.zip")


@blueprint.post("/static-site.zip")
def download_static_site() -> ResponseReturnValue:
    content = zip_files(static_site.export_static_site(get_db(), get_viewer()))
    return responses.send_attachment(content, f"{get_viewer().competition.slug}-site.zip")
