"""Add questions, answers, deadline reminders and `users.gets_reminders`."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def _build_foreign_key(table: str, column: str, target: str, ondelete: str | None = None) -> sa.Constraint:
    return sa.ForeignKeyConstraint([column], [f"{target}.id"], name=f"fk_{table}_{column}", ondelete=ondelete)


def upgrade() -> None:
    op.create_table(
        "questions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("competition_id", sa.Integer(), nullable=False),
        sa.Column("questionnaire", sa.String(20), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("slug", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("hint", sa.Text(), nullable=False),
        sa.Column("kind", sa.String(20), nullable=False),
        sa.Column("choices", sa.JSON(), nullable=False),
        sa.Column("required_since", sa.DateTime()),
        sa.Column("is_public", sa.Boolean(), nullable=False),
        sa.Column("is_category", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_questions"),
        sa.UniqueConstraint("competition_id", "slug", name="uq_questions_competition_id_slug"),
        _build_foreign_key("questions", "competition_id", "competitions", "CASCADE"),
        sqlite_autoincrement=True,
    )

    op.create_table(
        "answers",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("competition_id", sa.Integer(), nullable=False),
        sa.Column("team_id", sa.Integer(), nullable=False),
        sa.Column("upload_id", sa.Integer(), nullable=False),
        sa.Column("question_id", sa.Integer(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Integer()),
        sa.Column("first_answered_at", sa.DateTime(), nullable=False),
        sa.Column("is_confirmed", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_answers"),
        sa.UniqueConstraint(
            "team_id", "upload_id", "question_id", name="uq_answers_team_id_upload_id_question_id"
        ),
        _build_foreign_key("answers", "competition_id", "competitions"),
        _build_foreign_key("answers", "team_id", "teams"),
        _build_foreign_key("answers", "question_id", "questions", "CASCADE"),
        _build_foreign_key("answers", "user_id", "users"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_answers_competition_id_id", "answers", ["competition_id", "id"])
    op.create_index("ix_answers_question_id", "answers", ["question_id"])

    op.create_table(
        "reminder_schedules",
        sa.Column("competition_id", sa.Integer(), nullable=False),
        sa.Column("hours_before", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("competition_id", name="pk_reminder_schedules"),
        _build_foreign_key("reminder_schedules", "competition_id", "competitions", "CASCADE"),
    )

    # Their organizers have not chosen reminders, so existing competitions do not get the default.
    op.execute(
        "INSERT INTO reminder_schedules (competition_id, hours_before) SELECT id, '[]' FROM competitions"
    )

    op.create_table(
        "queued_reminders",
        sa.Column("phase_id", sa.Integer(), nullable=False),
        sa.Column("deadline", sa.DateTime(), nullable=False),
        sa.Column("hours_before", sa.Integer(), nullable=False),
        sa.Column("team_id", sa.Integer(), nullable=False),
        sa.Column("mail_id", sa.Integer()),
        sa.PrimaryKeyConstraint(
            "phase_id", "deadline", "hours_before", "team_id", name="pk_queued_reminders"
        ),
        _build_foreign_key("queued_reminders", "phase_id", "phases", "CASCADE"),
        _build_foreign_key("queued_reminders", "team_id", "teams"),
        _build_foreign_key("queued_reminders", "mail_id", "mails", "SET NULL"),
    )
    op.create_index("ix_queued_reminders_mail_id", "queued_reminders", ["mail_id"])

    op.add_column(
        "users", sa.Column("gets_reminders", sa.Boolean(), nullable=False, server_default=sa.true())
    )
