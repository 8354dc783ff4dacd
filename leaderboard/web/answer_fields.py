"""Add a field for each question to a form. The fields validate nothing; see policy.answering."""

from collections.abc import Mapping, Sequence
from typing import Any

from flask_wtf import FlaskForm
from wtforms import SelectField, StringField, TextAreaField

from leaderboard.models import QuestionKind, Questionnaire, Team
from leaderboard.policy import answering
from leaderboard.policy.answers import QuestionRecord, list_questions
from leaderboard.web.context import get_db

FIELD_PREFIX = "answer."


def add_answer_fields[Form: FlaskForm](
    form_class: type[Form], questions: Sequence[QuestionRecord], values: Mapping[str, str] | None = None
) -> type[Form]:
    """Return a subclass of `form_class` whose extra fields start with `values`, which are by slug."""
    fields = {
        FIELD_PREFIX + question.slug: _build_field(question, (values or {}).get(question.slug, ""))
        for question in questions
    }
    return type(form_class.__name__, (form_class,), fields) if fields else form_class


def add_run_answer_fields[Form: FlaskForm](form_class: type[Form], team: Team) -> type[Form]:
    """Add the run questionnaire to an upload form, with the team's previous answers."""
    questions = list_questions(get_db(), team.competition_id, Questionnaire.RUN)
    values = answering.get_previous_answers(get_db(), team) if questions else {}
    return add_answer_fields(form_class, questions, values)


def read_answer_fields(form_values: Mapping[str, str]) -> dict[str, str]:
    """Return the posted answers by slug. A question that was added after the page was loaded is absent."""
    return {
        name.removeprefix(FIELD_PREFIX): value
        for name, value in form_values.items()
        if name.startswith(FIELD_PREFIX)
    }


def _build_field(question: QuestionRecord, value: str) -> Any:
    audience = "Published with the results." if question.is_public else "For the organizers only."
    label = question.label if question.is_required else f"{question.label} (optional)"
    options: dict[str, Any] = {"description": f"{question.hint} {audience}".strip(), "default": value}
    if question.kind is QuestionKind.CHOICE:
        choices = {"": "No answer"} | {choice: choice for choice in question.choices}
        return SelectField(label, choices=choices, validate_choice=False, **options)
    if question.kind is QuestionKind.LINK:
        # Not type="url", with which a browser would hold back an upload.
        return StringField(label, render_kw={"inputmode": "url", "placeholder": "https://"}, **options)
    return TextAreaField(label, render_kw={"rows": 2, "dir": "auto"}, **options)
