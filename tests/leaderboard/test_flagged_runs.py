"""Runs that Podium 0.1.0 accepted keep their scores, although the reader now rejects their files."""

import csv
import gzip
import hashlib
import io
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner
from sqlalchemy import select

from leaderboard.cli import main as leaderboard
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Run, Score, User
from leaderboard.operations import transfer
from leaderboard.operations.verification import verify_site
from leaderboard.policy.viewer import load_viewer
from leaderboard.releases import service
from leaderboard.storage import task_versions
from leaderboard.tasks import versions
from scorer.cli import main as scorer
from scorer.tables import write_csv
from scorer.task import Task
from tests.leaderboard.closed_competition import RESULTS_URL, correct_gold, format_macro_f1
from tests.leaderboard.factories import GOLD, IDS, TOY_OVERRIDE, Site, create_toy_task, flip_labels
from tests.leaderboard.servers import build_environment

BACKUP = Path(__file__).parent / "formats/misread-runs-0001.gz"
FLAGGED = ["Column", "Member", "Encoding", "Unscored"]
ACCURACIES = {"Clean": 38, "Column": 37, "Member": 30, "Second": 32, "Encoding": 39}  # items out of 40


@pytest.fixture
def old_site(new_settings, clock, tmp_path):
    settings = new_settings()
    (tmp_path / "backup").write_bytes(gzip.decompress(BACKUP.read_bytes()))
    transfer.restore_backup(tmp_path / "backup", settings)
    site = Site(settings)
    site.organizer = load_viewer(
        site.db, "cup", site.db.scalars(select(User).filter_by(name="cup-organizer")).one()
    )
    yield site
    site.close()


def get_run(site, name):
    return site.db.scalars(select(Run).filter_by(name=name)).one()


def count_correct_items(site):
    query = select(Run.name, Score.values).join(Run.scores).where(Score.part == "all")
    return {name: round(values["accuracy"] * len(IDS)) for name, values in site.db.execute(query)}


def apply_version(site, organizer, slug, version):
    task = organizer.get_task(slug)
    staged = versions.stage_version(site.db, organizer, task, version, "New")
    versions.apply_staged_version(site.db, organizer, task, staged.sha256, override=TOY_OVERRIDE)


def get_ranking(site, number, query=""):
    url = f"/api/v1/competitions/cup/tasks/toy/results?release={number}{query}"
    return site.open_browser().client.get(url).json


def publish_correction(site):
    service.publish_results(site.db, site.organizer, site.organizer.get_phase("blind"), "A correction.")


def overwrite_file(site, name, content):
    run = get_run(site, name)
    with write_transaction(site.db):
        run.file.content, run.size, run.sha256 = content, len(content), hashlib.sha256(content).hexdigest()


def test_the_organizer_gets_the_list_and_no_score_changes(old_site):
    report = verify_site(old_site.db)
    assert (report.errors, len(report.notices)) == ([], len(FLAGGED))
    browser = old_site.open_browser(old_site.organizer)
    assert "4 stored runs would now be rejected" in browser.get("/c/cup/manage/runs").text
    page = browser.get("/c/cup/manage/flagged-runs")
    assert [card.select("bdi")[1].text for card in page.html.select("article")] == FLAGGED[::-1]
    assert "predictions from column 2 ('label') of 'sample.csv'" in page.text
    assert count_correct_items(old_site) == ACCURACIES
    assert verify_site(old_site.db) == report

    arguments = ["manage", "runs", "list", "cup", "--flagged"]
    output = CliRunner().invoke(leaderboard, arguments, env=build_environment(old_site.settings)).output
    assert (output.count("keeps its score"), "Second" in output) == (len(FLAGGED), False)


def test_a_gold_correction_rescores_the_predictions_that_were_accepted(old_site, new_settings, tmp_path):
    first_release = get_ranking(old_site, 1, "&runs=all")["rows"]
    correct_gold(old_site, old_site.organizer, {"t04": "HOF"})
    expected = ACCURACIES | {"Clean": 37, "Column": 38, "Member": 31, "Second": 33}
    assert count_correct_items(old_site) == expected
    publish_correction(old_site)
    assert [row["team"] for row in get_ranking(old_site, 2)["rows"]] == ["Column", "Clean", "Member"]
    assert get_ranking(old_site, 1, "&runs=all")["rows"] == first_release

    transfer.create_backup(old_site.settings, tmp_path / "second-backup")
    transfer.restore_backup(tmp_path / "second-backup", settings := new_settings())
    restored = Site(settings)
    report = verify_site(restored.db)
    assert (report.errors, len(report.notices), count_correct_items(restored)) == ([], len(FLAGGED), expected)
    restored.close()


