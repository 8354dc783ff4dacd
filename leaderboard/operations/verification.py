"""Verify a site's stored checksums, scores and quotas."""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from leaderboard.database.transactions import begin_snapshot
from leaderboard.models import Phase, Release, Run, RunContent, Score, TaskRow, TaskVersion, Team
from leaderboard.operations.transfer import check_sqlite_integrity
from leaderboard.policy import quota, schedule
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.storage import run_predictions
from leaderboard.storage.run_review import Review, load_confusions, review_file
from leaderboard.storage.run_scores import rescore_unrecoverable_run
from leaderboard.storage.split_scorer import PartValues, SplitScorer
from leaderboard.storage.task_versions import load_split_scorer
from leaderboard.storage.upload_reading import read_stored_run, read_upload
from scorer.errors import InputError
from scorer.stats.ranking import TIE_TOLERANCE

_SELECT_CONTENT = select(RunContent.content).where(RunContent.run_id == bindparam("upload"))
_SELECT_SCORES = select(Score.part, Score.values).where(Score.run_id == bindparam("run"))
_get_shared_columns = attrgetter(
    "phase_id",
    "team_id",
    "number",
    "name",
    "sha256",
    "received_at",
    "chosen",
    "replaced_by",
    "excluded_reason",
)


@dataclass(frozen=True)
class VerificationReport:
    run_count: int
    task_version_count: int
    release_count: int
    errors: list[str]
    notices: list[str]  # runs that keep their scores, although an upload of the same file would not get them


class _CorruptRunError(Exception):
    pass


def verify_site(db: Session) -> VerificationReport:
    """Check a consistent snapshot of the site, which may be serving. No message contains a score."""
    begin_snapshot(db.connection())
    db.expire_all()
    try:
        errors = [f"The database file is damaged: {line}" for line in check_sqlite_integrity(db.connection())]
        versions = db.scalars(select(TaskVersion)).all()
        corrupt_versions = [version for version in versions if not _matches_checksum(db, version, "archive")]
        errors += [
            f"Version {version.number} of the task {_format_path(version.task)} does not match its checksum."
            for version in corrupt_versions
        ]
        releases = db.scalars(select(Release)).all()
        errors += [
            f"Release {release.number} of {_format_path(release.phase)} does not match its checksum."
            for release in releases
            if not _matches_checksum(db, release, "content")
        ]
        intact_checksums = {row.sha256 for row in versions} - {row.sha256 for row in corrupt_versions}
        runs, notices = db.scalars(select(Run).order_by(Run.upload_id, Run.id)).all(), []
        for _, group in groupby(runs, attrgetter("upload_id")):
            upload_runs = list(group)
            run = upload_runs[0]
            try:
                content = _verify_upload(db, upload_runs, intact_checksums)
                for run in upload_runs:
                    if reader_error := _verify_run(db, run, content):
                        notices.append(f"{_format_run(run)} keeps its score. {reader_error}")
            except _CorruptRunError as error:
                errors.append(f"{_format_run(run)} {error}.")
        for key in dict.fromkeys((run.phase, run.task.entry, run.team) for run in runs if run.team):
            errors += _verify_quota(db, *key)
        return VerificationReport(len(runs), len(versions), len(releases), errors, notices)
    finally:
        db.rollback()


def _format_run(run: Run) -> str:
    return f"Run {run.id} in {_format_path(run.task)}"


def _format_path(row: TaskOrTrack | Phase) -> str:
    return f"{row.competition.slug}/{row.slug}"


def _matches_checksum(db: Session, row: TaskVersion | Release, attribute: str) -> bool:
    matches = hashlib.sha256(getattr(row, attribute)).hexdigest() == row.sha256
    db.expire(row, [attribute])  # frees the blob
    return matches


