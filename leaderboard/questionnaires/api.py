"""API operations that define questions, and that read and change answers."""

from typing import Literal

from pydantic import ConfigDict, Field

from leaderboard.models import NO_UPLOAD, Question, Questionnaire, Run, Team
from leaderboard.policy import answering
from leaderboard.policy.answers import QuestionRecord, list_questions
from leaderboard.questionnaires import administration, service
from leaderboard.questionnaires.views import get_run_with_team, load_competition_answers, load_team_progress
from leaderboard.web.api.operations import ApiBlueprint, Attachment, RequestSchema, ResponseSchema
from leaderboard.web.context import get_db, get_viewer

blueprint = ApiBlueprint("questionnaires")

COMPETITION_PATH = "/competitions/<competition>"
CONFIRMATION_ADVICE = "To go ahead, repeat the request with ?confirm=true."


class QuestionSchema(ResponseSchema):
    slug: str
    questionnaire: Literal["registration", "run"]
    label: str
    hint: str
    kind: Literal["text", "choice", "link"]
    choices: list[str]
    is_required: bool
    is_public: bool
    """Whether the answers are published with the results. Otherwise only the organizers see them."""
    is_category: bool
    """Whether each choice has its own ranking."""

    @classmethod
    def from_question(cls, question: Question | QuestionRecord) -> QuestionSchema:
        return cls.from_attributes(
            question, questionnaire=question.questionnaire.value, kind=question.kind.value
        )


class QuestionsSchema(ResponseSchema):
    questions: list[QuestionSchema]


class NewQuestionSchema(RequestSchema):
    model_config = ConfigDict(extra="forbid")  # a misspelt `is_public` would publish the answers

    slug: str
    label: str
    questionnaire: Literal["registration", "run"] = "run"
    kind: Literal["text", "choice", "link"] = "text"
    choices: tuple[str, ...] = ()
    hint: str = ""
    is_required: bool = False
    is_public: bool = True
    is_category: bool = False


class QuestionChangesSchema(RequestSchema):
    """An omitted field keeps its value."""

    model_config = ConfigDict(extra="forbid")

    label: str | None = None
    questionnaire: Literal["registration", "run"] | None = None
    kind: Literal["text", "choice", "link"] | None = None
    choices: tuple[str, ...] | None = None
    """Every choice. `OLD => NEW` renames one and keeps its answers."""
    hint: str | None = None
    is_required: bool | None = None
    is_public: bool | None = None
    is_category: bool | None = None
    position: int | None = None
    """From 1, within its questionnaire."""


class ConfirmationQuery(RequestSchema):
    confirm: bool = False
    """Accept the effect on stored answers that the 409 response describes."""


class AnswerChangesSchema(RequestSchema):
    answers: dict[str, str] = Field(max_length=service.MAX_QUESTIONS)
    """By the question's slug. An omitted question keeps its answer, and "" clears an optional one."""


class AnswersSchema(ResponseSchema):
    answers: dict[str, str]
    """By the question's slug; "" if there is no answer."""
    missing: list[str]
    """The required questions without an answer."""


class UnansweredRunSchema(ResponseSchema):
    id: int
    number: int
    name: str
    task: str
    phase: str
    missing: list[str]


class TeamAnswersSchema(AnswersSchema):
    previous_run_answers: dict[str, str]
    """The answers of your newest run that has any."""
    unanswered_runs: list[UnansweredRunSchema]
    """Your runs that may count in a ranked phase and lack a required answer, newest first."""


def _serialize_answers(team: Team, run: Run | None = None) -> AnswersSchema:
    answers = load_competition_answers()
    questionnaire, upload_id = (
        (Questionnaire.RUN, run.upload_id) if run else (Questionnaire.REGISTRATION, NO_UPLOAD)
    )
    questions = [question for question in answers.questions if question.questionnaire is questionnaire]
    return AnswersSchema(
        answers={question.slug: answers.get_value(question, team.id, upload_id) for question in questions},
        missing=[each.slug for each in answers.list_missing(team.id, upload_id) if each in questions],
    )


