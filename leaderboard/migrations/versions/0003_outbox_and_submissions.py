"""Add the mail outbox, form submissions, pending invitations and `teams.status_reason`."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "form_submissions",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("response", sa.LargeBinary()),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_form_submissions"),
    )
    op.create_index("ix_form_submissions_expires_at", "form_submissions", ["expires_at"])

    op.create_table(
        "mails",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("competition_id", sa.Integer()),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("link_purpose", sa.String(20)),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_mails"),
        sa.ForeignKeyConstraint(
            ["competition_id"], ["competitions.id"], name="fk_mails_competition_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_mails_competition_id", "mails", ["competition_id"])

    op.create_table(
        "mail_deliveries",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("mail_id", sa.Integer(), nullable=False),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("email", sa.Text(), nullable=False),
        sa.Column("status", sa.String(20), nullable=False),
        sa.Column("attempt_count", sa.Integer(), nullable=False),
        sa.Column("next_attempt_at", sa.DateTime()),
        sa.Column("last_attempt_at", sa.DateTime()),
        sa.Column("last_error", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_mail_deliveries"),
        sa.ForeignKeyConstraint(
            ["mail_id"], ["mails.id"], name="fk_mail_deliveries_mail_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="fk_mail_deliveries_user_id"),
    )
    for column in ("mail_id", "user_id", "next_attempt_at"):
        op.create_index(f"ix_mail_deliveries_{column}", "mail_deliveries", [column])

    op.create_table(
        "pending_invitations",
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("team_id", sa.Integer(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("user_id", "team_id", name="pk_pending_invitations"),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="fk_pending_invitations_user_id"),
        sa.ForeignKeyConstraint(
            ["team_id"], ["teams.id"], name="fk_pending_invitations_team_id", ondelete="CASCADE"
        ),
    )

    with op.batch_alter_table("teams") as teams:
        teams.add_column(sa.Column("status_reason", sa.Text(), nullable=False, server_default=""))
