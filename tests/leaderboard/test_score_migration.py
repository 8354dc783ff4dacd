"""Scores that were stored in six columns keep every digit, and flagged runs their recovered predictions."""

import gzip
import sqlite3
from contextlib import closing

from sqlalchemy import select, text

from leaderboard.core.settings import Settings
from leaderboard.database.connection import create_database_engine
from leaderboard.migrations.schema import schema_transaction, upgrade_schema
from leaderboard.models import Run, Score
from leaderboard.operations.table_copy import copy_site
from leaderboard.operations.verification import verify_site
from scorer.task_types.single_label_metrics import METRICS
from tests.leaderboard.factories import Site, build_run_csv
from tests.leaderboard.test_flagged_runs import BACKUP


def test_a_served_database_is_migrated_without_loss(new_settings, tmp_path):
    (path := tmp_path / "podium.sqlite3").write_bytes(gzip.decompress(BACKUP.read_bytes()))
    with closing(sqlite3.connect(path)) as connection:
        rows = connection.execute(f"SELECT run_id, part, {', '.join(METRICS)} FROM scores").fetchall()
    expected = {(run_id, part): dict(zip(METRICS, values, strict=True)) for run_id, part, *values in rows}
    recovered, settings = build_run_csv([1, 4, 20]), new_settings()
    source_engine = create_database_engine(Settings.model_construct(home=tmp_path))
    with (
        schema_transaction(source_engine) as source,
        schema_transaction(create_database_engine(settings)) as target,
    ):
        copy_site(source, target)
        upgrade_schema(target, "0007")
        reading = '{"table": null, "id_column": "id", "id_position": 1, "prediction_column": "label", '
        reading += '"prediction_position": 2}'
        target.execute(
            text("UPDATE runs SET reader_problem = 'Rejected.', reading = :r WHERE id = 2"), {"r": reading}
        )
        target.execute(text("UPDATE run_files SET recovered_content = :c WHERE run_id = 2"), {"c": recovered})

    with closing(Site(settings)) as site:
        scores = site.db.scalars(select(Score)).all()
        assert {(score.run_id, score.part.name): score.values for score in scores} == expected
        assert len(expected) == 15
        runs = site.db.scalars(select(Run).order_by(Run.id)).all()
        assert [run.upload_id for run in runs] == [run.id for run in runs]
        assert [run.recovered_content for run in runs[:3]] == [None, recovered, None]
        assert verify_site(site.db).errors == []
