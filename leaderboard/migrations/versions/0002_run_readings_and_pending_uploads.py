"""Record what was read from each run's file, and which uploads are still in progress."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    with op.batch_alter_table("runs") as batch:
        batch.add_column(sa.Column("reading", sa.JSON(), nullable=True))
        batch.add_column(sa.Column("reader_problem", sa.Text(), nullable=True))
    with op.batch_alter_table("run_files") as batch:
        batch.add_column(sa.Column("recovered_content", sa.LargeBinary(), nullable=True))
    op.create_table(
        "pending_uploads",
        sa.Column("publisher_id", sa.Text(), nullable=False),
        sa.Column("competition_id", sa.Integer(), nullable=False),
        sa.Column("arrived_at", sa.DateTime(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["competition_id"],
            ["competitions.id"],
            name="fk_pending_uploads_competition_id",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("publisher_id", "competition_id", name="pk_pending_uploads"),
    )
