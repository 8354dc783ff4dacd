"""Store uploads with given scores and no file, to test and time the standings apart from the scorer."""

from sqlalchemy import func, insert, select

from leaderboard.core import clock
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Run, Score


def insert_upload(db, phase, team, values, received_at=None):
    """`values` maps tasks, then parts, to scores by metric name. Return the upload's id."""
    with write_transaction(db):
        upload_id = (db.scalar(select(func.max(Run.id))) or 0) + 1
        shared = {
            "upload_id": upload_id,
            "number": upload_id,
            "name": f"run {upload_id}",
            "competition_id": phase.competition_id,
            "phase_id": phase.id,
            "team_id": team and team.id,
            "received_at": received_at or clock.now(),
            "size": 0,
            "by_organizer": False,
            **dict.fromkeys(("description", "file_name", "sha256"), ""),
        }
        tasks = dict(enumerate(values, upload_id))
        db.execute(
            insert(Run), [shared | {"id": run_id, "task_id": task.id} for run_id, task in tasks.items()]
        )
        scores = [
            {"run_id": run_id, "part": part, "values": part_values}
            for run_id, task in tasks.items()
            for part, part_values in values[task].items()
        ]
        db.execute(insert(Score), scores)
    return upload_id
