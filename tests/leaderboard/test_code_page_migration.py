"""A task that format 0001 stored in a Windows code page still opens, with the same texts."""

import gzip
import hashlib
import json
import sqlite3
from contextlib import closing

import pytest

from leaderboard.models import TaskRow
from leaderboard.operations.transfer import restore_backup
from leaderboard.operations.verification import verify_site
from leaderboard.storage import task_versions
from scorer.task import Task as TaskFolder
from scorer.task.storage import zip_files
from tests.leaderboard.factories import Site
from tests.leaderboard.test_formats import FORMATS_DIRECTORY


@pytest.mark.parametrize(("encoding", "word"), [("cp1252", "Größe"), ("cp1254", "ağaç"), ("cp1251", "ёлка")])
def test_the_migration_restores_the_texts_that_were_read(new_settings, tmp_path, encoding, word):
    backup = tmp_path / "backup"
    backup.write_bytes(gzip.decompress((FORMATS_DIRECTORY / "site-0001.sqlite3.gz").read_bytes()))
    with closing(sqlite3.connect(backup, autocommit=True)) as connection:
        for number, archive in connection.execute(
            "SELECT number, archive FROM task_versions ORDER BY 1"
        ).fetchall():
            files = TaskFolder.from_zip(archive).files
            files = {path: content.replace(b"toy ", f"{word} ".encode()) for path, content in files.items()}
            archive = zip_files({path: content.decode().encode(encoding) for path, content in files.items()})
            sha256 = hashlib.sha256(archive).hexdigest()
            connection.execute(
                "UPDATE task_versions SET archive = ?, sha256 = ? WHERE number = ?", (archive, sha256, number)
            )
        connection.execute(
            "UPDATE tasks SET sha256 = ?, outline = ?",
            (sha256, json.dumps(task_versions.build_summary(TaskFolder(files)))),
        )
    expected = TaskFolder(files).split("test").texts
    assert word in expected[0]

    restore_backup(backup, settings := new_settings())
    with closing(Site(settings)) as site:
        assert (
            task_versions.load_task(site.db, site.db.get_one(TaskRow, 1).sha256).split("test").texts
            == expected
        )
        assert verify_site(site.db).errors == []
