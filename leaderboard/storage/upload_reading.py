"""Read an upload to a task or a track, when it arrives and again after it is stored."""

from collections.abc import Mapping

from sqlalchemy.orm import Session

from leaderboard.core.caching import get_or_compute
from leaderboard.models import Run, TaskRow
from leaderboard.storage.split_scorer import SplitScorer
from leaderboard.storage.task_versions import load_split_scorer
from scorer import runs
from scorer.errors import prefix_errors
from scorer.runs.track_matching import TrackReader
from scorer.task_types.metric import Targets


def read_upload(
    db: Session, scorers: Mapping[TaskRow, SplitScorer], content: bytes, file_name: str
) -> dict[TaskRow, runs.Run]:
    """Return a run for each task that the upload enters. `scorers` has one task, or all tasks of a track."""
    task, scorer = next(iter(scorers.items()))
    if task.track is None:
        return {task: runs.read_run(content, scorer.items, name=file_name)}
    reader = _get_track_reader(db, scorers)
    with prefix_errors(file_name):
        tables = reader.find_tables(content)
        if task.track.allows_skipping:
            matches = reader.match_entered_tasks(tables, file_name)
        else:
            matches = reader.match_tasks(tables)
    return {task: matches[task.name_in_track] for task in scorers if task.name_in_track in matches}


def read_stored_run(db: Session, run: Run, content: bytes, scorer: SplitScorer) -> Targets:
    """Read `run` from `content`, the bytes of its upload, as if `scorer` were its task's current one."""
    if (track := run.task.track) is None:
        return runs.read_predictions(content, scorer.items, name=run.file_name)
    scorers = {task: load_split_scorer(db, task.sha256, run.phase.split) for task in track.tasks}
    reader = _get_track_reader(db, scorers | {run.task: scorer})
    with prefix_errors(run.file_name):
        # The runs of one upload are read consecutively, and the reader does not modify the tables.
        key = (run.sha256, track.id)
        tables = get_or_compute(db, "upload tables", key, lambda: reader.find_tables(content), max_size=1)
        return reader.match_task(tables, run.task.name_in_track).targets


def _get_track_reader(db: Session, scorers: Mapping[TaskRow, SplitScorer]) -> TrackReader:
    named_scorers = {task.name_in_track: scorer for task, scorer in scorers.items()}
    return get_or_compute(
        db,
        "track readers",
        tuple((name, scorer.reader_key) for name, scorer in named_scorers.items()),
        lambda: TrackReader({name: scorer.items for name, scorer in named_scorers.items()}),
        max_size=16,
    )
