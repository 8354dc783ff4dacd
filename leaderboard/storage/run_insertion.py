"""Insert the rows of one upload: its bytes, and each task's run, predictions and scores."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlalchemy import bindparam, insert, update
from sqlalchemy.orm import Session
from sqlalchemy.orm.attributes import set_committed_value

from leaderboard.models import Run, RunContent, Score, TaskRow
from leaderboard.models.runs import RunPredictions
from leaderboard.storage.split_scorer import PartValues, SplitScorer
from scorer import runs

# Built once, because every upload executes them.
_INSERT_CONTENT, _INSERT_PREDICTIONS, _INSERT_SCORES = map(insert, (RunContent, RunPredictions, Score))
_SET_UPLOAD_ID = update(Run).where(Run.id == bindparam("run")).values(upload_id=Run.id)


class ScoredRun(NamedTuple):
    """What is stored for one task of an upload. It is computed before the write lock is taken."""

    read_summary: runs.ReadSummary
    reader_key: str
    packed_predictions: bytes
    values: PartValues

    @classmethod
    def from_run(cls, run: runs.Run, scorer: SplitScorer) -> ScoredRun:
        packed_predictions = scorer.items.task_type.pack_targets(run.targets)
        return cls(run.read, scorer.reader_key, packed_predictions, scorer.compute_values([run.targets])[0])


def insert_runs(
    db: Session, content: bytes, scored_runs: Mapping[TaskRow, ScoredRun], **shared: Any
) -> list[Run]:
    """Requires a write transaction. `shared` has the attributes that all runs of the upload have."""
    first, *others = rows = [
        Run(task=task, upload_id=0, read_summary_json=scored_run.read_summary.as_dict(), **shared)
        for task, scored_run in scored_runs.items()
    ]
    db.add(first)
    db.flush()
    connection = db.connection()
    # Through the ORM, this would count as a change to a run, and invalidate the competition's caches.
    connection.execute(_SET_UPLOAD_ID, {"run": first.id})
    set_committed_value(first, "upload_id", first.id)
    for run in others:
        run.upload_id = first.id
    db.add_all(others)
    db.flush()
    by_id = {run.id: scored_run for run, scored_run in zip(rows, scored_runs.values(), strict=True)}
    connection.execute(_INSERT_CONTENT, {"run_id": first.id, "content": content})
    connection.execute(
        _INSERT_PREDICTIONS,
        [
            {"run_id": run_id, "reader_key": scored_run.reader_key, "content": scored_run.packed_predictions}
            for run_id, scored_run in by_id.items()
        ],
    )
    scores = [
        {"run_id": run_id, "part": part, "metric_values": values}
        for run_id, scored_run in by_id.items()
        for part, values in scored_run.values.items()
    ]
    if scores:
        connection.execute(_INSERT_SCORES, scores)
    return rows
