"""Organizer pages that audit tasks and change their data. Most also take a track, for all its tasks."""

from flask import g, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_wtf import FlaskForm

from leaderboard.core.errors import NotFound
from leaderboard.models import TrackRow
from leaderboard.policy import schedule
from leaderboard.policy.exposure.overrides import ExposureConflict
from leaderboard.policy.exposure.suggestions import RemedyAction, get_warning_remedy
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.tasks import changes, findings, forms, preview, remedies, service, source_files, versions
from leaderboard.web.confirmation import require_confirmation
from leaderboard.web.context import get_db, get_viewer
from leaderboard.web.fields import read_uploaded_file
from leaderboard.web.locking import optimistic_lock
from leaderboard.web.override_forms import OverrideForm, show_override_if_needed, warms_search_cache
from leaderboard.web.request_hooks import accept_upload
from leaderboard.web.responses import (
    flash_and_redirect,
    get_pagination,
    render_form_page,
    render_page,
    send_attachment,
)
from leaderboard.web.routing import create_organizer_blueprint
from scorer.task import Task

blueprint = create_organizer_blueprint("manage_tasks")

blueprint.add_app_template_global(get_warning_remedy)
blueprint.add_app_template_global(versions.list_staged_versions)

PREVIEW_NOTICE = "A preview shows how the ranks would change. Changes accumulate until you apply them."
LABEL_CHANGES_PER_PAGE = 1000


@blueprint.get("/audit")
def show_audit() -> ResponseReturnValue:
    report = findings.check_competition(get_db(), get_viewer())
    audit = findings.audit_tasks(get_db(), get_viewer(), report)
    track_remedies = findings.list_track_remedies(
        get_viewer().competition, findings.list_remedies(report, audit)
    )
    return render_page("manage/audit.html", report=report, audit=audit, track_remedies=track_remedies)


@blueprint.get("/audit/items.csv")
def download_audit_items() -> ResponseReturnValue:
    return send_attachment(findings.export_finding_items(get_db(), get_viewer()), "audit-items.csv")


def _get_findings_state() -> dict[str, object]:
    leaks = findings.check_competition(get_db(), get_viewer()).blocking_leaks
    keys = (f"{len(leak.violation.matches)} {leak.violation.cause}" for leak in leaks)
    return {"The list of findings": " ".join(keys)}


@blueprint.route("/audit/override", methods=["GET", "POST"])
@warms_search_cache
@optimistic_lock(_get_findings_state)
def override_findings() -> ResponseReturnValue:
    form = forms.OverrideReasonForm()
    if form.validate_on_submit():
        findings.override_findings(get_db(), get_viewer(), form.reason.data)
        return flash_and_redirect("The findings are overridden.", ".show_audit")
    report = findings.check_competition(get_db(), get_viewer())
    return render_page("manage/override.html", form=form, report=report)


@blueprint.route("/tasks/<task>", methods=["GET", "POST"])
@optimistic_lock()
def show_task(task: str) -> ResponseReturnValue:
    row = get_viewer().get_task_or_track(task)
    if isinstance(row, TrackRow):
        return redirect(url_for("manage_tracks.show_track", track=task), 303)
    form = forms.TitleForm(obj=row)
    if form.validate_on_submit():
        service.rename_task(get_db(), get_viewer(), row, form.title.data)
        return flash_and_redirect("The title is saved.", ".show_task", task=task)
    return render_page("manage/task.html", task=row, form=form, staged=versions.find_staged_version(row))


@blueprint.get("/tasks/<task>/card")
def show_data_card(task: str) -> ResponseReturnValue:
    row = get_viewer().get_task(task)
    card = service.get_organizer_data_card(get_db(), get_viewer(), row)
    return render_page("manage/data_card.html", task=row, card=card)


@blueprint.get("/tasks/<task>/folder.zip")
def download_task(task: str) -> ResponseReturnValue:
    content = service.export_directory(get_db(), get_viewer(), get_viewer().get_task_or_track(task))
    return send_attachment(content, f"{task}-with-hidden-labels.zip")


def _get_task_state(task: str) -> dict[str, object]:
    row = get_viewer().get_task_or_track(task)
    staged = versions.list_staged_versions(row)
    summary = staged and f"{staged[0].note} ({versions.get_checksum(staged)[: versions.CHECKSUM_DIGITS]})"
    numbers = ", ".join(str(each.version) for each in schedule.list_tasks(row))
    return {"The version": numbers, "The staged version": summary or None}


@blueprint.route("/tasks/<task>/delete", methods=["GET", "POST"])
@optimistic_lock(_get_task_state)
def delete_task(task: str) -> ResponseReturnValue:
    row, form = get_viewer().get_task(task), FlaskForm()
    if form.validate_on_submit():
        service.delete_task(get_db(), get_viewer(), row)
        return flash_and_redirect("The task is deleted.", "manage.show_dashboard")
    intro = "All its versions and labels are deleted permanently."
    return render_form_page(form, f"Delete {row.title}", "Delete the task", intro)


