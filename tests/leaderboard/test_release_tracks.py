"""Releases of a track: the ranked-run rule, skipped tasks, categories, and the teams' answers."""

import io
import re
import shlex
import subprocess
import zipfile
from statistics import fmean

import pytest
from click.testing import CliRunner

from leaderboard.models import QuestionKind, RankedRun
from leaderboard.policy.answering import save_answers
from leaderboard.questionnaires.service import QuestionSettings, add_question
from leaderboard.releases import service
from leaderboard.releases.static_site import export_static_site
from leaderboard.runs.service import exclude_run, set_run_chosen
from leaderboard.teams.service import update_team
from scorer.cli import main as scorer
from tests import requirements
from tests.leaderboard.closed_competition import RESULTS_URL
from tests.leaderboard.factories import DAY, HOUR
from tests.leaderboard.task_factories import build_track_zip, create_toy_track
from tests.leaderboard.test_release_task_types import new_settings, read_csv  # noqa: F401

TASKS_URL = f"{RESULTS_URL}/1/tasks"
HOSTILE_ANSWER = r"=1+1 \input{/etc/passwd} 100% <b>R&D</b> a@example.org"


class TrackContest:
    """The track has 40 items in each of its two tasks, and accuracy as the metric."""

    def __init__(self, site, clock, **phase_settings):
        self.site, self.clock, self.organizer = site, clock, site.create_competition(tasks=[])
        self.track = create_toy_track(names=("mar", "ron"), metric="accuracy")
        self.row = site.add_track(self.organizer, self.track, allows_skipping=True)
        self.phase = site.create_phase(self.organizer, max_runs=None, **phase_settings)
        self.teams, self.runs = {}, {}

    def submit(self, run_name, answers=None, **error_counts):
        """The first word of `run_name` is the team's name."""
        if (team := run_name.split()[0]) not in self.teams:
            self.teams[team] = self.site.create_team(self.organizer, team)
        member, wrong_indices = self.teams[team], {task: range(n) for task, n in error_counts.items()}
        self.clock.shift(HOUR)
        content = build_track_zip(self.track, wrong_indices)
        run = self.runs[run_name] = self.site.submit_run(member, self.phase, content, self.row, name=run_name)
        if answers:
            save_answers(self.site.db, member, member.team, answers, run)
        return run

    def publish(self, note=""):
        self.clock.shift(2 * DAY)
        service.publish_results(self.site.db, self.organizer, self.phase, note)

    def get_results(self, task="langs", query=""):
        return (
            self.site.open_browser().client.get(f"/api/v1/competitions/cup/tasks/{task}/results{query}").json
        )

    def get_ranking(self, task="langs", query=""):
        """Return each row's run and number of errors."""
        rows = self.get_results(task, query)["rows"]
        return [(row["run"], round(40 * (1 - row["score"]), 6)) for row in rows]


@pytest.mark.parametrize(
    ("rule", "expected_run", "method"),
    [
        (RankedRun.BEST, "Owls 2", "ranked by its best run"),
        (RankedRun.LAST, "Owls 3", "ranked by its last run"),
        (RankedRun.CHOSEN, "Owls 1", "that it selects"),
    ],
)
def test_one_upload_ranks_a_team_on_the_mean_and_in_each_task(site, clock, rule, expected_run, method):
    contest = TrackContest(site, clock, ranked_run=rule)
    error_counts = {"Owls 1": (1, 15), "Owls 2": (4, 6), "Owls 3": (12, 2)}
    for name, (mar, ron) in error_counts.items():
        contest.submit(name, mar=mar, ron=ron)
    if rule is RankedRun.CHOSEN:
        set_run_chosen(site.db, contest.teams["Owls"], contest.runs["Owls 1"], True)
    contest.submit("Wrens 1", mar=0)
    contest.submit("Larks 1", mar=20, ron=20)
    contest.publish()

    mar, ron = error_counts[expected_run]
    assert contest.get_ranking() == [(expected_run, fmean([mar, ron])), ("Larks 1", 20)]
    assert contest.get_ranking("mar") == [("Wrens 1", 0), (expected_run, mar), ("Larks 1", 20)]
    assert contest.get_ranking("ron") == [(expected_run, ron), ("Larks 1", 20)]
    assert contest.get_results()["teams_without_mean"] == [{"team": "Wrens", "task_scores": {"mar": 1.0}}]
    browser = site.open_browser()
    page = browser.get(f"{RESULTS_URL}?task=langs")
    assert (method in page.text, "1 team has no mean" in page.text) == (True, True)
    assert browser.get(f"{TASKS_URL}/langs/teams").rows[1:] == [
        ["2", "Larks", "0.5000", "0.5000 #3", "0.5000 #2"],
        ["–", "Wrens", "No mean", "1.0000 #1", "–"],
    ]
    assert ["mar", f"{1 - mar / 40:.4f}", "0.5000"] in [
        row[:3] for row in browser.get(f"{TASKS_URL}/langs/compare").rows
    ]
    assert browser.get(f"{TASKS_URL}/mar/teams").status == 404


