"""Copy a site's tables between databases, SQLite or PostgreSQL.

The tables are those that the migrations create for the source's schema version, so a new table needs no
change here.
"""

import sqlalchemy as sa

from leaderboard.database.transactions import MOVED_KEY
from leaderboard.migrations.schema import get_schema_version, upgrade_schema
from leaderboard.models import SiteValue
from scorer.errors import InputError

ROW_BATCH_SIZE = 1000
BLOB_BATCH_SIZE = 8

RowCounts = dict[str, int]  # rows, by table


def copy_site(source: sa.Connection, target: sa.Connection) -> RowCounts:
    """`source` must be in a transaction, and `target` have no site tables. The schema version is kept."""
    schema_version = get_schema_version(source)
    if schema_version is None:
        raise InputError("That database holds no Podium site.")
    unrelated_tables = {*sa.inspect(target).get_table_names(), "alembic_version"}
    upgrade_schema(target, schema_version)
    source_metadata, target_metadata = sa.MetaData(), sa.MetaData()
    target_metadata.reflect(target, only=lambda name, _: name not in unrelated_tables)
    source_metadata.reflect(source, only=lambda name, _: name in target_metadata.tables)
    if missing_tables := target_metadata.tables.keys() - source_metadata.tables.keys():
        raise InputError(f"That database is damaged: it lacks the table {min(missing_tables)}.")
    row_counts = {
        table.name: _copy_rows(source, source_metadata.tables[table.name], target, table)
        for table in target_metadata.sorted_tables
    }
    target.execute(sa.delete(SiteValue).filter_by(key=MOVED_KEY))
    return row_counts


def _copy_rows(source: sa.Connection, source_table: sa.Table, target: sa.Connection, table: sa.Table) -> int:
    # JSON is copied as text, which distinguishes SQL NULL from JSON null.
    json_names = {column.name for column in table.c if isinstance(column.type, sa.JSON)}
    target_columns = [sa.column(col.name, None if col.name in json_names else col.type) for col in table.c]
    insert = sa.table(table.name, *target_columns).insert()
    columns = [
        sa.cast(column, sa.Text).label(column.name) if column.name in json_names else column
        for column in source_table.c
    ]
    has_blobs = any(isinstance(column.type, sa.LargeBinary) for column in table.c)
    query = sa.select(*columns).order_by(*source_table.primary_key)
    batch_size, row_count = BLOB_BATCH_SIZE if has_blobs else ROW_BATCH_SIZE, 0
    with source.execute(query.execution_options(yield_per=batch_size)) as result:
        for rows in result.mappings().partitions():
            target.execute(insert, [dict(row) for row in rows])
            row_count += len(rows)
    if target.dialect.name == "postgresql" and (key := table.autoincrement_column) is not None:
        sequence = sa.func.pg_get_serial_sequence(table.name, key.name)
        target.execute(sa.select(sa.func.setval(sequence, sa.func.max(key))))
    return row_count
