"""Add tracks, and each phase's ranked-run rule and questionnaire requirement.

Existing phases keep their rule: a live phase ranked the chosen runs, and any other the best run.
"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "tracks",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("competition_id", sa.Integer(), nullable=False),
        sa.Column("slug", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("allows_skipping", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["competition_id"], ["competitions.id"], name="fk_tracks_competition_id"),
        sa.PrimaryKeyConstraint("id", name="pk_tracks"),
        sa.UniqueConstraint("competition_id", "slug", name="uq_tracks_competition_id_slug"),
    )
    with op.batch_alter_table("tasks") as batch:
        batch.add_column(sa.Column("track_id", sa.Integer(), nullable=True))
        batch.create_foreign_key("fk_tasks_track_id", "tracks", ["track_id"], ["id"])
    with op.batch_alter_table("phases") as batch:
        batch.add_column(sa.Column("ranked_run", sa.String(20), nullable=False, server_default="BEST"))
        batch.add_column(
            sa.Column("requires_answers", sa.Boolean(), nullable=False, server_default=sa.false())
        )
    op.execute("UPDATE phases SET ranked_run = 'CHOSEN' WHERE feedback = 'LIVE'")
    with op.batch_alter_table("phases") as batch:
        batch.alter_column("ranked_run", server_default=None)
        batch.alter_column("requires_answers", server_default=None)