@blueprint.operation(f"GET {COMPETITION_PATH}/questions", operation_id="list_questions")
def show_questions() -> QuestionsSchema:
    """The questions for registration and for each run"""
    questions = list_questions(get_db(), get_viewer().competition.id)
    return QuestionsSchema(questions=[QuestionSchema.from_question(question) for question in questions])


@blueprint.operation(f"POST {COMPETITION_PATH}/questions", requires_token=True, error_statuses=[403, 409])
def add_question(json: NewQuestionSchema) -> QuestionSchema:
    """Add a question, as an organizer"""
    settings = service.QuestionSettings(**json.model_dump())
    return QuestionSchema.from_question(service.add_question(get_db(), get_viewer(), settings))


@blueprint.operation(
    f"PATCH {COMPETITION_PATH}/questions/<slug>", requires_token=True, error_statuses=[403, 409]
)
def update_question(slug: str, json: QuestionChangesSchema, query: ConfirmationQuery) -> QuestionSchema:
    """Change a question, as an organizer"""
    confirm = service.build_flag_confirmation(query.confirm, CONFIRMATION_ADVICE)
    changes = json.model_dump(exclude_none=True)
    return QuestionSchema.from_question(
        service.patch_question(get_db(), get_viewer(), slug, changes, confirm)
    )


@blueprint.operation(
    f"DELETE {COMPETITION_PATH}/questions/<slug>", requires_token=True, error_statuses=[403, 409]
)
def delete_question(slug: str, query: ConfirmationQuery) -> None:
    """Delete a question with its answers, as an organizer"""
    confirm = service.build_flag_confirmation(query.confirm, CONFIRMATION_ADVICE)
    service.delete_question(get_db(), get_viewer(), slug, confirm)


@blueprint.operation(f"GET {COMPETITION_PATH}/answers.csv", requires_token=True, error_statuses=[403])
def export_answers() -> Attachment:
    """Every team's answers as CSV, for an organizer"""
    content = administration.build_answers_csv(get_db(), get_viewer())
    return Attachment(content, f"{get_viewer().competition.slug}-answers.csv")


@blueprint.operation(f"GET {COMPETITION_PATH}/team/answers", requires_token=True, error_statuses=[403])
def show_team_answers() -> TeamAnswersSchema:
    """Your team's registration answers, and its runs that lack answers"""
    team = get_viewer().require_team()
    unanswered_runs = [
        UnansweredRunSchema.from_attributes(
            upload,
            id=upload.upload_id,
            task=upload.entry.slug,
            phase=upload.phase.slug,
            missing=[question.slug for question in upload.missing],
        )
        for upload in load_team_progress(team, load_competition_answers()).unanswered_uploads
    ]
    return TeamAnswersSchema.from_attributes(
        _serialize_answers(team),
        previous_run_answers=answering.get_previous_answers(get_db(), team),
        unanswered_runs=unanswered_runs,
    )


@blueprint.operation(f"PATCH {COMPETITION_PATH}/team/answers", requires_token=True, error_statuses=[403, 409])
def update_team_answers(json: AnswerChangesSchema) -> AnswersSchema:
    """Answer registration questions

    All the answers are stored, or none.
    """
    team = get_viewer().require_team()
    answering.save_answers(get_db(), get_viewer(), team, json.answers)
    return _serialize_answers(team)


@blueprint.operation(
    f"GET {COMPETITION_PATH}/runs/<id:run_id>/answers", requires_token=True, error_statuses=[403]
)
def show_run_answers(run_id: int) -> AnswersSchema:
    """A run's answers"""
    run, team = get_run_with_team(run_id)
    return _serialize_answers(team, run)


@blueprint.operation(
    f"PATCH {COMPETITION_PATH}/runs/<id:run_id>/answers", requires_token=True, error_statuses=[403, 409]
)
def update_run_answers(run_id: int, json: AnswerChangesSchema) -> AnswersSchema:
    """Answer a run's questions

    All the answers are stored, or none. In a track they apply to the whole upload. The answer that sets the
    category is fixed once the phase has results.
    """
    run, team = get_run_with_team(run_id)
    answering.save_answers(get_db(), get_viewer(), team, json.answers, run)
    return _serialize_answers(team, run)
