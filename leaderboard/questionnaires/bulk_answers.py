"""Copy one upload's answers to the team's other uploads that lack some."""

from sqlalchemy.orm import Session

from leaderboard.database.transactions import write_transaction
from leaderboard.models import Questionnaire, Run, Team
from leaderboard.policy import answering
from leaderboard.policy.answers import load_answers
from leaderboard.policy.viewer import Viewer
from leaderboard.questionnaires.progress import list_progress


def copy_to_unanswered_uploads(db: Session, viewer: Viewer, team: Team, run: Run) -> int:
    """Fill only empty answers, in the phase of `run`. Return the number of uploads that changed."""
    with write_transaction(db):
        answers, changed_count = load_answers(db, team.competition_id), 0
        questions = [each for each in answers.questions if each.questionnaire is Questionnaire.RUN]
        if not viewer.is_organizer and answering.get_category_lock_reason(db, team, run):
            questions = [each for each in questions if not each.is_category]
        (progress,) = list_progress(db, viewer.competition, answers, [team], run.phase)
        for upload in progress.unanswered_uploads:
            values = {
                question.slug: value
                for question in questions
                if not answers.get_value(question, team.id, upload.upload_id)
                if (value := answers.get_value(question, team.id, run.upload_id))
                if value != answering.ERASED_ANSWER
            }
            if values:
                answering.save_answers(db, viewer, team, values, db.get_one(Run, upload.upload_id))
                changed_count += 1
        return changed_count