def _verify_upload(db: Session, runs: Sequence[Run], intact_checksums: set[str]) -> bytes:
    """Return the bytes of the upload that has `runs`, or raise `_CorruptRunError`."""
    run = runs[0]
    content = db.connection().scalar(_SELECT_CONTENT, {"upload": run.upload_id})
    if content is None:
        raise _CorruptRunError("has no file")
    if (hashlib.sha256(content).hexdigest(), len(content)) != (run.sha256, run.size):
        raise _CorruptRunError("does not match its checksum")
    if run.id != run.upload_id or len(set(map(_get_shared_columns, runs))) > 1:
        raise _CorruptRunError("differs from the other runs of its upload")
    tasks = schedule.list_upload_tasks(run.task)
    if not intact_checksums.issuperset(task.sha256 for task in tasks):
        raise _CorruptRunError("cannot be rescored, because its task is damaged")
    if len(runs) < len(tasks) and (
        lost := _list_entered_tasks(db, run, content) - {each.task for each in runs}
    ):
        raise _CorruptRunError(f"has lost its run for {min(task.slug for task in lost)}")
    return content


def _list_entered_tasks(db: Session, run: Run, content: bytes) -> set[TaskRow]:
    """Return the tasks for which the file of `run` has valid predictions, or none if it is now rejected."""
    tasks = schedule.list_upload_tasks(run.task)
    scorers = {task: load_split_scorer(db, task.sha256, run.phase.split) for task in tasks}
    try:
        return set(read_upload(db, scorers, content, run.file_name))
    except InputError:
        return set()


def _verify_run(db: Session, run: Run, content: bytes) -> str | None:
    """Return why the reader would now reject the run or read it differently, or raise `_CorruptRunError`."""
    scorer = load_split_scorer(db, run.task.sha256, run.phase.split)
    review = Review(run.read_summary, run.reader_error, run.recovered_content if run.reader_error else None)
    if review.read_summary is None and review.reader_error is None:
        review = review_file(scorer, content, load_confusions(db, run.id))
    if review.read_summary:
        expected = _score_file(db, run, review.recovered_content, content, scorer)
    else:
        expected = rescore_unrecoverable_run(db, run, scorer).values
    stored = dict(db.connection().execute(_SELECT_SCORES, {"run": run.id}).all())
    if stored.keys() != expected.keys():
        raise _CorruptRunError("does not have one score for each part")
    if not all(_matches_values(stored[part], expected[part]) for part in stored):
        raise _CorruptRunError("has a score that its file does not give")
    return review.reader_error


def _score_file(
    db: Session, run: Run, recovered_content: bytes | None, content: bytes, scorer: SplitScorer
) -> PartValues:
    try:
        if recovered_content:
            targets = run_predictions.read_recovered_file(recovered_content, scorer.items)
        else:
            targets = read_stored_run(db, run, content, scorer)
    except InputError as error:
        raise _CorruptRunError(f"can no longer be read: {error.summary.rstrip('.')}") from error
    packed = run_predictions.load_packed_predictions(db, [run.id], scorer).get(run.id)
    if packed not in (None, scorer.items.task_type.pack_targets(targets)):
        raise _CorruptRunError("has stored predictions that its file does not give")
    return scorer.compute_values([targets])[0]


def _matches_values(stored: Mapping[str, float], expected: Mapping[str, float]) -> bool:
    """The last bits of a sum may differ between machines and versions of numpy."""
    return stored.keys() == expected.keys() and all(
        math.isclose(stored[metric], expected[metric], abs_tol=TIE_TOLERANCE) for metric in stored
    )


def _verify_quota(db: Session, phase: Phase, task: TaskOrTrack, team: Team) -> Iterator[str]:
    runs = quota.list_submitted_runs(db, phase, task, team.id)
    subject = f"In {_format_path(task)}, {phase.slug}, the team {team.name!r}"
    if sorted(run.number for run in runs) != list(range(1, len(runs) + 1)):
        yield f"{subject} should have runs numbered 1 to {len(runs)}: one is missing or repeated."
    if excess_count := quota.count_excess_runs(phase, team, runs):
        yield f"{subject} is {excess_count} over its quota. If the quota was lowered, grant it extra runs."
