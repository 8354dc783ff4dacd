"""Load stored runs' predictions. A file is parsed once for each `SplitScorer.reader_key`."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import batched
from typing import NamedTuple

from sqlalchemy import bindparam, insert, select
from sqlalchemy.orm import Session

from leaderboard.core.caching import get_or_compute
from leaderboard.core.errors import Conflict
from leaderboard.core.progress import track_progress
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Phase, Run, RunContent, TaskRow
from leaderboard.models.runs import RunPredictions
from leaderboard.storage import run_review
from leaderboard.storage.run_recovery import format_predictions
from leaderboard.storage.split_scorer import SplitScorer
from leaderboard.storage.task_versions import load_split_scorer
from leaderboard.storage.upload_reading import read_stored_run
from scorer.errors import InputError
from scorer.runs import read_predictions
from scorer.tables import Limits
from scorer.task.items import Items
from scorer.task_types.metric import Targets

_MAX_BATCH_RUNS = 200
_MAX_BATCH_CELLS = 4_000_000  # items times classes, over the runs of one batch

_SELECT_CONTENT = (
    select(RunContent.content).join(Run, Run.upload_id == RunContent.run_id).where(Run.id == bindparam("run"))
)
_SELECT_PREDICTIONS = select(RunPredictions.run_id, RunPredictions.content).where(
    RunPredictions.run_id.in_(bindparam("runs", expanding=True)),
    RunPredictions.reader_key == bindparam("key"),
)


class UnreadableRunError(InputError):
    """Neither a run's file nor the predictions that it was accepted with fit a task version."""

    def __init__(self, run: Run, error: InputError) -> None:
        super().__init__(error.summary, error.problems)
        self.run = run


class ReadableFile(NamedTuple):
    """A file from which the reader gets the predictions that a run was accepted with."""

    name: str
    content: bytes
    is_recovered: bool  # False: the uploaded bytes, which in a track also hold the other tasks' predictions


def load_run_content(db: Session, run_id: int) -> bytes:
    """Return the bytes of the upload that the run belongs to."""
    return db.connection().scalars(_SELECT_CONTENT, {"run": run_id}).one()


def load_readable_file(db: Session, run_id: int) -> ReadableFile | None:
    """Return None if the run's predictions cannot be recovered, so that only its stored scores remain."""
    run = _get_reviewed_run(db, run_id)
    if run.read_summary_json is None:
        return None
    if run.recovered_content is not None:
        return ReadableFile("run.csv", run.recovered_content, is_recovered=True)
    return ReadableFile(run.file_name, load_run_content(db, run.id), is_recovered=False)


def load_predictions(
    db: Session, run_ids: Iterable[int], scorer: SplitScorer
) -> Iterator[tuple[int, Targets | None]]:
    """Yield each run's id and its targets for all items of `scorer`, or None if they cannot be recovered."""
    for batch in load_prediction_batches(db, run_ids, scorer):
        yield from batch.items()


