"""Add the exposure record, overrides, staged changes and phases' time zones.

What a task's current version exposes follows from its phases and needs no row. The rows written here are
for what the earlier format remembered by split name in `tasks.spent`, and for superseded versions.
"""

import hashlib
import json
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

from scorer.task import Task

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    item_sets = op.create_table(
        "item_sets",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("sha256", name="pk_item_sets"),
    )
    exposures = op.create_table(
        "exposures",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("competition_id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.String(20), nullable=False),
        sa.Column("task_slug", sa.Text(), nullable=False),
        sa.Column("split", sa.Text(), nullable=False),
        sa.Column("items_sha256", sa.Text(), nullable=False),
        sa.Column("split_sha256", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("exposed_at", sa.DateTime(), nullable=False),
        sa.Column("is_imported", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["competition_id"], ["competitions.id"], name="fk_exposures_competition_id"),
        sa.ForeignKeyConstraint(["items_sha256"], ["item_sets.sha256"], name="fk_exposures_items_sha256"),
        sa.ForeignKeyConstraint(["split_sha256"], ["item_sets.sha256"], name="fk_exposures_split_sha256"),
        sa.PrimaryKeyConstraint("id", name="pk_exposures"),
    )
    op.create_index("ix_exposures_competition_id", "exposures", ["competition_id"])
    op.create_table(
        "overrides",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("task_id", sa.Integer(), nullable=False),
        sa.Column("split", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("phase_ids", sa.JSON(), nullable=False),
        sa.Column("accepted", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"], name="fk_overrides_task_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_overrides"),
    )
    op.create_index("ix_overrides_task_id", "overrides", ["task_id"])
    _record_earlier_exposures(op.get_bind(), item_sets, exposures)
    op.drop_column("tasks", "spent")
    op.add_column("phases", sa.Column("zone", sa.Text(), nullable=False, server_default="UTC"))
    op.add_column("task_versions", sa.Column("changes", sa.JSON(), nullable=False, server_default="[]"))


def _record_earlier_exposures(connection: sa.Connection, item_sets: sa.Table, exposures: sa.Table) -> None:
    query = sa.text("SELECT id, competition_id, slug, title, version, spent FROM tasks ORDER BY id")
    stored_sets, stored_rows = set(), set()
    for task in connection.execute(query.columns(spent=sa.JSON)).all():
        for kind, split, texts, exposed_at in _list_exposures(connection, task):
            sha256 = hashlib.sha256(repr(sorted(texts)).encode()).hexdigest()
            if sha256 not in stored_sets:
                content = zlib.compress(json.dumps(sorted(texts), ensure_ascii=False).encode())
                connection.execute(item_sets.insert().values(sha256=sha256, content=content))
            if (task.id, kind, split, sha256) not in stored_rows:
                connection.execute(
                    exposures.insert().values(
                        competition_id=task.competition_id,
                        kind=kind,
                        task_slug=task.slug,
                        split=split,
                        items_sha256=sha256,
                        split_sha256=sha256,
                        description=f"the {split} {kind.lower()} of {task.title}",
                        exposed_at=exposed_at,
                        is_imported=False,
                    )
                )
            stored_sets.add(sha256)
            stored_rows.add((task.id, kind, split, sha256))


def _list_exposures(
    connection: sa.Connection, task: sa.Row
) -> Iterator[tuple[str, str, list[str], datetime]]:
    """Yield (kind, split, texts, timestamp). `tasks.spent` was updated before each version was superseded."""
    if not task.spent:
        return
    first_team_query = (
        "SELECT min(created_at) AS value FROM teams WHERE competition_id = :id AND status != 'PENDING'"
    )
    now = datetime.now(UTC).replace(tzinfo=None)
    first_team_at = _read_timestamp(connection, first_team_query, id=task.competition_id) or now
    applied_query = (
        "SELECT max(created_at) AS value FROM log_entries "
        "WHERE competition_id = :id AND substr(action, 1, length(:prefix)) = :prefix"
    )
    applied_at = [
        _read_timestamp(connection, applied_query, id=task.competition_id, prefix=prefix)
        for number in range(1, task.version + 2)
        for prefix in [f"Applied version {number} of {task.slug} to "]
    ]
    for number in range(1, task.version + 1):
        is_current = number == task.version
        if not is_current and (applied_at[number] or now) < first_team_at:
            continue
        archive_query = sa.text("SELECT archive FROM task_versions WHERE task_id = :id AND number = :number")
        stored_task = Task.from_zip(
            bytes(connection.scalar(archive_query, {"id": task.id, "number": number}))
        )
        for split in filter(task.spent.__contains__, stored_task.split_names):
            texts = stored_task.split(split).texts
            if not stored_task.is_hidden(split):
                yield "LABELS", split, texts, max(first_team_at, applied_at[number - 1] or first_team_at)
            elif is_current and "download" not in task.spent[split]:
                yield "SCORES" if task.spent[split].startswith("scores") else "SELECTION", split, texts, now


def _read_timestamp(connection: sa.Connection, query: str, **parameters: object) -> datetime | None:
    return connection.scalar(sa.text(query).columns(value=sa.DateTime), parameters)
