"""Export every run of a competition with its scores as CSV, for organizers."""

from sqlalchemy.orm import Session

from leaderboard.models import Part
from leaderboard.policy import answers
from leaderboard.policy.viewer import Viewer
from leaderboard.runs import service, standings
from leaderboard.runs.visible_runs import VisibleRun, VisibleTaskRun
from leaderboard.storage import run_review
from scorer.report.render.table import Column, ReportTable

_COLUMN_NAMES = (
    "id", "task", "phase", "team", "team_status", "anonymous", "number", "name", "description", "received_at",
    "state", "replaced_by", "excluded_reason", "chosen", "counts", "file_name", "sha256", "read",
    "reader_problem", "metric",
)  # fmt: skip


def build_runs_csv(db: Session, organizer: Viewer) -> bytes:
    """One row for each run and task, oldest first. It has real names, and scores that may still be secret."""
    organizer.require_organizer()
    competition = organizer.competition
    run_review.review_runs(db, competition.id)
    pairs = [(upload, each) for upload in service.list_runs(db, organizer)[::-1] for each in upload.tasks]
    categories = (None, *answers.load_answers(db, competition.id).categories)
    counted_ids = {
        entry.run_id
        for phase, task in {(each.run.phase, each.run.task) for _, each in pairs}
        for category in categories
        for entry in standings.get_final_standings(db, phase, task, category).entries
    }
    parts = [part for part in Part if any(part in each.scores for _, each in pairs)]
    metrics = dict.fromkeys(name for task in competition.tasks for name in task.metrics)
    names = [*_COLUMN_NAMES, *(("track", "upload_id") if competition.tracks else ())]
    score_names = [
        f"{part}_{name}" for part in parts for name in (*metrics, *["track_mean"] * bool(competition.tracks))
    ]
    columns = [Column(key, key) for key in names] + [Column(key, key, "score") for key in score_names]
    records = (_build_record(upload, each, is_counted=each.run.id in counted_ids) for upload, each in pairs)
    rows = [[record.get(column.key) for column in columns] for record in records]
    return ReportTable("runs", "Runs", columns, rows).to_excel_csv()


def _build_record(upload: VisibleRun, task_run: VisibleTaskRun, *, is_counted: bool) -> dict[str, object]:
    run = task_run.run
    flags = {"anonymous": run.team and run.team.anonymous, "chosen": upload.is_chosen, "counts": is_counted}
    record: dict[str, object] = {
        "task": run.task.slug,
        "phase": run.phase.slug,
        "team": run.team.name if run.team else "Baseline",
        "received_at": run.received_at.isoformat(timespec="seconds"),
        "read": run.read_summary and str(run.read_summary),
        "reader_problem": run.reader_error,
        "metric": run.task.metric,
        **{key: "yes" if flag else "no" for key, flag in flags.items()},
    }
    record |= {key: getattr(run, key) for key in (*_COLUMN_NAMES, "upload_id") if key not in record}
    record |= {
        f"{part}_{name}": value for part, row in task_run.scores.items() for name, value in row.items()
    }
    if upload.is_track:
        record["track"] = upload.subject.slug
        record |= {f"{part}_track_mean": row[upload.metric.name] for part, row in upload.scores.items()}
    return record
