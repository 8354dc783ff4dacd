"""Add the tables of slow requests that have a progress page."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "jobs",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("key", "login_digest", "method", "url")),
        *(sa.Column(name, sa.DateTime(), nullable=False) for name in ("started_at", "updated_at")),
        sa.Column("description", sa.Text(), nullable=False),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("completed", "total")),
        sa.Column("is_download", sa.Boolean(), nullable=False),
        sa.Column("response_head", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("key", name="pk_jobs"),
    )
    op.create_table(
        "job_chunks",
        sa.Column("job_key", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("job_key", "number", name="pk_job_chunks"),
        sa.ForeignKeyConstraint(["job_key"], ["jobs.key"], name="fk_job_chunks_job_key", ondelete="CASCADE"),
    )
