"""Read teams' answers: each upload's category, what is published, and what is missing."""

import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from leaderboard.core.caching import get_or_compute
from leaderboard.database.transactions import is_in_write_transaction
from leaderboard.models import NO_UPLOAD, Answer, Phase, Question, QuestionKind, Questionnaire, Release


class QuestionRecord(NamedTuple):
    """An immutable copy of a `Question`, which threads and cache keys can share."""

    id: int
    questionnaire: Questionnaire
    slug: str
    label: str
    hint: str
    kind: QuestionKind
    choices: tuple[str, ...]
    required_since: datetime | None
    is_public: bool
    is_category: bool

    @property
    def is_required(self) -> bool:
        return self.required_since is not None


class AnswerRecord(NamedTuple):
    value: str
    first_answered_at: datetime
    is_confirmed: bool


# By team id and upload id, then by question id.
type _AnswerIndex = Mapping[tuple[int, int], Mapping[int, AnswerRecord]]

_SELECT_QUESTIONS = (
    select(*(getattr(Question, name) for name in QuestionRecord._fields))
    .where(Question.competition_id == bindparam("competition"))
    .order_by(Question.questionnaire, Question.position)
)
_SELECT_NEW_ANSWERS = (
    select(Answer.id, Answer.team_id, Answer.upload_id, Answer.question_id)
    .add_columns(*(getattr(Answer, name) for name in AnswerRecord._fields))
    .where(Answer.competition_id == bindparam("competition"), Answer.id > bindparam("after"))
    .order_by(Answer.id)
)


@dataclass(frozen=True)
class AnswerSet:
    """An immutable snapshot. A `team_id` of None is a baseline, which is asked nothing.

    Each method covers the team's registration answers and those of one of its uploads.
    """

    questions: tuple[QuestionRecord, ...] = ()
    last_answer_id: int = 0
    index: _AnswerIndex = field(default_factory=dict)
    finalized_at: datetime | None = None  # of the phase's first release

    @property
    def version(self) -> Hashable:
        """A cache key that changes with every question and every answer."""
        return (self.questions, self.last_answer_id, self.finalized_at)

    @cached_property
    def category_question(self) -> QuestionRecord | None:
        questions = (question for question in self.questions if question.is_category)
        return next((question for question in questions if not self._is_too_recent(question)), None)

    def _is_too_recent(self, question: QuestionRecord) -> bool:
        """A question that became required after the results neither splits nor shortens their ranking."""
        return bool(
            self.finalized_at and question.required_since and question.required_since > self.finalized_at
        )

    @property
    def categories(self) -> tuple[str, ...]:
        """Empty if the ranking is not split."""
        return self.category_question.choices if self.category_question else ()

    @property
    def public_questions(self) -> list[QuestionRecord]:
        return [question for question in self.questions if question.is_public]

    def get_value(self, question: QuestionRecord, team_id: int | None, upload_id: int = NO_UPLOAD) -> str:
        """Return "" if there is no answer."""
        answer = self.find_answer(question, team_id, upload_id)
        return answer.value if answer else ""

    def find_answer(
        self, question: QuestionRecord, team_id: int | None, upload_id: int = NO_UPLOAD
    ) -> AnswerRecord | None:
        upload_id = upload_id if question.questionnaire is Questionnaire.RUN else NO_UPLOAD
        answer = self.index.get((team_id or 0, upload_id), {}).get(question.id)
        return answer if answer and answer.value else None

    def get_category(self, team_id: int | None, upload_id: int) -> str | None:
        question = self.category_question
        return (self.get_value(question, team_id, upload_id) or None) if question else None

    def get_public_answers(self, team_id: int | None, upload_id: int) -> dict[str, str]:
        """By slug. Publish none for a team that has a pseudonym, since a link can identify it."""
        return {each.slug: self.get_value(each, team_id, upload_id) for each in self.public_questions}

    def list_missing(self, team_id: int | None, upload_id: int = NO_UPLOAD) -> list[QuestionRecord]:
        """List the required questions without an answer; without an upload, only those of registration."""
        return [
            question
            for question in self._list_required(team_id, upload_id)
            if not self.find_answer(question, team_id, upload_id)
        ]

    def is_complete(self, team_id: int | None, upload_id: int) -> bool:
        """Whether the upload satisfies `Phase.requires_answers`.

        A first answer after the results counts only once an organizer has confirmed it. Otherwise a team
        could see its score before it chose to be ranked.
        """
        cutoff = self.finalized_at
        for question in self._list_required(team_id, upload_id):
            if self._is_too_recent(question):
                continue
            answer = self.find_answer(question, team_id, upload_id)
            if not answer or (cutoff and answer.first_answered_at > cutoff and not answer.is_confirmed):
                return False
        return True

    def _list_required(self, team_id: int | None, upload_id: int) -> list[QuestionRecord]:
        return [
            question
            for question in self.questions
            if team_id and question.is_required
            if upload_id != NO_UPLOAD or question.questionnaire is Questionnaire.REGISTRATION
        ]


def list_questions(
    db: Session, competition_id: int, questionnaire: Questionnaire | None = None
) -> tuple[QuestionRecord, ...]:
    """In the organizer's order, those of registration first."""
    db.flush()
    rows = db.connection().execute(_SELECT_QUESTIONS, {"competition": competition_id}).all()
    records = (QuestionRecord._make(row)._replace(choices=tuple(row.choices)) for row in rows)
    return tuple(record for record in records if questionnaire in (None, record.questionnaire))


def load_answers(db: Session, competition_id: int, phase: Phase | None = None) -> AnswerSet:
    """Pass `phase` to rank it. Call it after loading the runs, so that it has the answers sent with them."""
    if not (questions := list_questions(db, competition_id)):
        return AnswerSet()
    finalized_at = None
    if phase and phase.results_at:
        finalized_at = db.scalar(select(Release.finalized_at).filter_by(phase_id=phase.id, number=1))
    cache_entry = get_or_compute(db, "answers", competition_id, _CacheEntry)
    return AnswerSet(questions, *cache_entry.load_changes(db, competition_id), finalized_at)


class _CacheEntry:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.state: tuple[int, _AnswerIndex] = (0, {})

    def load_changes(self, db: Session, competition_id: int) -> tuple[int, _AnswerIndex]:
        with self.lock:
            last_id, index = self.state
            rows = db.execute(_SELECT_NEW_ANSWERS, {"competition": competition_id, "after": last_id}).all()
            state = (rows[-1].id, _merge_rows(index, rows)) if rows else self.state
            if not is_in_write_transaction(db):  # its rows may yet be rolled back
                self.state = state
            return state


def _merge_rows(index: _AnswerIndex, rows: Sequence[Sequence]) -> _AnswerIndex:
    changed: dict[tuple[int, int], dict[int, AnswerRecord]] = {}
    for _, team_id, upload_id, question_id, *values in rows:
        if (key := (team_id, upload_id)) not in changed:
            changed[key] = dict(index.get(key, {}))
        changed[key][question_id] = AnswerRecord._make(values)
    return {**index, **changed}
