"""An upload to a track is stored for all its tasks or none, and is one run to its team."""

import csv
import io

import pytest
from click.testing import CliRunner
from sqlalchemy import select, text

import scorer
from leaderboard.cli import main as leaderboard
from leaderboard.core.errors import Conflict
from leaderboard.database.transactions import write_transaction
from leaderboard.models import RankedRun, Run, RunContent, Score
from leaderboard.models.runs import RunPredictions
from leaderboard.operations.verification import verify_site
from leaderboard.runs import service, uploads
from leaderboard.storage import run_insertion
from leaderboard.storage.run_predictions import load_predictions
from leaderboard.storage.task_versions import load_split_scorer
from scorer.errors import InputError
from scorer.task.storage import zip_files
from tests.leaderboard.servers import build_environment
from tests.leaderboard.task_factories import (
    build_track_csv,
    build_track_zip,
    build_typed_run,
    create_toy_track,
)

TRACK = create_toy_track("multi-label")
WRONG = {"mar": [1], "ron": [2, 3, 20], "deu": [30, 31]}
API = "/api/v1/competitions/cup"
only_sqlite = pytest.mark.parametrize("new_settings", ["sqlite"], indirect=True)


class TrackSite:
    def __init__(self, site, track=TRACK, feedback="open", allows_skipping=False, **phase_settings):
        self.site, self.db = site, site.db
        self.organizer = site.create_competition(tasks=[])
        self.track = site.add_track(self.organizer, track, allows_skipping=allows_skipping)
        self.phase = site.create_phase(self.organizer, feedback, **phase_settings)
        self.member = site.create_team(self.organizer, "Owls")

    def submit(self, content, **options):
        upload = uploads.Upload(content, "run.zip", **options)
        return uploads.submit_run(self.db, self.member, self.track, self.phase, upload)

    def call_api(self, method, path, content=None, viewer=None):
        headers = {"Authorization": f"Bearer {self.site.create_api_token(viewer or self.member)}"}
        data = content and {"file": (io.BytesIO(content), "run.zip")}
        return self.site.app.test_client().open(f"{API}/{path}", method=method, headers=headers, data=data)

    def count_rows(self):
        return [self.site.count_rows(model) for model in (Run, RunContent, RunPredictions, Score)]

    def list_values(self, column):
        return self.db.scalars(select(column).order_by(Run.id)).all()


def test_one_upload_gets_the_scores_of_the_scorer_and_uses_one_run(site):
    contest, content = TrackSite(site, max_runs=2), build_track_zip(TRACK, WRONG)
    response, expected = contest.call_api("POST", "tasks/langs/runs", content), scorer.score(TRACK, content)
    run = response.json["run"]
    assert (response.status_code, run["task"], run["counts"], run["read"]) == (201, "langs", "counts", None)
    assert run["score"] == expected.macro_f1
    assert {task["task"]: (task["read"]["table"], task["scores"]["all"]) for task in run["tasks"]} == {
        name: (f"{name}.csv", scores.values) for name, scores in expected.tasks.items()
    }
    assert response.json["notices"] == ["Run 1 counts."]
    repeated = contest.call_api("POST", "tasks/langs/runs", content)
    assert (repeated.status_code, repeated.json["run"], contest.count_rows()) == (200, run, [3, 1, 3, 9])

    assert contest.submit(build_track_zip(TRACK)).run.number == 2
    with pytest.raises(Conflict, match="no runs left: it has used 2"):
        contest.submit(build_track_zip(TRACK, WRONG | {"mar": []}))
    listed = contest.call_api("GET", "runs?task=ron").json
    assert [(each["number"], each["counts"]) for each in listed["runs"]] == [(2, "counts"), (1, "no")]
    details = contest.call_api("GET", f"runs/{run['id'] + 1}").json
    assert details["tasks"][1]["details"]["all"]["per_class"] == expected.tasks["ron"].as_dict()["per_class"]
    assert contest.call_api("GET", f"runs/{run['id'] + 2}/file").data == content
    assert verify_site(site.db).errors == []