def load_prediction_batches(
    db: Session, run_ids: Iterable[int], scorer: SplitScorer
) -> Iterator[dict[int, Targets | None]]:
    """Yield the pairs of `load_predictions` in batches of bounded memory."""
    items, task_type = scorer.items, scorer.items.task_type
    cell_count = len(items) * (len(items.labels) if task_type.has_class_columns else 1)
    batch_size = max(1, min(_MAX_BATCH_RUNS, _MAX_BATCH_CELLS // max(cell_count, 1)))
    for batch in batched(run_ids, batch_size, strict=False):
        contents = load_packed_predictions(db, batch, scorer)
        parsed = {
            run_id: task_type.pack_targets(targets)
            for run_id in batch
            if run_id not in contents and (targets := _parse_run(db, run_id, scorer)) is not None
        }
        if parsed:
            _store_packed_predictions(db, parsed, scorer)
        contents |= parsed
        yield {
            run_id: task_type.unpack_targets(contents[run_id], len(items)) if run_id in contents else None
            for run_id in batch
        }


def load_packed_predictions(db: Session, run_ids: Iterable[int], scorer: SplitScorer) -> dict[int, bytes]:
    """Return only the predictions that are already stored. It parses and writes nothing."""
    rows = db.connection().execute(_SELECT_PREDICTIONS, {"runs": list(run_ids), "key": scorer.reader_key})
    return dict(rows.all())


def read_recovered_file(content: bytes, items: Items) -> Targets:
    """The canonical notation may be longer than the upload was, so the upload limits do not apply."""
    return read_predictions(content, items, limits=Limits())


def find_misread_runs(db: Session, task: TaskRow, version: str) -> dict[Run, str]:
    """Return the reader error of each run that `version` would flag. Call `rescore_runs` first.

    The result is cached, so a second call reads only the runs that arrived since.
    """
    key = (task.id, task.sha256, version)
    errors: dict[int, str | None] = get_or_compute(db, "reader errors", key, dict, max_size=128)
    query = (
        select(Run).filter_by(task_id=task.id, reader_error=None).where(Run.read_summary_json.is_not(None))
    )
    runs: list[Run] = []
    for split in db.scalars(query.join(Run.phase).with_only_columns(Phase.split).distinct()).all():
        current, scorer = (load_split_scorer(db, sha256, split) for sha256 in (task.sha256, version))
        if current.reader_key == scorer.reader_key:
            continue
        split_runs = db.scalars(query.join(Run.phase).where(Phase.split == split)).all()
        for run in track_progress([run for run in split_runs if run.id not in errors], "Checking run files"):
            errors[run.id] = _read_for_other_version(db, run, current, scorer)[1]
        runs += split_runs
    return {run: error for run in runs if (error := errors[run.id])}


def flag_misread_runs(db: Session, task: TaskRow, version: str) -> None:
    """Call it in the write transaction that applies `version`, before `task.sha256` changes."""
    for run, reader_error in find_misread_runs(db, task, version).items():
        current = load_split_scorer(db, task.sha256, run.phase.split)
        ((_, accepted),) = load_predictions(db, [run.id], current)
        accepted_file = format_predictions(current.items, accepted)
        run_review.store_review(db, run.id, run_review.Review(run.read_summary, reader_error, accepted_file))
        db.expire(run)


def _store_packed_predictions(db: Session, contents: Mapping[int, bytes], scorer: SplitScorer) -> None:
    with write_transaction(db):
        # Another process may have stored the same predictions, or deleted a baseline.
        stored_ids = load_packed_predictions(db, contents, scorer)
        rows = [
            {"run_id": run_id, "reader_key": scorer.reader_key, "content": contents[run_id]}
            for run_id in db.scalars(select(Run.id).where(Run.id.in_(contents)))
            if run_id not in stored_ids
        ]
        if rows:
            db.connection().execute(insert(RunPredictions), rows)


def _get_reviewed_run(db: Session, run_id: int) -> Run:
    if (run := db.get(Run, run_id)) is None:
        raise Conflict("A baseline in this preview has been deleted. Make a new preview.")
    if run.read_summary_json is None and run.reader_error is None:
        run_review.review_runs(db, run.competition_id)
        db.refresh(run)
    return run


def _parse_run(db: Session, run_id: int, scorer: SplitScorer) -> Targets | None:
    run = _get_reviewed_run(db, run_id)
    if run.read_summary_json is None:
        return None
    try:
        if run.recovered_content is not None:
            return read_recovered_file(run.recovered_content, scorer.items)
        current = load_split_scorer(db, run.task.sha256, run.phase.split)
        if current.reader_key == scorer.reader_key:
            return read_stored_run(db, run, load_run_content(db, run.id), scorer)
        return _read_for_other_version(db, run, current, scorer)[0]
    except InputError as error:
        raise UnreadableRunError(run, error) from error


def _read_for_other_version(
    db: Session, run: Run, current: SplitScorer, scorer: SplitScorer
) -> tuple[Targets, str | None]:
    """Return the accepted predictions and a reader error, if `scorer` rejects or misreads the run's file.

    New column names can cause the first, and a new class order the second. New aliases are meant to change
    what a file says, so they do, unless the classes of a vector change with them.
    """
    ((_, accepted),) = load_predictions(db, [run.id], current)
    old_items, items = current.items, scorer.items
    has_new_vectors = items.task_type.has_class_columns and items.labels != old_items.labels
    try:
        targets = read_stored_run(db, run, load_run_content(db, run.id), scorer)
    except InputError as error:
        targets, reader_error = None, run_review.describe_rejection(error)
    else:
        if items.aliases != old_items.aliases and not has_new_vectors:
            return targets, None
        if _has_same_values(old_items, accepted, items, targets):
            return targets, None
        reader_error = run_review.DIFFERENT_PREDICTIONS
    recovered = read_recovered_file(format_predictions(old_items, accepted), items)
    # An alias may have renamed a class, which changes the hashes and not the predictions.
    is_misread = targets is None or not _has_same_values(items, recovered, items, targets)
    return recovered, reader_error if is_misread else None


def _has_same_values(old_items: Items, old_targets: Targets, items: Items, targets: Targets) -> bool:
    """Hashes of targets depend on class names, and not on the order of the classes."""
    old_hashes = old_items.task_type.hash_targets(old_targets)[old_items.index.find_indices(items.ids)]
    return bool((old_hashes == items.task_type.hash_targets(targets)).all())
