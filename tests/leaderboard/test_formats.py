"""Databases and task directories of every released format open without loss. See formats/make.py."""

import csv
import gzip
import json
from contextlib import closing
from pathlib import Path

import pytest
from sklearn.metrics import f1_score
from sqlalchemy import text

from leaderboard.core.settings import Settings
from leaderboard.operations.transfer import restore_backup
from leaderboard.operations.verification import VerificationReport, verify_site
from scorer import score
from scorer.task import Task
from scorer.task.info import FORMAT
from tests.leaderboard.factories import GOLD, PARTS, PASSWORD, Site, build_run_csv, flip_labels

FORMATS_DIRECTORY = Path(__file__).parent / "formats"
RELEASED_FORMATS = sorted(path.stem.removeprefix("site-") for path in FORMATS_DIRECTORY.glob("site-*.json"))


def unpack_backup(version, path):
    path.write_bytes(gzip.decompress((FORMATS_DIRECTORY / f"site-{version}.sqlite3.gz").read_bytes()))
    return path


def assert_site_is_intact(site, version):
    for table, rows in json.loads((FORMATS_DIRECTORY / f"site-{version}.json").read_text()).items():
        assert site.db.scalar(text(f"SELECT count(*) FROM {table}")) == rows
    assert verify_site(site.db) == VerificationReport(
        run_count=5, task_version_count=2, release_count=2, errors=[], notices=[]
    )
    browser = site.open_browser()
    runs = [flip_labels(GOLD, wrong) for wrong in (range(4), range(10, 18), range(20, 32))]
    for number, gold in ((1, GOLD), (2, flip_labels(GOLD, [0, 1]))):
        ranking = browser.get(f"/c/cup/results/blind/{number}/tasks/toy/ranking.csv").response.text
        rows = list(csv.DictReader(ranking.lstrip("\ufeff").splitlines()))
        expected = [f1_score(gold, run, average="macro") for run in runs]
        assert [float(row["macro_f1"]) for row in rows] == pytest.approx(expected)
        assert "चिमणी" in browser.get(f"/c/cup/results/blind/{number}/tasks/toy").text
    browser.post("/login", email="member1@example.org", password=PASSWORD)
    assert browser.get("/c/cup/runs/2/file").response.data == build_run_csv(range(4))


@pytest.mark.parametrize("version", RELEASED_FORMATS)
def test_a_backup_of_each_format_is_restored_intact(version, new_settings, tmp_path):
    settings = new_settings()
    restore_backup(unpack_backup(version, tmp_path / "backup"), settings)
    with closing(Site(settings)) as site:
        assert_site_is_intact(site, version)


@pytest.mark.parametrize("version", RELEASED_FORMATS)
def test_a_database_of_each_format_is_served_intact(version, tmp_path):
    unpack_backup(version, tmp_path / "podium.sqlite3")
    with closing(Site(Settings.model_construct(home=tmp_path))) as site:
        assert_site_is_intact(site, version)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_task_directory_of_each_format_opens_intact(version):
    task = Task.open(directory := FORMATS_DIRECTORY / f"task-{version}")
    assert (task.info.labels, task.info.aliases, task.info.licence) == (
        ("HOF", "NOT"),
        {"OFF": "HOF"},
        "CC0 1.0",
    )
    assert [len(task.split(name).ids) for name in task.split_names] == [10, 10, 40]
    assert (task.labelled("test").labels, task.labelled("test").parts) == (GOLD, PARTS)
    assert score(directory, build_run_csv(range(4))).accuracy == 0.9