@pytest.mark.parametrize("allows_skipping", [False, True])
@only_sqlite
def test_an_upload_with_one_bad_task_stores_nothing(site, allows_skipping):
    contest = TrackSite(site, allows_skipping=allows_skipping)
    files = {f"{name}.csv": build_typed_run(task) for name, task in TRACK.tasks.items()}
    invalid = files | {"deu.csv": files["deu.csv"].replace(b"anger", b"rage")}
    misspelt = {name.replace("deu", "due"): content for name, content in files.items()}
    for members, cause in ((invalid, "deu: .*'rage'"), (misspelt, "'due.csv'")):
        with pytest.raises(InputError, match=f"(?s){cause}"):
            contest.submit(zip_files(members))
    assert contest.count_rows() == [0, 0, 0, 0]


def test_a_failure_at_the_last_statement_stores_nothing(site, monkeypatch):
    contest = TrackSite(site)
    monkeypatch.setattr(run_insertion, "_INSERT_SCORES", text("INSERT INTO absent VALUES (:run_id)"))
    with pytest.raises(Exception, match="absent"):
        contest.submit(build_track_zip(TRACK))
    assert contest.count_rows() == [0, 0, 0, 0]


@only_sqlite
def test_a_task_of_a_track_accepts_no_upload_of_its_own(site):
    contest, content = TrackSite(site), build_typed_run(TRACK.tasks["mar"])
    browser = site.open_browser(contest.member)
    assert browser.get("/c/cup/submit/mar").path == "/c/cup/submit/langs"
    assert browser.post("/c/cup/submit/mar", file=content).status == 409
    for path, viewer in (("runs", None), ("checks", None), ("baselines", contest.organizer)):
        response = contest.call_api("POST", f"tasks/mar/{path}", content, viewer)
        assert (response.status_code, "'langs'" in response.text) == (409, True)
    with pytest.raises(InputError, match="2 of the track's 3"):
        contest.submit(build_track_zip(TRACK, {"mar": []}))
    assert contest.count_rows() == [0, 0, 0, 0]


@only_sqlite
def test_the_receipt_lists_matched_and_skipped_tasks_and_a_lost_mean(site):
    contest = TrackSite(site, feedback="blind", allows_skipping=True, ranked_run=RankedRun.LAST)
    contest.submit(build_track_zip(TRACK))
    content = build_track_zip(TRACK, {"ron": [1], "deu": []})
    checked = contest.call_api("POST", "tasks/langs/checks", content).json
    assert ([task["task"] for task in checked["tasks"]], checked["skipped_tasks"]) == (
        ["ron", "deu"],
        ["mar"],
    )
    browser = site.open_browser(contest.member)
    page = browser.post("/c/cup/submit/langs", file=content, action="check")
    assert "80 items of 2 of the 3 tasks" in page.text
    assert "would leave your team unranked on the mean" in page.text
    assert site.count_rows(Run) == 3

    page = browser.post("/c/cup/submit/langs", file=content)
    assert page.rows == [
        ["ron", "ron.csv , column 2 ('label')"],
        ["deu", "deu.csv , column 2 ('label')"],
    ]
    assert "has no mean, because it skips 1 task: mar" in page.text
    assert "not ranked on the mean" in page.text
    runs = contest.call_api("GET", "runs").json["runs"]
    assert [(run["counts"], run["score"]) for run in runs] == [("counts", None), ("partly", None)]
    assert verify_site(site.db).errors == []


def test_replacing_choosing_describing_and_excluding_apply_to_every_task(site):
    contest = TrackSite(site, feedback="blind", max_runs=2, ranked_run=RankedRun.CHOSEN, chosen_runs=1)
    first, second = (contest.submit(build_track_zip(TRACK, WRONG | {"mar": [n]})) for n in (1, 2))
    service.set_run_chosen(site.db, contest.member, first.runs[1], True)
    with pytest.raises(Conflict, match="At most 1"):
        service.set_run_chosen(site.db, contest.member, second.runs[2], True)
    third = contest.submit(build_track_zip(TRACK), replaces=1)
    assert contest.list_values(Run.replaced_by) == [3] * 3 + [None] * 6
    assert contest.list_values(Run.chosen) == [False] * 6 + [True] * 3

    service.update_run_description(site.db, contest.member, third.runs[2], "Final", "")
    service.exclude_run(site.db, contest.organizer, third.runs[1], "By hand")
    assert contest.list_values(Run.name)[6:] == ["Final"] * 3
    assert [run["counts"] for run in contest.call_api("GET", "runs").json["runs"]] == ["no", "counts", "no"]
    service.reinstate_run(site.db, contest.organizer, third.runs[2])
    assert contest.list_values(Run.excluded_reason) == [None] * 9
    assert verify_site(site.db).errors == []


