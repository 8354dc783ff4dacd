"""Pages on which a team reads and edits its answers. Organizers use them for any team."""

from flask import flash, redirect, request, url_for
from flask.typing import ResponseReturnValue

from leaderboard.core.errors import NotFound
from leaderboard.models import NO_UPLOAD, Questionnaire, Run, Team
from leaderboard.policy import answering
from leaderboard.policy.answers import AnswerSet, load_answers
from leaderboard.questionnaires.bulk_answers import copy_to_unanswered_uploads
from leaderboard.questionnaires.forms import AnswersForm
from leaderboard.questionnaires.progress import TeamProgress, list_progress
from leaderboard.runs.service import get_run
from leaderboard.web.answer_fields import add_answer_fields, read_answer_fields
from leaderboard.web.context import get_db, get_viewer
from leaderboard.web.locking import optimistic_lock
from leaderboard.web.responses import get_pagination, render_page
from leaderboard.web.routing import create_competition_blueprint
from scorer.messages import format_count

blueprint = create_competition_blueprint("answers")


@blueprint.app_template_global()
def load_competition_answers() -> AnswerSet:
    """Unfiltered: a template may show a team's answers only to its members and the organizers."""
    return load_answers(get_db(), get_viewer().competition.id)


@blueprint.app_template_global()
def load_team_progress(team: Team, answers: AnswerSet) -> TeamProgress:
    return list_progress(get_db(), get_viewer().competition, answers, [team])[0]


def get_run_with_team(run_id: int) -> tuple[Run, Team]:
    run = get_run(get_db(), get_viewer(), run_id)
    if run.team is None:
        raise NotFound("A baseline has no answers.")
    return run, run.team


def render_team_answers(team: Team) -> ResponseReturnValue:
    answers = load_competition_answers()
    progress = load_team_progress(team, answers)
    uploads = sorted(progress.uploads, key=lambda upload: not upload.needs_answers)
    pagination = get_pagination(len(uploads))
    return render_page(
        "questionnaires/team_answers.html",
        team=team,
        answers=answers,
        uploads=uploads[pagination.item_slice],
        pagination=pagination,
    )


def render_answers_form(team: Team, run: Run | None = None) -> ResponseReturnValue:
    """Show or save the answers for the upload of `run`, or else for the registration."""
    db, viewer, answers = get_db(), get_viewer(), load_competition_answers()
    questionnaire = Questionnaire.RUN if run else Questionnaire.REGISTRATION
    questions = [question for question in answers.questions if question.questionnaire is questionnaire]
    if not questions:
        raise NotFound(f"{viewer.competition.title} has no {questionnaire} questions.")
    values = {
        each.slug: answers.get_value(each, team.id, run.upload_id if run else NO_UPLOAD) for each in questions
    }
    is_prefilled = False
    if run and not any(values.values()):
        values = answering.get_previous_answers(db, team)
        is_prefilled = any(values.values())
    lock_reason = None
    if answers.category_question in questions and not viewer.is_organizer:
        lock_reason = answering.get_category_lock_reason(db, team, run)
    editable = [question for question in questions if not (lock_reason and question.is_category)]
    form = add_answer_fields(AnswersForm, editable, values)()
    if form.validate_on_submit():
        answering.save_answers(db, viewer, team, read_answer_fields(request.form), run)
        message = "The answers are saved."
        if run and request.form.get("action") == "copy":
            count = copy_to_unanswered_uploads(db, viewer, team, run)
            message = f"The answers are saved, and copied to {format_count(count, 'other run')}."
        flash(message)
        if viewer.is_organizer:
            return redirect(url_for("manage_questions.show_team_answers", team_id=team.id), 303)
        return redirect(url_for("answers.show_answers"), 303)
    other_uploads = [
        upload
        for upload in load_team_progress(team, answers).unanswered_uploads
        if run and upload.phase is run.phase and upload.upload_id != run.upload_id
    ]
    return render_page(
        "questionnaires/answer_form.html",
        form=form,
        team=team,
        run=run,
        is_prefilled=is_prefilled,
        lock_reason=lock_reason,
        other_count=len(other_uploads),
    )


@blueprint.get("/answers")
def show_answers() -> ResponseReturnValue:
    if get_viewer().is_organizer:
        return redirect(url_for("manage_questions.list_answers"))
    return render_team_answers(get_viewer().require_team())


@blueprint.route("/answers/registration", methods=["GET", "POST"])
@optimistic_lock()
def edit_registration_answers() -> ResponseReturnValue:
    return render_answers_form(get_viewer().require_team())


@blueprint.route("/runs/<id:run_id>/answers", methods=["GET", "POST"])
@optimistic_lock()
def edit_run_answers(run_id: int) -> ResponseReturnValue:
    run, team = get_run_with_team(run_id)
    return render_answers_form(team, run)
