"""Organizer pages that add tasks and tracks, and change a track's settings and tasks."""

from dataclasses import replace

from flask import g
from flask.typing import ResponseReturnValue
from flask_wtf import FlaskForm

from data_splits.tracks import open_tasks
from leaderboard.policy.exposure.overrides import ExposureConflict
from leaderboard.tasks import source_files, versions
from leaderboard.tasks.forms import split_lines, translate_flags, translate_message
from leaderboard.tracks import forms, service
from leaderboard.tracks.service import Grouping, NewTrack
from leaderboard.web.context import get_db, get_viewer
from leaderboard.web.fields import read_uploaded_file
from leaderboard.web.locking import optimistic_lock
from leaderboard.web.override_forms import show_override_if_needed, warms_search_cache
from leaderboard.web.request_hooks import accept_upload
from leaderboard.web.responses import catch_input_error, flash_and_redirect, render_form_page, render_page
from leaderboard.web.routing import create_organizer_blueprint
from scorer.messages import format_list

blueprint = create_organizer_blueprint("manage_tracks")


def _add_tasks(form: FlaskForm, new: NewTrack, hint: str = "") -> ResponseReturnValue:
    grouping = Grouping(form.grouping.data)
    tasks = service.add_new_tasks(
        get_db(), get_viewer(), new, grouping, fix=form.fix.data, override=form.override.data
    )
    if track := tasks[0].track:
        message = f"{track.title} is added, as a track of {len(tasks)} tasks."
    else:
        message = f"{format_list(task.title for task in tasks)} {'is' if len(tasks) == 1 else 'are'} added."
        if len(tasks) > 1 and grouping is not Grouping.SEPARATE:
            message += " They form no track, since a child task must be released after its parent."
    return flash_and_redirect(f"{message} {hint}".strip(), "manage_tasks.show_audit")


def _show_fix_if_needed(form: FlaskForm) -> FlaskForm:
    if not (isinstance(g.get("rejection"), ExposureConflict) or form.fix.data):
        del form.fix
    return show_override_if_needed(form)


@blueprint.route("/new-task/zip", methods=["GET", "POST"])
@accept_upload("task")
def add_task_from_zip() -> ResponseReturnValue:
    form = forms.TaskZipForm()
    if form.validate_on_submit():
        with catch_input_error():
            opened = open_tasks(read_uploaded_file(form.file).content)
            return _add_tasks(
                form, NewTrack.from_directory(opened, slug=form.slug.data, title=form.title.data)
            )
    return render_form_page(_show_fix_if_needed(form), "Add a task or track from a zip", "Add task")


@blueprint.route("/new-task/files", methods=["GET", "POST"])
@accept_upload("task")
def add_task_from_files() -> ResponseReturnValue:
    form = forms.LabelledFilesForm()
    names = {task.summary["name"]: task.title for task in get_viewer().competition.tasks}
    form.parent.choices = {"": "Found from the data, if there is one", **names}
    if form.validate_on_submit():
        with catch_input_error(), translate_flags():
            options = form.get_options()
            tasks = source_files.make_tasks(
                get_db(),
                get_viewer(),
                form.read_corpora(options),
                options,
                split_lines(form.label.data),
                is_independent=form.is_independent.data,
            )
            tasks = [replace(task, notes=list(map(translate_message, task.notes))) for task in tasks]
            new = NewTrack(options.name, tasks, options.title)
            return _add_tasks(form, new, "See below how the rows were split.")
    return render_page("manage/new_task.html", form=_show_fix_if_needed(form))


@blueprint.route("/new-track", methods=["GET", "POST"])
def group_tasks() -> ResponseReturnValue:
    form = forms.GroupTasksForm()
    form.tasks.choices = forms.list_task_choices([t for t in get_viewer().competition.tasks if not t.track])
    if form.validate_on_submit():
        with catch_input_error():
            new = NewTrack(form.slug.data, [], form.title.data, form.allows_skipping.data)
            track = service.group_tasks(
                get_db(), get_viewer(), new, form.tasks.data, override=form.override.data
            )
            return flash_and_redirect("The track is made.", ".show_track", track=track.slug)
    intro = "A track takes one upload for all its tasks, and ranks teams on their mean."
    return render_form_page(
        show_override_if_needed(form), "Group tasks into a track", "Make the track", intro
    )


@blueprint.route("/tracks/<track>", methods=["GET", "POST"])
@optimistic_lock()
def show_track(track: str) -> ResponseReturnValue:
    row = get_viewer().get_track(track)
    form = forms.TrackForm(obj=row)
    if form.validate_on_submit():
        service.update_track(
            get_db(), get_viewer(), row, title=form.title.data, allows_skipping=form.allows_skipping.data
        )
        return flash_and_redirect("The track is saved.", ".show_track", track=track)
    return render_page(
        "manage/track.html",
        track=row,
        form=form,
        staged=versions.list_staged_versions(row),
        change_blocker=service.find_change_blocker(get_db(), row.tasks),
    )


@blueprint.route("/tracks/<track>/tasks", methods=["GET", "POST"])
@warms_search_cache
@optimistic_lock()
def set_tasks(track: str) -> ResponseReturnValue:
    row = get_viewer().get_track(track)
    form = forms.TrackTasksForm(data={"tasks": [task.slug for task in row.tasks]})
    form.tasks.choices = forms.list_task_choices([t for t in row.competition.tasks if t.track in (row, None)])
    if form.validate_on_submit():
        service.set_tasks(get_db(), get_viewer(), row, form.tasks.data, override=form.override.data)
        return flash_and_redirect("The track's tasks are saved.", ".show_track", track=track)
    intro = "To include a new task, add it on the dashboard first."
    return render_form_page(show_override_if_needed(form), f"The tasks of {row.title}", "Save", intro)


def _get_track_state(track: str) -> dict[str, object]:
    tasks = get_viewer().get_track(track).tasks
    return {"The list of tasks": ", ".join(f"{task.slug} (version {task.version})" for task in tasks)}


@blueprint.route("/tracks/<track>/delete", methods=["GET", "POST"])
@optimistic_lock(_get_track_state)
def delete_track(track: str) -> ResponseReturnValue:
    row, form = get_viewer().get_track(track), forms.TrackDeletionForm()
    if form.validate_on_submit():
        service.delete_track(get_db(), get_viewer(), row, with_tasks=form.with_tasks.data)
        return flash_and_redirect("The track is deleted.", "manage.show_dashboard")
    intro = "Its tasks stay, each with its own uploads and ranking."
    return render_form_page(form, f"Delete {row.title}", "Delete the track", intro)