@only_sqlite
def test_where_the_last_run_counts_an_older_file_can_become_the_last_again(site, clock):
    contest = TrackSite(site, feedback="blind", ranked_run=RankedRun.LAST, max_runs=5)
    first, second = build_track_zip(TRACK), build_track_zip(TRACK, WRONG)
    receipts = [contest.submit(content) for content in (first, first, second, first, first)]
    assert [(each.run.number, each.is_new) for each in receipts] == [
        (1, True),
        (1, False),
        (2, True),
        (3, True),
        (3, False),
    ]
    clock.shift(2 * 86_400)
    late = contest.call_api("POST", "tasks/langs/runs", second).json
    assert (late["is_new"], late["run"]["counts"], late["notices"]) == (False, "no", ["Run 3 counts."])


def test_an_organizer_enters_exports_and_deletes_a_baseline_with_a_column_for_each_task(site, tmp_path):
    track = create_toy_track("regression", ("valence", "arousal"), shares_items=True, metric="rmse")
    contest = TrackSite(site, track, feedback="blind")
    (path := tmp_path / "mean.csv").write_bytes(build_track_csv(track, {"arousal": [1], "valence": [2, 3]}))
    expected, environment = scorer.score(track, path), build_environment(site.settings)

    def run_command(*arguments):
        return (
            CliRunner().invoke(leaderboard, ["manage", "runs", *map(str, arguments)], env=environment).output
        )

    output = run_command("baseline", "cup", path, "--task", "langs")
    assert f"rmse {expected.rmse:.4f} on the whole split" in output
    assert "valence: Read ids from column 1 ('id') and predictions from column 3 ('valence')" in output
    assert contest.call_api("POST", "tasks/langs/baselines", path.read_bytes()).status_code == 403
    assert run_command("list", "cup").count("Baseline") == 1
    run_command("scores", "cup", "--out", tmp_path / "runs.csv")
    rows = csv.DictReader((tmp_path / "runs.csv").read_text("utf-8-sig").splitlines())
    assert {row["task"]: (float(row["all_rmse"]), float(row["all_track_mean"])) for row in rows} == {
        name: (scores.rmse, expected.rmse) for name, scores in expected.tasks.items()
    }
    page = site.open_browser(contest.organizer).get("/c/cup/runs/1?task=arousal")
    assert f"Mean RMSE on the whole split {expected.rmse:.4f} lower is better" in page.text
    assert f"MAE {expected.tasks['arousal'].mae:.4f} lower is better" in page.text
    assert "deleted" in run_command("delete", "cup", 2, "--yes")
    assert contest.count_rows() == [0, 0, 0, 0]


def test_a_task_is_read_again_from_the_upload_if_its_predictions_are_not_stored(site):
    contest = TrackSite(site)
    run = contest.submit(content := build_track_zip(TRACK, WRONG)).runs[1]
    with write_transaction(site.db):
        site.db.execute(text("DELETE FROM run_predictions"))
    split_scorer = load_split_scorer(site.db, run.task.sha256, "test")
    ((_, targets),) = load_predictions(site.db, [run.id], split_scorer)
    expected = scorer.runs.read_track_run(content, TRACK.items("test"))["ron"].targets
    assert (targets.tolist(), site.count_rows(RunPredictions)) == (expected.tolist(), 1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["UPDATE runs SET chosen = true WHERE id = 2"], "differs from the other runs of its upload"),
        (["DELETE FROM scores WHERE run_id = 3", "DELETE FROM runs WHERE id = 3"], "lost its run for deu"),
    ],
)
@only_sqlite
def test_verify_reports_a_partly_stored_upload(site, changes, message):
    TrackSite(site).submit(build_track_zip(TRACK))
    with write_transaction(site.db):
        for change in changes:
            site.db.execute(text(change))
    (error,) = verify_site(site.db).errors
    assert message in error
