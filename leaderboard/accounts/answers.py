"""The part of teams' answers that is an account's personal data."""

from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from leaderboard.models import NO_UPLOAD, Answer, Competition, Question, QuestionKind, Run, Team, User
from leaderboard.policy.answering import ERASED_ANSWER, replace_answers


def list_account_answers(db: Session, user: User, current_teams: list[Team]) -> list[dict[str, Any]]:
    """Return the answers that `user` wrote, and all answers of `current_teams`."""
    query = (
        select(Competition.slug, Team.name, Run.number, Question.label, Answer.value)
        .add_columns(Answer.upload_id, Answer.first_answered_at, Question.is_public)
        .select_from(Answer)
        .join(Question, Question.id == Answer.question_id)
        .join(Team, Team.id == Answer.team_id)
        .join(Competition, Competition.id == Answer.competition_id)
        .outerjoin(Run, Run.id == Answer.upload_id)
        .where((Answer.user_id == user.id) | Answer.team_id.in_([team.id for team in current_teams]))
        .where(Answer.value != "")
        .order_by(Answer.team_id, Answer.upload_id, Question.position)
    )
    return [
        {
            "competition": row.slug,
            "team": row.name,
            "run_id": None if row.upload_id == NO_UPLOAD else row.upload_id,
            "run": row.number,
            "question": row.label,
            "answer": row.value,
            "published": row.is_public,
            "first_answered_at": row.first_answered_at,
        }
        for row in db.execute(query)
    ]


def erase_private_answers(db: Session, user: User) -> None:
    """Erase the unpublished texts and links that `user` wrote, and their copies on the team's other runs.

    A placeholder remains, so that the team stays in a ranking that requires answers.
    """
    is_private = Question.is_public.is_(False) & (Question.kind != QuestionKind.CHOICE)
    query = select(Answer.__table__).join(Question).where(is_private, Answer.value != "")
    team_ids = select(Answer.team_id).filter_by(user_id=user.id)
    rows = db.execute(query.where(Answer.team_id.in_(team_ids))).mappings().all()
    own_keys = {
        (row["team_id"], row["question_id"], row["value"]) for row in rows if row["user_id"] == user.id
    }
    erased = [row for row in rows if (row["team_id"], row["question_id"], row["value"]) in own_keys]
    replace_answers(db, [{**row, "value": ERASED_ANSWER} for row in erased])
