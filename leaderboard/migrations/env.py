"""Run by Alembic, inside `schema.schema_transaction`."""

from alembic import context

from leaderboard.models import Base

context.configure(
    connection=context.config.attributes["connection"], target_metadata=Base.metadata, render_as_batch=True
)
context.run_migrations()