def test_an_old_release_still_gives_comparisons_errors_and_an_archive(old_site, tmp_path, monkeypatch):
    column, member = get_run(old_site, "Column"), get_run(old_site, "Member")
    assert (
        "Uncorrected p-value"
        in old_site.open_browser().get(f"{RESULTS_URL}/1/tasks/toy/compare?a={column.id}").text
    )
    browser = old_site.open_browser(old_site.organizer)
    errors = browser.get(f"/c/cup/manage/errors/blind/toy?run={column.id}").html.select("[name=item]")
    assert sorted(field["value"] for field in errors) == ["t01", "t04", "t20"]
    assert browser.get(f"/c/cup/runs/{member.id}/file").response.data.startswith(b"PK")

    archive = browser.post("/c/cup/manage/results/blind/1/runs.zip").response.data
    zipfile.ZipFile(io.BytesIO(archive)).extractall(tmp_path)
    (tmp_path / "gold.zip").write_bytes(browser.get(f"{RESULTS_URL}/1/tasks/toy/gold.zip").response.data)
    monkeypatch.chdir(tmp_path / "toy")
    arguments = ["compare", "../gold.zip", "--teams", "runs.csv", "--by-team", "--format", "csv"]
    assert CliRunner().invoke(scorer, arguments).stdout_bytes == Path("ranking.csv").read_bytes()


def test_a_run_without_a_score_gets_one_when_the_gold_arrives(old_site):
    apply_version(old_site, old_site.organizer, "unlabelled", create_toy_task("unlabelled"))
    assert count_correct_items(old_site)["Unscored"] == 37


@pytest.mark.parametrize("name", ["Clean", "Member", "Second"])
def test_a_run_that_cannot_be_recovered_keeps_its_score_and_its_rank(old_site, name):
    overwrite_file(old_site, name, b"%PDF- a format that no reader has")
    correct_gold(old_site, old_site.organizer, {"t39": "NOT"})
    assert count_correct_items(old_site) == {
        each: count - (each not in (name, "Encoding")) for each, count in ACCURACIES.items()
    }
    publish_correction(old_site)
    for query, names in (
        ("", ["Clean", "Column", "Member"]),
        ("&runs=all", ["Clean", "Column", "Second", "Member"]),
    ):
        response = get_ranking(old_site, 2, query)
        assert [(row["rank"], row["run"]) for row in response["rows"]] == list(enumerate(names, 1))
        assert "keeps its stored score" in response["notices"][0]
    (row,) = (row for row in response["rows"] if row["run"] == name)
    assert f"{row['score']:.4f}" == format_macro_f1(
        {"Clean": [1, 2], "Member": range(10), "Second": range(8)}[name]
    )
    assert row["p_value_vs_best"] == (None if name == "Second" else 1)

    browser, run = old_site.open_browser(old_site.organizer), get_run(old_site, name)
    assert "cannot be recovered" in browser.get(f"/c/cup/runs/{run.id}").text
    assert "Uncorrected" not in browser.get(f"{RESULTS_URL}/2/tasks/toy/compare?a={run.id}").text
    assert browser.get("/c/cup/manage/errors/blind/toy").status == 200
    assert browser.get(f"/c/cup/manage/errors/blind/toy?run={run.id}").status == 409
    archive = zipfile.ZipFile(
        io.BytesIO(browser.post("/c/cup/manage/results/blind/2/runs.zip").response.data)
    )
    assert len(list(csv.DictReader(io.TextIOWrapper(archive.open("toy/runs.csv"))))) == 4
    assert verify_site(old_site.db).errors == []


def test_verify_still_finds_an_old_score_that_no_column_of_its_file_gives(old_site):
    with write_transaction(old_site.db):
        old_site.db.get(Score, (get_run(old_site, "Clean").id, "all")).confusion = [[14, 0], [0, 26]]
    assert verify_site(old_site.db).errors == ["Run 1 in cup/toy has a score that its file does not give."]


def test_a_run_is_flagged_when_a_new_version_gives_its_column_to_another_subtask(site, organizer, member):
    content = write_csv(["id", "Sub2"], zip(IDS, flip_labels(GOLD, [3]), strict=True))
    site.submit_run(member, site.create_phase(organizer), content, name="Sibling")
    current = task_versions.load_task(site.db, organizer.get_task("toy").sha256)
    info = replace(current.info, label_column="Sub1", sibling_columns=("Sub2",))
    splits = {name: current.labelled(name) for name in current.split_names}
    apply_version(site, organizer, "toy", Task.build(info, splits))
    assert count_correct_items(site) == {"Sibling": 39}
    assert "Sibling" in site.open_browser(organizer).get("/c/cup/manage/flagged-runs").text
    assert verify_site(site.db).errors == []