def _redirect_to_preview(subject: TaskOrTrack) -> ResponseReturnValue:
    return flash_and_redirect("Nothing has changed for teams yet.", ".show_preview", task=subject.slug)


def _load_latest_tasks(subject: TaskOrTrack) -> list[Task]:
    return [versions.load_latest_task(get_db(), task) for task in schedule.list_tasks(subject)]


def _render_file_form(form: FlaskForm, subject: TaskOrTrack, title: str) -> ResponseReturnValue:
    if isinstance(subject, TrackRow):
        form.file.description += (
            f" One file if the tasks share their texts. Otherwise a zip with a file for each, such as "
            f"{subject.tasks[0].name_in_track}.csv."
        )
    if "attachments" in form and not any(task.info.attachment for task in _load_latest_tasks(subject)):
        del form.attachments
    return render_form_page(form, title, "Preview", PREVIEW_NOTICE)


def _list_hidden_splits(subject: TaskOrTrack) -> list[str]:
    tasks = _load_latest_tasks(subject)
    return list(dict.fromkeys(name for task in tasks for name in task.split_names if task.is_hidden(name)))


@blueprint.route("/tasks/<task>/zip", methods=["GET", "POST"])
@accept_upload("task")
def stage_zip(task: str) -> ResponseReturnValue:
    row, form, intro = get_viewer().get_task_or_track(task), forms.VersionZipForm(), PREVIEW_NOTICE
    if form.validate_on_submit():
        content = read_uploaded_file(form.file).content
        source_files.stage_replacement(get_db(), get_viewer(), row, content, form.note.data)
        return _redirect_to_preview(row)
    if staged := versions.list_staged_versions(row):
        intro = f"It replaces the staged version, if all its changes are yours: {staged[0].note}"
    return render_form_page(form, f"A new version of {row.title}", "Preview", intro)


@blueprint.route("/tasks/<task>/split", methods=["GET", "POST"])
@accept_upload("task")
def stage_split(task: str) -> ResponseReturnValue:
    row, form = get_viewer().get_task_or_track(task), forms.SplitForm()
    if form.validate_on_submit():
        with forms.translate_flags():
            split = form.split.data.strip()
            file = form.read_file("file", split)
            source_files.stage_split(get_db(), get_viewer(), row, split, file, options=form.get_options())
            return _redirect_to_preview(row)
    return _render_file_form(form, row, f"Add or replace a split of {row.title}")


@blueprint.route("/tasks/<task>/gold", methods=["GET", "POST"])
@accept_upload("task")
def stage_gold(task: str) -> ResponseReturnValue:
    row, form = get_viewer().get_task_or_track(task), forms.GoldForm()
    form.split.choices = _list_hidden_splits(row)
    if form.validate_on_submit():
        with forms.translate_flags():
            file, label = form.read_file("file", form.split.data), forms.split_lines(form.label.data)
            source_files.stage_gold(get_db(), get_viewer(), row, form.split.data, file, label=label)
            return _redirect_to_preview(row)
    return _render_file_form(form, row, f"Add the labels of {row.title}")


@blueprint.route("/tasks/<task>/corrections", methods=["GET", "POST"])
def stage_corrections(task: str) -> ResponseReturnValue:
    """The query's `split` and `corrections` fill in the form."""
    row, form = get_viewer().get_task(task), forms.CorrectionsForm(data=request.args.to_dict())
    form.split.choices = _list_hidden_splits(row)
    if form.validate_on_submit():
        corrections = source_files.parse_corrections(form.corrections.data)
        source_files.stage_corrections(
            get_db(), get_viewer(), row, form.split.data, corrections, note=form.note.data
        )
        return _redirect_to_preview(row)
    task_type = versions.load_latest_task(get_db(), row).info.bound_type
    form.corrections.description += (
        f" A label looks like {task_type.format(task_type.make_sample_targets(1))[0][:200]}"
    )
    if task_type.has_text_offsets:
        form.corrections.description += " or [[0, 5], [9, 12]]"
    return render_form_page(form, f"Correct the labels of {row.title}", "Preview", PREVIEW_NOTICE)


@blueprint.route("/tasks/<task>/removal", methods=["GET", "POST"])
def stage_removal(task: str) -> ResponseReturnValue:
    row, form = get_viewer().get_task_or_track(task), forms.RemovalForm()
    form.split.choices = list(
        dict.fromkeys(name for each in _load_latest_tasks(row) for name in each.split_names)
    )
    if form.validate_on_submit():
        source_files.stage_removal(
            get_db(), get_viewer(), row, form.split.data, labels_only=form.labels_only.data
        )
        return _redirect_to_preview(row)
    return render_form_page(form, f"Remove a split of {row.title}", "Preview", PREVIEW_NOTICE)


