"""Flag stored runs that the reader now rejects, or reads differently than when they were accepted.

Each run from an earlier Podium version is reviewed once, before its file is first needed. A flagged run keeps
the predictions that it was accepted with or, if they cannot be recovered, its stored scores.
"""

from dataclasses import dataclass
from itertools import batched

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from leaderboard.database.transactions import write_transaction
from leaderboard.models import Phase, Run, RunContent, Score, TaskRow
from leaderboard.storage.run_recovery import Confusions, compute_confusions, format_predictions, recover_run
from leaderboard.storage.split_scorer import SplitScorer
from leaderboard.storage.task_versions import load_split_scorer
from scorer.errors import InputError
from scorer.runs import ReadSummary, read_run

_IS_UNREVIEWED = Run.read_summary_json.is_(None) & Run.reader_error.is_(None)
_RUNS_PER_TRANSACTION = 100

DIFFERENT_PREDICTIONS = "An upload of this file would now get other predictions."


@dataclass(frozen=True)
class Review:
    read_summary: ReadSummary | None  # None: the predictions cannot be recovered
    reader_error: str | None = None
    recovered_content: bytes | None = None


def describe_rejection(error: InputError) -> str:
    causes = [problem.message for problem in error.problems] or [error.summary]
    return f"An upload of this file would now be rejected. {' '.join(causes)}".replace("\0", "?")


def review_file(scorer: SplitScorer, content: bytes, confusions: Confusions) -> Review:
    """Check that the reader's predictions for `content` reproduce the stored `confusions`."""
    try:
        run = read_run(content, scorer.items)
    except InputError as error:
        reader_error = describe_rejection(error)
    else:
        if not confusions or compute_confusions(scorer, run.targets) == confusions:
            return Review(run.read)
        reader_error = f"{DIFFERENT_PREDICTIONS} {run.read}"
    if recovered := recover_run(scorer, content, confusions):
        return Review(recovered.read, reader_error, format_predictions(scorer.items, recovered.targets))
    return Review(None, reader_error)


def load_confusions(db: Session, run_id: int) -> Confusions:
    rows = db.execute(select(Score.part, Score.confusion).filter_by(run_id=run_id))
    return {part: confusion for part, confusion in rows if confusion}


def review_runs(db: Session, competition_id: int, *conditions: ColumnElement[bool]) -> None:
    query = select(Run.id, TaskRow.sha256, Phase.split).join(Run.task).join(Run.phase)
    rows = db.execute(query.where(Run.competition_id == competition_id, _IS_UNREVIEWED, *conditions)).all()
    for batch in batched(rows, _RUNS_PER_TRANSACTION, strict=False):
        reviews = {
            run_id: review_file(load_split_scorer(db, version, split), content, load_confusions(db, run_id))
            for run_id, version, split in batch
            if (content := db.scalar(select(RunContent.content).filter_by(run_id=run_id))) is not None
        }
        with write_transaction(db):
            # A rescore reviews first, so a run whose scores changed meanwhile is no longer unreviewed.
            for run_id in db.scalars(select(Run.id).where(Run.id.in_(reviews), _IS_UNREVIEWED)).all():
                store_review(db, run_id, reviews[run_id])


def ensure_reviewed(db: Session, run: Run) -> Run:
    if run.read_summary_json is None and run.reader_error is None:
        review_runs(db, run.competition_id, Run.id == run.id)
    return run


def store_review(db: Session, run_id: int, review: Review) -> None:
    """Requires a write transaction. No score changes, so the competition's revision does not either."""
    statement = update(Run).filter_by(id=run_id).values(reader_error=review.reader_error)
    if review.read_summary:
        statement = statement.values(read_summary_json=review.read_summary.as_dict())
    db.connection().execute(statement.values(recovered_content=review.recovered_content))
