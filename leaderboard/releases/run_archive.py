"""Export the runs of a release, from which `scorer compare` rebuilds its rankings."""

from sqlalchemy.orm import Session

from leaderboard.database.transactions import write_transaction
from leaderboard.models import Run
from leaderboard.policy.audit_log import log_organizer_action
from leaderboard.policy.viewer import Viewer
from leaderboard.releases.loading import LoadedRelease
from leaderboard.releases.report_data import find_upload_runs
from leaderboard.storage import task_versions
from leaderboard.storage.run_predictions import load_predictions, load_readable_file, load_run_content
from leaderboard.storage.run_recovery import format_predictions
from scorer.report.render.run_archive import build_archive_files
from scorer.report.results.task_result import TaskResult, flatten_results
from scorer.task.storage import zip_files

_MASKED_NOTICE = b"""
The runs of anonymous and withdrawn teams are rewritten as `id,label`, because an uploaded file
can identify its author. Their labels are unchanged.
"""
_RECOVERED_NOTICE = b"""
Files that `scorer` would now reject or read differently are rewritten as `id,label`, with the
predictions that they were accepted with.
"""
_UNRECOVERABLE_NOTICE = b"""
The predictions of some runs cannot be recovered, so `scorer compare` cannot rebuild these tables.
Their files are as uploaded or, for an anonymous or withdrawn team, empty.
"""
_TRACK_TASK_NOTICE = b"""
This task is part of a track, so each run is this task's part of an upload, rewritten as `id,label`.
"""

type _Uploads = dict[str, tuple[str, bytes]]  # each run's file name and content


def export_run_archive(db: Session, organizer: Viewer, loaded: LoadedRelease) -> dict[str, bytes]:
    """One directory for each task and track. For organizers only: runs reveal labels, and some the texts."""
    organizer.require_organizer()
    files: dict[str, bytes] = {}
    for result in flatten_results(loaded.results):
        if result.tasks:
            uploads, notices = _load_track_uploads(db, loaded, result)
        elif result.name_in_track:
            run_ids = [int(run.name) for run in result.all_runs.runs]
            contents = _rewrite_runs(db, loaded, result, run_ids)
            uploads = {str(run_id): ("run.csv", content) for run_id, content in contents.items()}
            notices = {_TRACK_TASK_NOTICE}
        else:
            uploads, notices = _load_task_uploads(db, loaded, result)
        task_files = build_archive_files(result, loaded.names, uploads)
        task_files["README.md"] += b"".join(sorted(notices))
        files |= {f"{result.name}/{path}": content for path, content in task_files.items()}
    action = f"Exported the runs of release {loaded.release.number} of {loaded.release.phase.slug}"
    with write_transaction(db):
        log_organizer_action(db, organizer, action)
    return files


def _rewrite_runs(
    db: Session, loaded: LoadedRelease, task: TaskResult, run_ids: list[int]
) -> dict[int, bytes]:
    scorer = task_versions.load_split_scorer(db, loaded.snapshot.versions[task.name], task.split)
    return {
        run_id: b"" if targets is None else format_predictions(scorer.items, targets)
        for run_id, targets in load_predictions(db, run_ids, scorer)
    }


def _load_task_uploads(db: Session, loaded: LoadedRelease, result: TaskResult) -> tuple[_Uploads, set[bytes]]:
    """Also return the notices about files that were rewritten."""
    uploads, notices = {}, set()
    for run in result.all_runs.runs:
        run_id, is_masked = int(run.name), result.team_by_run.get(run.name) in loaded.masked_teams
        if (file := load_readable_file(db, run_id)) is None:
            content = b"" if is_masked else load_run_content(db, run_id)
            uploads[run.name] = (db.get_one(Run, run_id).file_name, content)
            notices.add(_UNRECOVERABLE_NOTICE)
        elif is_masked:
            uploads[run.name] = ("run.csv", _rewrite_runs(db, loaded, result, [run_id])[run_id])
            notices.add(_MASKED_NOTICE)
        else:
            uploads[run.name] = (file.name, file.content)
            notices |= {_RECOVERED_NOTICE} if file.is_recovered else set()
    return uploads, notices


def _load_track_uploads(db: Session, loaded: LoadedRelease, track: TaskResult) -> tuple[_Uploads, set[bytes]]:
    uploads, notices, rewritten = {}, set(), {}
    for upload_id, run_ids in find_upload_runs(db, [int(run.name) for run in track.all_runs.runs]).items():
        is_masked = track.team_by_run.get(str(upload_id)) in loaded.masked_teams
        runs = [db.get_one(Run, run_id) for run_id in run_ids.values()]
        if is_masked or any(run.reader_error for run in runs):
            rewritten[upload_id] = run_ids
            notices.add(_MASKED_NOTICE if is_masked else _RECOVERED_NOTICE)
        else:
            uploads[str(upload_id)] = (runs[0].file_name, load_run_content(db, upload_id))
    contents = {
        task.name: _rewrite_runs(db, loaded, task, [run_ids[task.name] for run_ids in rewritten.values()])
        for task in (track.tasks if rewritten else ())
    }
    for upload_id, run_ids in rewritten.items():
        members = {
            f"{task.name_in_track}.csv": contents[task.name][run_ids[task.name]] for task in track.tasks
        }
        uploads[str(upload_id)] = ("run.zip", zip_files(members))
    return uploads, notices
