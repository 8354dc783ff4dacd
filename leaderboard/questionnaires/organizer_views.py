"""Organizers' views for the questions, and for who has answered them."""

from collections.abc import Sequence

from flask import request
from flask.typing import ResponseReturnValue

from leaderboard.policy.answers import list_questions, load_answers
from leaderboard.questionnaires import administration, service
from leaderboard.questionnaires.forms import QuestionForm
from leaderboard.questionnaires.progress import list_progress
from leaderboard.questionnaires.service import QuestionSettings
from leaderboard.questionnaires.views import render_answers_form, render_team_answers
from leaderboard.teams.administration import get_team
from leaderboard.web import responses
from leaderboard.web.confirmation import require_confirmation
from leaderboard.web.context import get_db, get_settings, get_viewer
from leaderboard.web.locking import optimistic_lock
from leaderboard.web.routing import create_organizer_blueprint
from scorer.errors import InputError
from scorer.messages import format_count

blueprint = create_organizer_blueprint("manage_questions")


@blueprint.get("/questions")
def show_questions() -> ResponseReturnValue:
    competition_id = get_viewer().competition.id
    questions = list_questions(get_db(), competition_id)
    slugs = {question.slug for question in questions}
    return responses.render_page(
        "questionnaires/questions.html",
        questions=questions,
        answer_counts=service.count_answers(get_db(), competition_id),
        standard_questions=[each for each in service.STANDARD_QUESTIONS if each.slug not in slugs],
    )


@blueprint.post("/standard-questions")
def add_standard_questions() -> ResponseReturnValue:
    count = len(service.add_standard_questions(get_db(), get_viewer()))
    return responses.flash_and_redirect(f"Added {format_count(count, 'question')}.", ".show_questions")


@blueprint.route("/new-question", methods=["GET", "POST"])
@optimistic_lock()
def add_question() -> ResponseReturnValue:
    form = QuestionForm(data=QuestionForm.build_data(QuestionSettings("", "")), is_new=True)
    form.choices.description = "For a choice question, one on each line."
    if form.validate_on_submit():
        settings, renames = form.get_settings()
        if renames:
            raise InputError(f"A choice cannot contain {service.RENAME_SEPARATOR}.")
        service.add_question(get_db(), get_viewer(), settings)
        return responses.flash_and_redirect("The question is added.", ".show_questions")
    return responses.render_form_page(form, "Add a question", "Add question")


@blueprint.route("/questions/<slug>", methods=["GET", "POST"])
@optimistic_lock()
def edit_question(slug: str) -> ResponseReturnValue:
    stored = QuestionSettings.from_question(service.get_question(get_db(), get_viewer(), slug))
    form = QuestionForm(data=QuestionForm.build_data(stored))
    del form.slug

    def confirm(consequences: Sequence[str]) -> None:
        require_confirmation("Change a question that has answers?", *consequences, button="Save the question")

    if form.validate_on_submit():
        settings, renames = form.get_settings(slug)
        service.update_question(get_db(), get_viewer(), settings, confirm, renames)
        return responses.flash_and_redirect("The question is saved.", ".show_questions")
    return responses.render_form_page(form, f"Edit “{stored.label}”", "Save")


def _get_question_order(slug: str) -> dict[str, object]:
    questions = list_questions(get_db(), get_viewer().competition.id)
    return {"The order": ", ".join(question.slug for question in questions)}


@blueprint.post("/questions/<slug>/position")
@optimistic_lock(_get_question_order)
def move_question(slug: str) -> ResponseReturnValue:
    service.move_question(get_db(), get_viewer(), slug, request.form.get("position", 0, type=int))
    return responses.flash_and_redirect("The question is moved.", ".show_questions")


@blueprint.post("/questions/<slug>/delete")
@optimistic_lock(lambda slug: {"The question": service.get_question(get_db(), get_viewer(), slug).label})
def delete_question(slug: str) -> ResponseReturnValue:
    title = f"Delete the question “{service.get_question(get_db(), get_viewer(), slug).label}”?"

    def confirm(consequences: Sequence[str]) -> None:
        require_confirmation(title, *consequences or ["It has no answers."], button="Delete the question")

    service.delete_question(get_db(), get_viewer(), slug, confirm)
    return responses.flash_and_redirect("The question is deleted.", ".show_questions")


@blueprint.get("/answers")
def list_answers() -> ResponseReturnValue:
    competition = get_viewer().competition
    answers = load_answers(get_db(), competition.id)
    teams = sorted(list_progress(get_db(), competition, answers), key=lambda each: not each.needs_answers)
    pagination = responses.get_pagination(len(teams), 100)
    return responses.render_page(
        "questionnaires/progress.html",
        answers=answers,
        teams=teams[pagination.item_slice],
        team_count=len(teams),
        unanswered_count=sum(each.needs_answers for each in teams),
        pagination=pagination,
        sends_mail=get_settings().sends_mail,
    )


@blueprint.get("/answers.csv")
def download_answers() -> ResponseReturnValue:
    content = administration.build_answers_csv(get_db(), get_viewer())
    return responses.send_attachment(content, f"{get_viewer().competition.slug}-answers.csv")


@blueprint.post("/answers/reminder")
def remind_teams() -> ResponseReturnValue:
    mails = administration.remind_teams(get_db(), get_viewer(), get_settings())
    message = f"A reminder is queued for {format_count(len(mails), 'team')}."
    return responses.flash_and_redirect(message, ".list_answers")


@blueprint.get("/teams/<id:team_id>/answers")
def show_team_answers(team_id: int) -> ResponseReturnValue:
    return render_team_answers(get_team(get_db(), get_viewer(), team_id))


@blueprint.route("/teams/<id:team_id>/answers/registration", methods=["GET", "POST"])
@optimistic_lock()
def edit_team_answers(team_id: int) -> ResponseReturnValue:
    return render_answers_form(get_team(get_db(), get_viewer(), team_id))
