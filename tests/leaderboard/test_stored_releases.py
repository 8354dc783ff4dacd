"""A release that Podium 0.1.0 stored opens unchanged, and is not shown as outdated."""

import gzip
import hashlib
import json
import sqlite3
import zlib
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from sqlalchemy import select

from leaderboard.models import Release, User
from leaderboard.operations.transfer import restore_backup
from leaderboard.policy.viewer import load_viewer
from leaderboard.releases import service
from leaderboard.releases.inputs import collect_phase_inputs, hash_inputs, is_outdated
from leaderboard.releases.snapshot import Snapshot
from leaderboard.runs.service import exclude_run, get_run
from scorer.task import Task
from scorer.task.storage import zip_files
from tests.compatibility.test_releases import assert_contains
from tests.leaderboard.factories import Site

TESTS_DIRECTORY = Path(__file__).parents[1]
BACKUP_WITH_CORRECTION = "leaderboard/formats/site-0001.sqlite3.gz"


@pytest.fixture
def backup_path(tmp_path, request):
    content = (TESTS_DIRECTORY / getattr(request, "param", BACKUP_WITH_CORRECTION)).read_bytes()
    (tmp_path / "backup").write_bytes(gzip.decompress(content))
    return tmp_path / "backup"


def restore_site(backup_path, settings):
    restore_backup(backup_path, settings)
    return closing(Site(settings))


def get_organizer(site):
    return load_viewer(site.db, "cup", site.db.get_one(User, 1))


def convert_to_code_page(backup_path, inputs):
    """Rewrite the backup as if its task had been uploaded in cp1252, and both releases made from that."""
    with closing(sqlite3.connect(backup_path, autocommit=True)) as connection:
        checksums = {}
        for sha256, archive in connection.execute("SELECT sha256, archive FROM task_versions").fetchall():
            texts = {path: content.decode() for path, content in Task.from_zip(archive).files.items()}
            archive = zip_files(
                {path: text.replace("toy ", "Größe ").encode("cp1252") for path, text in texts.items()}
            )
            checksums[sha256] = hashlib.sha256(archive).hexdigest()
            values = (checksums[sha256], archive, sha256)
            connection.execute("UPDATE task_versions SET sha256 = ?, archive = ? WHERE sha256 = ?", values)
        version = checksums[inputs.version]
        connection.execute("UPDATE tasks SET sha256 = ?", (version,))
        basis = hash_inputs([replace(inputs, version=version)], snapshot_format=1)
        connection.execute("UPDATE releases SET basis = ? WHERE number = 2", (basis,))
        for release_id, content in connection.execute("SELECT id, content FROM releases").fetchall():
            document = json.loads(zlib.decompress(content))
            document["versions"]["toy"] = checksums[document["versions"]["toy"]]
            content = zlib.compress(json.dumps(document).encode())
            values = (content, hashlib.sha256(content).hexdigest(), release_id)
            connection.execute("UPDATE releases SET content = ?, sha256 = ? WHERE id = ?", values)


@pytest.mark.parametrize(
    "backup_path", [BACKUP_WITH_CORRECTION, "compatibility/releases/0.1.0/backup.gz"], indirect=True
)
def test_a_stored_release_keeps_its_keys_and_is_not_outdated(backup_path, new_settings):
    with restore_site(backup_path, new_settings()) as site:
        releases = site.db.scalars(select(Release).order_by(Release.number)).all()
        for release in releases:
            stored, snapshot = (
                json.loads(zlib.decompress(release.content)),
                Snapshot.from_bytes(release.content),
            )
            assert Snapshot.from_bytes(snapshot.to_bytes()) == snapshot
            rewritten = json.loads(zlib.decompress(snapshot.to_bytes()))
            for data, result in zip(rewritten["results"], snapshot.results, strict=True):
                data |= {
                    "format": 1,
                    "by_team": result.by_team.as_dict(),
                    "all_runs": result.all_runs.as_dict(),
                }
            assert_contains(rewritten, stored)
        assert not is_outdated(site.db, releases[-1])


def test_a_release_stays_usable_after_its_task_is_converted_to_utf8(backup_path, new_settings):
    with restore_site(backup_path, new_settings()) as site:
        (inputs,) = collect_phase_inputs(site.db, get_organizer(site).get_phase("blind"))
    convert_to_code_page(backup_path, inputs)

    with restore_site(backup_path, new_settings()) as site:
        organizer = get_organizer(site)
        browser, phase = site.open_browser(organizer), organizer.get_phase("blind")
        assert not service.get_release_status(site.db, organizer, phase).is_outdated
        for number in (1, 2):
            task_url = f"/c/cup/results/blind/{number}/tasks/toy"
            assert "Größe unseen words" in browser.get(f"{task_url}/gold.csv").response.text
            assert "Uncorrected p-value" in browser.get(f"{task_url}/compare").text
            assert browser.post(f"/c/cup/manage/results/blind/{number}/runs.zip").status == 200
        exclude_run(site.db, organizer, get_run(site.db, organizer, 2), "Trained on the test set")
        site.db.expire_all()
        assert service.get_release_status(site.db, organizer, phase).is_outdated
