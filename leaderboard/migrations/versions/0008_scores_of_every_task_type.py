"""Store a run's metrics by name, its parsed predictions, and the upload that it belongs to."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

METRICS = ("macro_f1", "weighted_f1", "macro_precision", "macro_recall", "accuracy", "harmonic_macro_f1")

scores = sa.table(
    "scores", *map(sa.column, ("run_id", "part", *METRICS)), sa.column("metric_values", sa.JSON)
)


def upgrade() -> None:
    # A batch operation could rebuild `runs` on SQLite, which would reset its AUTOINCREMENT counter.
    op.add_column("runs", sa.Column("upload_id", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("runs", sa.Column("recovered_content", sa.LargeBinary(), nullable=True))
    op.execute("UPDATE runs SET upload_id = id")
    op.execute(
        "UPDATE runs SET recovered_content = "
        "(SELECT recovered_content FROM run_files WHERE run_id = runs.id) WHERE reader_problem IS NOT NULL"
    )
    op.create_index("ix_runs_upload_id", "runs", ["upload_id"])
    op.drop_column("run_files", "recovered_content")
    op.create_table(
        "run_predictions",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("reader_key", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], name="fk_run_predictions_run_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("run_id", "reader_key", name="pk_run_predictions"),
    )
    op.add_column("scores", sa.Column("metric_values", sa.JSON(), nullable=True))
    _copy_metric_values()
    with op.batch_alter_table("scores") as batch:
        batch.alter_column("metric_values", existing_type=sa.JSON(), nullable=False)
        batch.alter_column("confusion", existing_type=sa.JSON(), nullable=True)
        for metric in METRICS:
            batch.drop_column(metric)


def _copy_metric_values() -> None:
    """The JSON is built in Python, because SQLite's JSON functions round a float to 15 digits."""
    connection = op.get_bind()
    rows = connection.execute(sa.select(*(scores.c[name] for name in ("run_id", "part", *METRICS)))).all()
    parameters = [
        {"row_run_id": run_id, "row_part": part, "metric_values": dict(zip(METRICS, values, strict=True))}
        for run_id, part, *values in rows
    ]
    if parameters:
        is_row = (scores.c.run_id == sa.bindparam("row_run_id")) & (scores.c.part == sa.bindparam("row_part"))
        connection.execute(scores.update().where(is_row), parameters)