@blueprint.route("/tasks/<task>/metric", methods=["GET", "POST"])
def stage_metric(task: str) -> ResponseReturnValue:
    row = get_viewer().get_task_or_track(task)
    settings = [directory.info for directory in _load_latest_tasks(row)]
    form = forms.MetricForm(data={"metric": settings[0].metric, "positive": "\n".join(settings[0].positive)})
    form.metric.choices = forms.list_metric_choices(list(dict.fromkeys(info.task_type for info in settings)))
    if form.validate_on_submit():
        with forms.translate_flags():
            positive = forms.split_lines(form.positive.data)
            source_files.stage_metric(get_db(), get_viewer(), row, form.metric.data, positive)
            return _redirect_to_preview(row)
    if not settings[0].bound_type.has_label_targets:
        del form.positive
    return render_form_page(form, f"The official metric of {row.title}", "Preview", PREVIEW_NOTICE)


@blueprint.route("/tasks/<task>/parent", methods=["GET", "POST"])
def stage_parent(task: str) -> ResponseReturnValue:
    row = get_viewer().get_task(task)
    form = forms.ParentForm(data={"parent": next((each.slug for each in schedule.list_ancestors(row)), "")})
    others = {other.slug: other.title for other in get_viewer().competition.tasks if other is not row}
    form.parent.choices = {"": "None", **others}
    if form.validate_on_submit():
        parent = get_viewer().get_task(form.parent.data) if form.parent.data else None
        source_files.stage_parent(get_db(), get_viewer(), row, parent)
        return _redirect_to_preview(row)
    intro = "A child's test texts reveal its parent's labels, so they wait until the parent has closed."
    return render_form_page(form, f"The parent of {row.title}", "Preview", intro)


@blueprint.post("/tasks/<task>/remedy")
def stage_remedy(task: str) -> ResponseReturnValue:
    if (action := request.form.get("remedy", "")) not in RemedyAction:
        raise NotFound(f"There is no remedy {action!r}.")
    row = get_viewer().get_task_or_track(task)
    staged = remedies.stage_remedy(get_db(), get_viewer(), row, RemedyAction(action))
    return _redirect_to_preview(row if len(staged) == 1 else staged[0].task.entry)


def _render_preview(subject: TaskOrTrack, form: OverrideForm) -> ResponseReturnValue:
    result = preview.build_preview(get_db(), get_viewer(), subject)
    pagination = get_pagination(len(result.label_changes), LABEL_CHANGES_PER_PAGE)
    form = show_override_if_needed(form, is_needed=result.needs_override)
    return render_page("manage/preview.html", task=subject, preview=result, pagination=pagination, form=form)


@blueprint.get("/tasks/<task>/staged")
def show_preview(task: str) -> ResponseReturnValue:
    return _render_preview(get_viewer().get_task_or_track(task), OverrideForm())


@blueprint.get("/tasks/<task>/staged/labels.csv")
def download_staged_labels(task: str) -> ResponseReturnValue:
    label_changes = preview.list_staged_label_changes(
        get_db(), get_viewer(), get_viewer().get_task_or_track(task)
    )
    return send_attachment(changes.export_label_changes(label_changes), f"{task}-changed-labels.csv")


@blueprint.get("/tasks/<task>/staged/items.csv")
def download_staged_audit_items(task: str) -> ResponseReturnValue:
    staged = versions.require_staged_versions(get_viewer().get_task_or_track(task))
    content = findings.export_finding_items(get_db(), get_viewer(), staged)
    return send_attachment(content, f"{task}-staged-audit-items.csv")


@blueprint.post("/tasks/<task>/staged/apply")
def apply_version(task: str) -> ResponseReturnValue:
    row, form, sha256 = get_viewer().get_task_or_track(task), OverrideForm(), request.form.get("sha256", "")
    try:
        count = versions.apply_staged_version(
            get_db(), get_viewer(), row, sha256, override=form.override.data
        )
    except ExposureConflict:
        g.rejection = ExposureConflict(())  # the preview lists the findings, with their remedies
        return _render_preview(row, form)
    return flash_and_redirect(f"The new version is in use. Runs rescored: {count}.", ".show_task", task=task)


@blueprint.post("/tasks/<task>/staged/discard")
@optimistic_lock(_get_task_state)
def discard_version(task: str) -> ResponseReturnValue:
    row = get_viewer().get_task_or_track(task)
    staged = [
        each for version in versions.require_staged_versions(row) for each in changes.read_changes(version)
    ]
    descriptions = dict.fromkeys(
        f"{each.note} (staged by {each.author.get_name(get_db())})" for each in staged
    )
    require_confirmation(f"Discard the staged version of {row.title}?", *descriptions, button="Discard it")
    versions.discard_staged_version(get_db(), get_viewer(), row)
    return flash_and_redirect("The staged version is discarded.", ".show_task", task=task)
