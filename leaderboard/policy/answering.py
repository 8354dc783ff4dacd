"""Validate and store teams' answers. Registration, uploads and the answer pages all use it."""

import difflib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from leaderboard.core import clock, validation
from leaderboard.core.errors import Conflict, Forbidden
from leaderboard.database import revisions
from leaderboard.database.transactions import write_transaction
from leaderboard.models import NO_UPLOAD, Answer, Phase, QuestionKind, Questionnaire, Run, Team, TeamStatus
from leaderboard.policy import schedule
from leaderboard.policy.answers import QuestionRecord, list_questions, load_answers
from leaderboard.policy.audit_log import log_organizer_action, log_team_action
from leaderboard.policy.viewer import Viewer
from scorer.errors import InputError
from scorer.messages import format_list, quote_value

MAX_TEXT_LENGTH = 2000
MAX_LINK_LENGTH = 500
MAX_REPORTED_PROBLEMS = 50
ERASED_ANSWER = "(erased with an account)"


def clean_answer(question: QuestionRecord, value: str) -> str:
    """Return the value to store, or "" for no answer."""
    field_name = f"The answer to “{question.label}”"
    if question.kind is QuestionKind.TEXT:
        text = validation.clean_text(value, field_name, MAX_TEXT_LENGTH)
        return text if validation.normalize_name(text) else ""
    text = validation.clean_line(value, field_name, MAX_LINK_LENGTH, required=False)
    if not text:
        return ""
    if question.kind is QuestionKind.LINK:
        if not _is_web_url(text):
            raise InputError(
                f"{field_name} must be one link with http:// or https://; got {quote_value(text)}."
            )
        return text
    for choice in question.choices:
        if validation.normalize_name(choice) == validation.normalize_name(text):
            return choice
    choices = format_list(map(quote_value, question.choices))
    raise InputError(f"{field_name} must be one of {choices}; got {quote_value(text)}.")


def _is_web_url(text: str) -> bool:
    """A user name is rejected, because it can disguise the host and its password would be published."""
    try:
        url = urlsplit(text)
        url.port  # noqa: B018  # raises for an invalid port
    except ValueError:
        return False
    is_one_word = text.isprintable() and " " not in text and "\\" not in text
    return is_one_word and url.scheme in ("http", "https") and bool(url.hostname) and url.username is None


def _get_question(questions: Sequence[QuestionRecord], slug: str) -> QuestionRecord:
    for question in questions:
        if question.slug == slug:
            return question
    slugs = [question.slug for question in questions]
    suggestion = "".join(
        f" Did you mean {match}?" for match in difflib.get_close_matches(slug[:60], slugs, 1)
    )
    raise InputError(
        f"This questionnaire has no question {slug[:60]!r}.{suggestion} "
        f"Its questions: {', '.join(slugs) or 'none'}."
    )


def parse_answers_json(text: str) -> tuple[dict[str, str], list[str]]:
    """Return the answers in an upload's JSON object, and a message for what cannot be read."""
    try:
        values = json.loads(text) if text.strip() else {}
    except ValueError, RecursionError:
        values = None
    if not isinstance(values, dict):
        return {}, ['`answers` must be a JSON object, such as {"code": "https://example.org"}.']
    invalid_slugs = [slug for slug, value in values.items() if not isinstance(value, str)]
    problems = [
        f"The answer to {slug[:60]!r} must be a string." for slug in invalid_slugs[:MAX_REPORTED_PROBLEMS]
    ]
    return {slug: value for slug, value in values.items() if isinstance(value, str)}, problems


def check_upload_answers(
    db: Session, competition_id: int, values: Mapping[str, str]
) -> tuple[dict[QuestionRecord, str], list[str]]:
    """Return the valid answers among `values`, which are by slug, and a message for each invalid one."""
    questions = list_questions(db, competition_id, Questionnaire.RUN)
    answers, problems = {}, []
    for slug, value in values.items():
        try:
            question = _get_question(questions, slug)
            if cleaned := clean_answer(question, value):
                answers[question] = cleaned
        except InputError as error:
            problems.append(error.summary)
            if len(problems) == MAX_REPORTED_PROBLEMS:
                break
    return answers, problems


def store_upload_answers(
    db: Session, viewer: Viewer, run: Run, values: Mapping[str, str], *, is_new_upload: bool = True
) -> list[str]:
    """Store the valid answers that came with an upload, and return a message for each other one.

    It raises no InputError, because an answer must never cost a team its run. For a new upload, call it in
    the upload's transaction. A repeated upload only fills empty answers, since a form sends those of the
    team's newest run by default.
    """
    if not values or run.team is None:
        return []
    with write_transaction(db):
        answers, problems = check_upload_answers(db, run.competition_id, values)
        if is_new_upload:
            # No revision: like a new run, these are loaded incrementally.
            rows = [_build_row(viewer, run.team, run.upload_id, *answer) for answer in answers.items()]
            if rows:
                db.connection().execute(insert(Answer), rows)
            return problems
        stored = load_answers(db, run.competition_id)
        for question, value in answers.items():
            if (old_value := stored.get_value(question, run.team_id, run.upload_id)) not in ("", value):
                problems.append(
                    f"Run {run.number} keeps its answer to “{question.label}”, {quote_value(old_value)}. "
                    "To change it, edit the run's answers."
                )
                continue
            try:
                save_answers(db, viewer, run.team, {question.slug: value}, run)
            except InputError as error:
                problems.append(error.summary)
        return problems


