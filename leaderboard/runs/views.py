"""Pages for uploading a run, and for a team's own runs."""

import heapq
from operator import itemgetter

from flask import flash, g, redirect, request, url_for
from flask.typing import ResponseReturnValue

from leaderboard.core import clock
from leaderboard.models import TaskRow
from leaderboard.policy import quota, schedule, visibility
from leaderboard.runs import forms, notices, service, uploads
from leaderboard.runs.counted_runs import get_counted_runs
from leaderboard.storage.run_predictions import load_run_content
from leaderboard.web import responses
from leaderboard.web.answer_fields import add_run_answer_fields
from leaderboard.web.context import get_db, get_viewer
from leaderboard.web.locking import optimistic_lock
from leaderboard.web.request_hooks import accept_upload
from leaderboard.web.routing import create_competition_blueprint
from leaderboard.web.task_selection import select_subject_and_phase
from scorer.stats.scores import Scores

blueprint = create_competition_blueprint("runs")


@blueprint.app_template_global()
def list_frequent_confusions(scores: Scores, max_count: int = 12) -> list[tuple[str, str, int]]:
    """List gold label, predicted label and item count, for a confusion matrix that is too large to show."""
    labels, matrix = scores.labels, scores.confusion
    cells = zip(*matrix.nonzero(), strict=True)
    errors = [
        (labels[row], labels[column], int(matrix[row, column])) for row, column in cells if row != column
    ]
    return heapq.nlargest(max_count, errors, key=itemgetter(2))


def redirect_to_receipt(receipt: uploads.Receipt) -> ResponseReturnValue:
    response = responses.flash_and_redirect(receipt.message, "runs.show_run", run_id=receipt.run.id)
    for problem in receipt.answer_problems:
        flash(problem, "warn")
    return response


@blueprint.get("/submit")
@blueprint.route("/submit/<task>", methods=["GET", "POST"])
@accept_upload("run")
def submit_run(task: str | None = None) -> ResponseReturnValue:
    get_viewer().require_user()
    selection, team = select_subject_and_phase(task), get_viewer().team
    if selection is None:
        message = "No phase has been scheduled yet."
        return responses.render_page("empty.html", title="Submit a run", message=message)
    if team is None:
        return responses.render_page("runs/no_team.html")
    subject, phase = selection
    if isinstance(subject, TaskRow) and subject.track and request.method == "GET":
        return redirect(url_for(".submit_run", task=subject.track.slug, phase=phase.slug))
    form, check_result = add_run_answer_fields(forms.RunForm, team)(), None
    if form.validate_on_submit():
        with responses.catch_input_error():
            arguments = (get_db(), get_viewer(), subject, phase, form.build_upload())
            if request.form.get("action") != "check":
                return redirect_to_receipt(uploads.submit_run(*arguments))
            check_result = uploads.check_run(*arguments)
    run_quota, replaceable_runs = quota.get_run_quota(get_db(), phase, subject, team, g.arrived_at), []
    if run_quota.rejection_reason and run_quota.can_replace:
        conditions = service.build_run_filter(get_viewer(), subject.slug, phase.slug)
        own_runs = service.list_runs(get_db(), get_viewer(), conditions)
        replaceable_runs = [visible.run for visible in reversed(own_runs) if visible.run.is_active]
    tasks = schedule.list_tasks(subject)
    return responses.render_page(
        "runs/submit.html",
        form=form,
        task=subject,
        tasks=tasks,
        counted_runs=get_counted_runs(get_db(), get_viewer(), phase, subject, team.id),
        phase=phase,
        check_result=check_result,
        closed_reason=schedule.get_closed_reason(phase, subject, team, clock.now()),
        is_split_released=all(
            phase.split in visibility.list_visible_splits(get_viewer(), each) for each in tasks
        ),
        run_quota=run_quota,
        replaceable_runs=replaceable_runs,
    )


@blueprint.get("/runs")
def list_runs() -> ResponseReturnValue:
    get_viewer().require_user()
    if get_viewer().team is None:
        return responses.render_page("runs/no_team.html")
    pagination = responses.get_pagination(service.count_runs(get_db(), get_viewer()))
    runs = service.list_runs(get_db(), get_viewer(), item_slice=pagination.item_slice)
    return responses.render_page("runs/index.html", runs=runs, pagination=pagination)


@blueprint.get("/runs/<id:run_id>")
def show_run(run_id: int) -> ResponseReturnValue:
    run = service.get_run(get_db(), get_viewer(), run_id)
    visible_run = service.get_visible_run(get_db(), get_viewer(), run)
    # In a track, the details are those of the requested task. The id of the first run means the upload.
    slug = None if visible_run.is_track and run is visible_run.run else run.task.slug
    slug = request.args.get("task", slug) if visible_run.is_track else slug
    task_run = next((each for each in visible_run.tasks if each.run.task.slug == slug), None)
    return responses.render_page(
        "runs/run.html",
        visible_run=visible_run,
        task_run=task_run,
        details=visible_run.compute_details(get_db(), task_run) if task_run else {},
        warnings=notices.list_run_warnings(visible_run),
        is_open=schedule.get_closed_reason(run.phase, visible_run.subject, run.team, clock.now()) is None,
    )


@blueprint.get("/runs/<id:run_id>/file")
def download_run(run_id: int) -> ResponseReturnValue:
    run = service.get_run(get_db(), get_viewer(), run_id)
    return responses.send_attachment(load_run_content(get_db(), run.id), run.file_name)


@blueprint.route("/runs/<id:run_id>/description", methods=["GET", "POST"])
@optimistic_lock()
def edit_description(run_id: int) -> ResponseReturnValue:
    run = service.get_run(get_db(), get_viewer(), run_id)
    form = forms.DescriptionForm(obj=run)
    if form.validate_on_submit():
        service.update_run_description(get_db(), get_viewer(), run, form.name.data, form.description.data)
        return responses.flash_and_redirect("The run's details are saved.", ".show_run", run_id=run_id)
    return responses.render_form_page(form, f"Describe run {run.number}", "Save")


@blueprint.post("/runs/<id:run_id>/choice")
@optimistic_lock(lambda run_id: {"Chosen": service.get_run(get_db(), get_viewer(), run_id).chosen})
def choose_run(run_id: int) -> ResponseReturnValue:
    chosen = request.form.get("chosen") == "yes"
    service.set_run_chosen(get_db(), get_viewer(), service.get_run(get_db(), get_viewer(), run_id), chosen)
    message = "This run is selected." if chosen else "This run is deselected."
    return responses.flash_and_redirect(message, ".show_run", run_id=run_id)


@blueprint.route("/runs/<id:run_id>/replacement", methods=["GET", "POST"])
@accept_upload("run")
def replace_run(run_id: int) -> ResponseReturnValue:
    run = service.get_run(get_db(), get_viewer(), run_id)
    form = add_run_answer_fields(forms.RunForm, get_viewer().require_team())()
    if form.validate_on_submit():
        with responses.catch_input_error():
            upload = form.build_upload(run.number)
            return redirect_to_receipt(
                uploads.submit_run(get_db(), get_viewer(), run.task.entry, run.phase, upload)
            )
    intro = f"The new run uses the same slot of your quota. “{run.name}” is kept, and no longer counts."
    return responses.render_form_page(form, f"Replace run {run.number}", "Replace the run", intro)