@pytest.fixture
def contest(site, clock):
    """Owls is in both categories, Shy is anonymous, and Late has not answered."""
    contest = TrackContest(site, clock, ranked_run=RankedRun.LAST, requires_answers=True)
    category = {"kind": QuestionKind.CHOICE, "choices": ("Constrained", "Open & free"), "is_category": True}
    for settings in (
        QuestionSettings("setting", "Setting", is_required=True, **category),
        QuestionSettings("data", "Data & models?"),
        QuestionSettings("method", "Method"),
        QuestionSettings("secret", "Not for publication", is_public=False),
    ):
        add_question(site.db, contest.organizer, settings)
    owls_answers = {"data": HOSTILE_ANSWER, "method": "A long story. " * 20, "secret": "confidential"}
    contest.submit("Owls 1", {"setting": "Constrained"} | owls_answers, mar=5, ron=5)
    contest.submit("Owls 2", {"setting": "Open & free"}, mar=1, ron=1)
    contest.submit("Shy 1", {"setting": "Constrained", "data": "Shy's corpus"}, mar=18, ron=18)
    contest.submit("Wrens 1", {"setting": "Open & free"}, ron=0)
    contest.submit("Late 1", mar=0, ron=0)
    site.submit_baseline(contest.organizer, contest.phase, build_track_zip(contest.track), task=contest.row)
    update_team(site.db, contest.teams["Shy"], "Shy", "", "", anonymous=True)
    return contest


def test_categories_split_the_ranking_and_share_one_family_of_tests(site, clock, contest):
    clock.shift(2 * DAY)
    organizer, warning = site.open_browser(contest.organizer), "required questions were not answered: Late."
    assert warning in organizer.get("/c/cup/manage/results").text
    assert warning in organizer.post("/c/cup/manage/results/blind/preview").text
    contest.publish()

    assert contest.get_ranking() == [("bow-svm", 0), ("Owls 2", 1), ("run 1", 18)]
    assert contest.get_ranking(query="?category=Constrained") == [
        ("bow-svm", 0),
        ("Owls 1", 5),
        ("run 1", 18),
    ]
    assert contest.get_ranking("ron", "?category=Open+%26+free")[1:] == [("Wrens 1", 0), ("Owls 2", 1)]
    document = contest.get_results(query="?category=Constrained")
    assert (document["categories"], document["unanswered_teams"]) == (
        ["Constrained", "Open & free"],
        ["Late"],
    )
    assert [row["rank"] for row in document["rows"]] == [None, 1, 2]
    browser = site.open_browser()
    page = browser.get(f"{TASKS_URL}/langs?category=Constrained")
    assert warning in page.text
    assert "corrected by step-down max-T for all 6 pairs of the 4 runs" in page.text
    for link in page.html.select("td.wide a"):
        assert f"p-value: {link.text}, corrected for all 6 pairs" in browser.get(link["href"]).text
    assert browser.get(f"{TASKS_URL}/langs?category=Other").status == 404

    exclude_run(site.db, contest.organizer, contest.runs["Owls 1"], "Used external data")
    contest.publish("A run was excluded.")
    assert contest.get_ranking(query="?category=Constrained&release=1")[1] == ("Owls 1", 5)
    assert ["langs, Constrained", "Owls", "1", "–"] in [
        row[:4] for row in browser.get(f"{RESULTS_URL}/2/changes").rows
    ]


def test_the_archive_of_runs_rebuilds_each_ranking_of_a_track(site, contest, tmp_path, monkeypatch):
    contest.publish()
    browser = site.open_browser(contest.organizer)
    archive = browser.post("/c/cup/manage/results/blind/1/runs.zip").response.data
    zipfile.ZipFile(io.BytesIO(archive)).extractall(tmp_path)
    for task in ("langs", "ron"):
        monkeypatch.chdir(tmp_path / task)
        (tmp_path / "gold.zip").write_bytes(browser.get(f"{TASKS_URL}/{task}/gold.zip").response.data)
        command = re.search(r"^ +scorer (.*)", (tmp_path / task / "README.md").read_text(), re.MULTILINE)[1]
        for options, query in (([], ""), (["--category", "Constrained"], "?category=Constrained")):
            arguments = [*shlex.split(command.replace("TASK", "../gold.zip")), *options]
            official = browser.get(f"{TASKS_URL}/{task}/ranking.csv{query}").response.data
            assert CliRunner().invoke(scorer, arguments).stdout_bytes.decode() == official.decode("utf-8-sig")


def test_the_static_archive_has_a_kit_with_the_rule_and_the_publishable_answers(
    site, contest, tmp_path, monkeypatch
):
    monkeypatch.setattr("scorer.report.kit._MAX_DETAILED_TASKS", 1)
    contest.publish()
    with site.app.app_context():
        files = export_static_site(site.db, contest.organizer)
    pages = b"".join(content for name, content in files.items() if name.endswith(".html")).decode()
    assert set(re.findall(r'href="([^":]+)"', pages)) <= files.keys()
    assert "&lt;b&gt;R&amp;D" in pages

    with zipfile.ZipFile(io.BytesIO(files["kit.blind.1.zip"])) as archive:
        archive.extractall(tmp_path)
        kit = {name: archive.read(name) for name in archive.namelist()}
    assert not re.search(
        "Shy|confidential|a@example", pages + b"".join(kit.values()).decode(errors="replace")
    )
    (system,) = read_csv(kit["csv/langs-systems.csv"])
    assert (system["run"], system["category"]) == ("Owls 1", "Constrained")
    assert system["answer_Data & models?"] == "'" + HOSTILE_ANSWER.replace("a@example.org", "(email removed)")
    assert [row["team"] for row in read_csv(kit["csv/langs-category-2-team-scores.csv"])][1:] == [
        "Owls",
        "Wrens",
    ]
    assert b"Each team is ranked by its last run." in kit["latex/langs-task-ron-ranking.tex"]
    assert not re.search(rb"best runs?\b", kit["results.md"])
    command = [requirements.require_program("xelatex"), "-interaction=nonstopmode", "-no-pdf", "main.tex"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True)
    log = (tmp_path / "main.log").read_text(errors="replace")
    assert process.returncode == 0, log[-2000:]
    assert not re.findall(r"Missing character.*|Overfull.*", log)