def save_answers(
    db: Session, viewer: Viewer, team: Team, values: Mapping[str, str], run: Run | None = None
) -> None:
    """Store all of `values` or none, for the upload of `run` or else for the registration of `team`.

    `values` are by slug. A question that they omit keeps its answer, and "" clears an optional one.
    """
    questionnaire, upload_id = (
        (Questionnaire.RUN, run.upload_id) if run else (Questionnaire.REGISTRATION, NO_UPLOAD)
    )
    with write_transaction(db):
        _require_permission(viewer, team)
        questions = list_questions(db, team.competition_id, questionnaire)
        query = select(Answer).filter_by(team_id=team.id, upload_id=upload_id)
        stored = {row.question_id: row for row in db.execute(query.with_only_columns(Answer.__table__))}
        rows, actions = [], []
        subject = f"run {run.number} in {run.phase.slug}" if run else "its registration"
        for slug, typed_value in values.items():
            question = _get_question(questions, slug)
            old_value = old.value if (old := stored.get(question.id)) else ""
            value = old_value if typed_value == old_value else clean_answer(question, typed_value)
            if value == old_value:
                if old and value and viewer.is_organizer and not old.is_confirmed:
                    rows.append(dict(old._mapping) | {"is_confirmed": True})
                continue
            if question.is_required and not value:
                raise InputError(
                    f"“{question.label}” is required, so its answer can be changed but not removed."
                )
            if question.is_category:
                if not viewer.is_organizer and (reason := get_category_lock_reason(db, team, run)):
                    raise Conflict(reason)
                if old_value:
                    actions.append(f"Moved the team {team.name} from {old_value} to {value} for {subject}")
            rows.append(row := _build_row(viewer, team, upload_id, question, value))
            if old and old_value:
                row["first_answered_at"] = old.first_answered_at
                row["is_confirmed"] |= old.is_confirmed
                row["user_id"] = row["user_id"] or old.user_id
        replace_answers(db, rows)
        for action in actions:
            log_team_action(db, viewer, action)
        if rows and viewer.is_organizer:
            log_organizer_action(db, viewer, f"Saved the answers of the team {team.name} for {subject}")


def _require_permission(viewer: Viewer, team: Team) -> None:
    if viewer.is_organizer:
        return
    if viewer.require_team().id != team.id:
        raise Forbidden("Only a team's members and the organizers can change its answers.")
    if team.status is TeamStatus.DISQUALIFIED:
        raise Forbidden("Your team has been disqualified, so it cannot change its answers.")


def get_category_lock_reason(db: Session, team: Team, run: Run | None = None) -> str | None:
    """Return why the team cannot set the category of `run`, or else of its registration; or None.

    A release of one phase also reveals scores on the part that ranks the split's other phases.
    """
    phase_ids = select(Run.phase_id).filter_by(team_id=team.id)
    phases = [run.phase] if run else db.scalars(select(Phase).where(Phase.id.in_(phase_ids))).all()
    for phase in phases:
        for task in phase.tasks if phase.is_ranked else ():
            for other in schedule.list_ranked_phases(task, phase.split):
                if other.results_at:
                    return f"{other.title} has results, so only the organizers can set the category."
    return None


def _build_row(
    viewer: Viewer, team: Team, upload_id: int, question: QuestionRecord, value: str
) -> dict[str, Any]:
    return {
        "competition_id": team.competition_id,
        "team_id": team.id,
        "upload_id": upload_id,
        "question_id": question.id,
        "value": value,
        # An organizer enters the team's data, which the organizer's own account must not export or erase.
        "user_id": viewer.user.id if viewer.user and not viewer.is_organizer else None,
        "first_answered_at": clock.now(),
        "is_confirmed": viewer.is_organizer,
    }


def replace_answers(db: Session, rows: Iterable[Mapping[str, Any]]) -> None:
    """Store `rows`, which hold the columns of `Answer`, under new ids. Call it inside `write_transaction`."""
    new_rows = [{name: value for name, value in row.items() if name != "id"} for row in rows]
    for row in new_rows:
        key = {name: row[name] for name in ("team_id", "upload_id", "question_id")}
        db.connection().execute(delete(Answer).filter_by(**key))
    if new_rows:
        db.connection().execute(insert(Answer), new_rows)
        competition_ids, team_ids = (
            {row[name] for row in new_rows} for name in ("competition_id", "team_id")
        )
        revisions.record_changes(db, competition_ids, team_ids)


def get_previous_answers(db: Session, team: Team) -> dict[str, str]:
    """Return the run answers of the team's newest upload that has any, by slug."""
    newest = select(Answer.upload_id).where(Answer.team_id == team.id, Answer.upload_id != NO_UPLOAD)
    upload_id = newest.order_by(Answer.upload_id.desc()).limit(1).scalar_subquery()
    query = select(Answer.question_id, Answer.value).filter_by(team_id=team.id, upload_id=upload_id)
    values = dict(db.execute(query.where(Answer.value != ERASED_ANSWER)).all())
    return {
        question.slug: values.get(question.id, "")
        for question in list_questions(db, team.competition_id, Questionnaire.RUN)
    }
