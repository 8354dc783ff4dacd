"""Add, edit, reorder and delete questions. No change drops or reassigns an answer without a confirmation."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from leaderboard.core import clock, validation
from leaderboard.core.errors import Conflict, NotFound
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Answer, Question, QuestionKind, Questionnaire
from leaderboard.policy.answering import replace_answers
from leaderboard.policy.answers import QuestionRecord, list_questions
from leaderboard.policy.audit_log import log_organizer_action
from leaderboard.policy.viewer import Viewer
from scorer.errors import InputError
from scorer.messages import format_count

MAX_QUESTIONS = 40
MAX_CHOICES = 100
MAX_CATEGORIES = 10
RENAME_SEPARATOR = "=>"

# Receives what a change does to stored answers, and raises unless the organizer has accepted that.
type Confirm = Callable[[Sequence[str]], None]


@dataclass(frozen=True)
class QuestionSettings:
    """The field names are also form fields, API fields and stored keys of the bundle."""

    slug: str
    label: str
    questionnaire: Questionnaire = Questionnaire.RUN
    kind: QuestionKind = QuestionKind.TEXT
    choices: tuple[str, ...] = ()
    hint: str = ""
    is_required: bool = False
    is_public: bool = True
    is_category: bool = False

    @classmethod
    def from_question(cls, question: Question | QuestionRecord) -> QuestionSettings:
        values = {name: getattr(question, name) for name in cls.__dataclass_fields__}
        return replace(cls(**values), choices=tuple(question.choices))

    def validate(self) -> QuestionSettings:
        """Return a normalized copy, or raise InputError."""
        kind, max_count = QuestionKind(self.kind), MAX_CATEGORIES if self.is_category else MAX_CHOICES
        if kind is not QuestionKind.CHOICE and (self.choices or self.is_category):
            raise InputError(
                f"Only a choice question can have choices or split the ranking; this is a {kind} question."
            )
        if kind is QuestionKind.CHOICE and not 2 <= len(self.choices) <= max_count:
            raise InputError(f"This question needs 2 to {max_count} choices; got {len(self.choices):,}.")
        if self.is_category and not self.is_public:
            raise InputError(
                "A question that splits the ranking must be published, since the ranking shows it."
            )
        choices = tuple(map(_clean_choice, self.choices))
        keys = Counter(map(validation.normalize_name, choices))
        if repeated := [choice for choice in choices if keys[validation.normalize_name(choice)] > 1]:
            raise InputError(f"The choice {repeated[0]!r} is listed twice, ignoring case and spaces.")
        return replace(
            self,
            slug=validation.clean_slug(self.slug, "The short name"),
            label=validation.clean_line(self.label, "The question", 120),
            questionnaire=Questionnaire(self.questionnaire),
            kind=kind,
            choices=choices,
            hint=validation.clean_line(self.hint, "The hint", 300, required=False),
            is_required=self.is_required or self.is_category,
        )


def _clean_choice(choice: str) -> str:
    if RENAME_SEPARATOR in choice:
        raise InputError(
            f"A choice cannot contain {RENAME_SEPARATOR}, which renames an existing one; got {choice[:80]!r}."
        )
    return validation.clean_line(choice, "A choice", 80)


STANDARD_QUESTIONS = (
    QuestionSettings(
        "setting",
        "Setting",
        kind=QuestionKind.CHOICE,
        choices=("Constrained", "Unconstrained"),
        hint="Constrained: trained on no labelled data other than the task's.",
        is_category=True,
    ),
    QuestionSettings(
        "external-data", "External data", hint="Data other than the task's, or “none”.", is_required=True
    ),
    QuestionSettings(
        "pretrained-models",
        "Pretrained models",
        hint="Their names, including those behind an API, or “none”.",
        is_required=True,
    ),
    QuestionSettings("code", "Code", kind=QuestionKind.LINK, hint="The system's repository."),
    QuestionSettings(
        "paper",
        "Paper",
        Questionnaire.REGISTRATION,
        QuestionKind.LINK,
        hint="Your system description. You can add it later.",
    ),
)


def parse_choice_lines(lines: Sequence[str]) -> tuple[tuple[str, ...], dict[str, str]]:
    """Return the choices, and the new name for each line `OLD => NEW`. Renaming to a listed choice merges."""
    choices: list[str] = []
    renames: dict[str, str] = {}
    listed = {line.strip() for line in lines}
    for line in filter(None, map(str.strip, lines)):
        old, separator, new = map(str.strip, line.partition(RENAME_SEPARATOR))
        if not separator:
            choices.append(line)
            continue
        if old in renames:
            raise InputError(f"The choice {old[:80]!r} is renamed twice.")
        if new not in listed and new not in renames.values():
            choices.append(new)
        renames[old] = new
    return tuple(choices), renames


def list_question_settings(db: Session, competition_id: int) -> list[QuestionSettings]:
    return [QuestionSettings.from_question(question) for question in list_questions(db, competition_id)]


def _list_rows(db: Session, organizer: Viewer) -> Sequence[Question]:
    organizer.require_organizer()
    query = select(Question).filter_by(competition_id=organizer.competition.id)
    return db.scalars(query.order_by(Question.position)).all()


def get_question(db: Session, organizer: Viewer, slug: str) -> Question:
    questions = _list_rows(db, organizer)
    for question in questions:
        if question.slug == slug:
            return question
    slugs = ", ".join(question.slug for question in questions) or "none"
    raise NotFound(f"{organizer.competition.title} has no question {slug!r}. Its questions: {slugs}.")


def count_answers(db: Session, competition_id: int) -> Counter[int]:
    """By question id."""
    query = select(Answer.question_id, func.count()).filter_by(competition_id=competition_id)
    return Counter(dict(db.execute(query.where(Answer.value != "").group_by(Answer.question_id)).all()))


def add_question(db: Session, organizer: Viewer, settings: QuestionSettings) -> Question:
    settings = settings.validate()
    with write_transaction(db):
        questions = _list_rows(db, organizer)
        if any(other.slug == settings.slug for other in questions):
            raise Conflict(f"There is already a question named {settings.slug}.")
        if len(questions) >= MAX_QUESTIONS:
            raise Conflict(f"A competition can have at most {MAX_QUESTIONS} questions.")
        position = questions[-1].position + 1 if questions else 0
        question = Question(competition_id=organizer.competition.id, position=position)
        _apply_settings(question, settings, questions)
        db.add(question)
        log_organizer_action(db, organizer, f"Added the question {question.slug}: {question.label}")
    return question


def add_standard_questions(db: Session, organizer: Viewer) -> list[Question]:
    """Add those that are absent. If another question splits the ranking, it remains the only one."""
    with write_transaction(db):
        questions = _list_rows(db, organizer)
        slugs, is_split = {each.slug for each in questions}, any(each.is_category for each in questions)
        return [
            add_question(db, organizer, replace(settings, is_category=settings.is_category and not is_split))
            for settings in STANDARD_QUESTIONS
            if settings.slug not in slugs
        ]


def _apply_settings(question: Question, settings: QuestionSettings, questions: Sequence[Question]) -> None:
    for other in questions:
        if settings.is_category and other.is_category and other is not question:
            raise Conflict(f"“{other.label}” already splits the ranking, and only one question can.")
    if not settings.is_required:
        question.required_since = None
    elif not question.is_required or (settings.is_category and not question.is_category):
        question.required_since = clock.now()
    for name in ("slug", "label", "questionnaire", "kind", "hint", "is_public", "is_category"):
        setattr(question, name, getattr(settings, name))
    question.choices = list(settings.choices)


def update_question(
    db: Session,
    organizer: Viewer,
    settings: QuestionSettings,
    confirm: Confirm,
    renames: Mapping[str, str] | None = None,
) -> Question:
    """Update the question `settings.slug`. `renames` maps a choice to the one that takes over its answers."""
    settings = settings.validate()
    with write_transaction(db):
        question = get_question(db, organizer, settings.slug)
        renames = _validate_renames(question, settings, renames or {})
        query = select(Answer.__table__).where(Answer.question_id == question.id, Answer.value != "")
        answers = db.execute(query).mappings().all()
        counts = Counter(answer["value"] for answer in answers)
        if answers:
            _reject_lossy_change(question, settings, counts, renames)
        consequences = [
            f"“{old}” becomes “{new}” in {format_count(counts[old], 'answer')}."
            for old, new in renames.items()
            if counts[old]
        ]
        if answers and settings.label != question.label:
            count = format_count(len(answers), "answer")
            consequences.append(f"The {count} to “{question.label}” will be shown under “{settings.label}”.")
        _apply_settings(question, settings, _list_rows(db, organizer))
        if consequences:
            confirm(consequences)
        replace_answers(
            db, [{**row, "value": renames[row["value"]]} for row in answers if row["value"] in renames]
        )
        log_organizer_action(db, organizer, " ".join([f"Saved the question {question.slug}.", *consequences]))
    return question


def patch_question(
    db: Session, organizer: Viewer, slug: str, changes: Mapping[str, Any], confirm: Confirm
) -> Question:
    """`changes` has fields of `QuestionSettings` or `position`. Its choices are lines that may rename."""
    values = dict(changes)
    renames: dict[str, str] = {}
    position = values.pop("position", None)
    if "choices" in values:
        values["choices"], renames = parse_choice_lines(values["choices"])
    elif values.get("kind", QuestionKind.CHOICE) != QuestionKind.CHOICE:
        values["choices"] = ()
    with write_transaction(db):
        question = get_question(db, organizer, slug)
        if values:
            settings = replace(QuestionSettings.from_question(question), **values)
            update_question(db, organizer, settings, confirm, renames)
        if position is not None:
            move_question(db, organizer, slug, position)
    return question


def _validate_renames(
    question: Question, settings: QuestionSettings, renames: Mapping[str, str]
) -> dict[str, str]:
    cleaned = {_clean_choice(old): _clean_choice(new) for old, new in renames.items()}
    for old, new in cleaned.items():
        if old not in question.choices:
            raise InputError(f"{old!r} cannot be renamed, because it is not a choice of this question.")
        if new not in settings.choices:
            raise InputError(f"{old!r} cannot be renamed to {new!r}, which is not among the new choices.")
    return {old: new for old, new in cleaned.items() if old != new}


def _reject_lossy_change(
    question: Question, settings: QuestionSettings, counts: Counter[str], renames: Mapping[str, str]
) -> None:
    prefix = f"“{question.label}” has {format_count(counts.total(), 'answer')}"
    if (settings.kind, settings.questionnaire) != (question.kind, question.questionnaire):
        raise Conflict(f"{prefix}, so its kind and its questionnaire are fixed. Add another question.")
    if settings.is_public and not question.is_public:
        raise Conflict(
            f"{prefix}, meant for the organizers only, so it cannot be published. Add another one."
        )
    for choice in question.choices:
        if counts[choice] and choice not in settings.choices and choice not in renames:
            raise Conflict(
                f"“{choice}” is the choice in {format_count(counts[choice], 'answer')}, so it cannot be "
                f"removed. To rename or merge it, write: {choice} {RENAME_SEPARATOR} NEW CHOICE"
            )


def move_question(db: Session, organizer: Viewer, slug: str, position: int) -> None:
    """`position` counts from 1 within the question's questionnaire."""
    with write_transaction(db):
        question = get_question(db, organizer, slug)
        siblings = [
            each for each in _list_rows(db, organizer) if each.questionnaire is question.questionnaire
        ]
        if not 1 <= position <= len(siblings):
            raise InputError(f"The position must be between 1 and {len(siblings)}; got {position}.")
        stored_positions = [each.position for each in siblings]
        siblings.remove(question)
        siblings.insert(position - 1, question)
        for each, stored_position in zip(siblings, stored_positions, strict=True):
            each.position = stored_position
        log_organizer_action(db, organizer, f"Moved the question {slug} to position {position}")


def delete_question(db: Session, organizer: Viewer, slug: str, confirm: Confirm) -> None:
    with write_transaction(db):
        question = get_question(db, organizer, slug)
        answer_count = count_answers(db, question.competition_id)[question.id]
        count, consequences = format_count(answer_count, "answer"), []
        if answer_count:
            consequences.append(f"This deletes {count} permanently. You can export the answers first.")
            consequences += ["The ranking will no longer be split into categories."] * question.is_category
        confirm(consequences)
        db.delete(question)
        log_organizer_action(db, organizer, f"Deleted the question {slug} with {count}: {question.label}")


def build_flag_confirmation(is_confirmed: bool, advice: str) -> Confirm:
    """For a command or an API request, which cannot prompt while it holds the write lock."""

    def confirm(consequences: Sequence[str]) -> None:
        if consequences and not is_confirmed:
            raise Conflict(" ".join(["Nothing was changed.", *consequences, advice]))

    return confirm
