"""Export the error analysis. The files contain gold labels and texts."""

from sqlalchemy.orm import Session

from leaderboard.error_analysis import service, tags
from leaderboard.models import Phase, Run, TaskRow
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.policy.viewer import Viewer
from leaderboard.releases.loading import mask_names
from scorer.report.render.error_tables import (
    build_ensemble_table,
    build_items_table,
    build_similar_runs_table,
    build_stratum_errors_table,
)
from scorer.report.render.latex_table import render_latex_table
lazy from scorer.report.render.workbook import build_workbook


def build_error_files(
    db: Session, organizer: Viewer, phase: Phase, subject: TaskOrTrack, run: Run | None = None
) -> dict[str, bytes]:
    """Export the errors of `run`, or else the hardest items. A track has a directory for each task."""
    if isinstance(subject, TaskRow):
        return _build_task_files(db, organizer, phase, subject, run)
    tasks = service.list_entered_tasks(db, phase, subject)
    return {
        f"{task.name_in_track}/{path}": content
        for task in tasks or subject.tasks
        for path, content in _build_task_files(db, organizer, phase, task, None).items()
    }


def _build_task_files(
    db: Session, organizer: Viewer, phase: Phase, task: TaskRow, run: Run | None
) -> dict[str, bytes]:
    analysis, hardest = service.get_error_analysis(db, organizer, phase, task)
    errors = service.list_run_errors(db, organizer, run) if run else hardest
    error_types = tags.load_tags(db, organizer, task, phase.split)
    types_table = tags.build_error_types_table(errors.items, error_types)
    # An export leaves the site, so teams are masked as in a release.
    names, _ = mask_names(db, phase, service.get_real_names(db, organizer, phase, task))
    items_table = build_items_table(errors.task, errors.items, errors.columns)
    tables = [
        tags.add_type_column(items_table, error_types),
        types_table,
        build_ensemble_table(analysis),
        build_similar_runs_table(analysis.similar_runs, names),
        build_stratum_errors_table(errors.task, analysis, names),
    ]
    files = {f"{table.name}.csv": table.to_excel_csv() for table in tables}
    files["errors.xlsx"] = build_workbook(tables)
    return files | {"error-types.tex": render_latex_table(types_table).encode()}
