"""Four competitions in Chromium, each from an empty site to its paper kit, with real corpora and runs."""

import csv
import io
import re
import zipfile
from datetime import UTC, datetime, timedelta
from statistics import fmean

import openpyxl
import pytest

from leaderboard.core.settings import Settings
from scorer.tables import write_csv
from scorer.task import Track
from scorer.task.storage import zip_files
from tests.leaderboard.chromium import BrowserUser, launch_chromium
from tests.leaderboard.forked_server import ForkedServer


class Competition:
    """One competition on a new site. Every step uses the site's forms."""

    def __init__(self, browser, server):
        self.browser, self.url = browser, server.url
        self.organizer = BrowserUser(browser, server.url)
        self.users = [self.organizer]
        self.organizer.open_url(re.search(r"http\S+/invitation/\w+", server.output)[0])
        self.organizer.create_account("organizer")
        self.organizer.click("New competition")
        self.organizer.fill({"Title": "The shared task", "Short name": "cup"})
        self.organizer.click("Create")

    def make_task(self, fields):
        self.organizer.click("Make a task from labelled files")
        self.organizer.click_summary("Splits and ids")
        self.organizer.fill(fields)
        self.organizer.click("Make task", "Dashboard")

    def open_phase(self, fields):
        self.organizer.click("Dashboard", "Add a phase")
        self.organizer.fill({"Closes": f"{datetime.now(UTC) + timedelta(days=7):%Y-%m-%dT%H:%M}"} | fields)
        self.organizer.click("Save phase", "Save and open it", "Open to the public")

    def register_team(self, name, **profile):
        self.users.append(user := BrowserUser(self.browser, self.url, **profile))
        user.open_url("/c/cup/")
        user.click("Take part", "Create an account")
        user.create_account(name)
        user.click("Team")
        user.fill({"Team name": name})
        user.click("Create team")
        return user

    def release_results(self):
        self.organizer.click("Manage", "Close now", "Close the phase", "Publish", "Preview the results")
        self.organizer.click("Release these results", "Release")
        self.organizer.wait_for_text("Release 1 is public")


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def competition(browser, shared, tmp_path):
    with ForkedServer(Settings.model_construct(home=tmp_path / "home"), workers=1) as server:
        yield (competition := Competition(browser, server))
        assert "Traceback" not in server.output, server.output
    for user in competition.users:
        assert user.script_errors == []
        user.page.context.close()


def read_expected_score(shared, run, metric, option=""):
    rows = [
        row
        for name in ("task-types", "cases")
        for row in read_rows((shared / f"runs/{name}.csv").read_bytes())
    ]
    (row,) = (
        row
        for row in rows
        if (row["run"], row["metric"]) == (f"runs/{run}", metric) and option in row["options"]
    )
    return float(row["expected"])


def read_rows(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def build_file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def submit_run(user, file, fields=None):
    user.click("Submit")
    user.fill({"RUN file": file} | (fields or {}))
    user.click("Submit run")
    user.wait_for_text("Receipt")


def read_table(user, table="table.board"):
    """Return each row's rank, name and official score."""
    cells = (f"{table} tbody .rank", f"{table} tbody th > bdi", f"{table} tbody .official")
    columns = ([text.split("\n")[0] for text in user.page.locator(cell).all_inner_texts()] for cell in cells)
    return list(zip(*columns, strict=True))


def format_ranking(scores):
    return [(str(rank), team, f"{score:.4f}") for rank, (team, score) in enumerate(scores.items(), start=1)]


def download_kit(user):
    archive = zipfile.ZipFile(io.BytesIO(user.download("Paper kit")))
    return {name: archive.read(name) for name in archive.namelist()}


def read_scores(content, column):
    return {
        row["team"]: pytest.approx(float(row[column]), abs=1e-6) for row in read_rows(content) if row[column]
    }


def test_brighter_is_a_track_in_one_zip_and_the_last_run_counts(competition, shared):
    corpus = {path.name: path.read_bytes() for path in (shared / "data/brighter").glob("*.csv")}
    runs = {
        f"pred_{name}.csv": (shared / f"runs/brighter/pred_{name}.csv").read_bytes()
        for name in ("mar", "ron")
    }
    marathi, romanian = (read_expected_score(shared, f"brighter/{name}", "macro_f1") for name in runs)
    perfect = build_file(
        "perfect.zip", zip_files({f"{name}.csv": corpus[f"{name}_dev.csv"] for name in ("mar", "ron")})
    )
    organizer = competition.organizer
    competition.make_task(
        {
            "Title": "BRIGHTER",
            "Short name": "brighter",
            "Task type": "Multi-label",
            "Labelled file": build_file("track_a.zip", zip_files(corpus)),
            "Several tasks become": "One track, and teams may skip tasks",
            "Id column": "id",
            "Hide the dev labels": True,
        }
    )
    organizer.click("Questions", "Add the standard questions")
    competition.open_phase({"Split to score": "dev", "The run that ranks a team": "last"})

    def build_answers(setting):
        return {"Setting": setting, "External data": "R&D_100% #1", "Pretrained models": "XLM-R"}

    first, second = competition.register_team("Owls"), competition.register_team("Larks")
    first.click("Data")
    track = Track.from_zip(first.download("Download brighter.zip"))
    assert {name: task.split_names for name, task in track.tasks.items()} == {
        key: ["train", "dev"] for key in ("mar", "ron")
    }
    assert not any(task.has_gold("dev") for task in track.tasks.values())
    submit_run(first, perfect, build_answers("Constrained"))
    submit_run(first, build_file("submission.zip", zip_files(runs)), build_answers("Constrained"))
    assert all(text in first.text for text in ("Run 2 counts", *runs))
    assert not re.search(r"0\.\d{4}", first.text)
    submit_run(second, perfect, build_answers("Unconstrained"))
    partial = competition.register_team("Wrens", java_script_enabled=False)
    submit_run(partial, shared / "runs/brighter/pred_mar.csv", build_answers("Constrained"))
    assert "no mean" in partial.text

    means = {"Larks": 1, "Owls": fmean([marathi, romanian])}
    organizer.click("Leaderboard")
    assert read_table(organizer) == [*format_ranking(means), ("–", "Wrens", "–")]
    competition.release_results()
    partial.click("Overview", "Results")
    assert read_table(partial, ".ranking") == format_ranking(means)
    kit = download_kit(partial)
    partial.click("Constrained")
    assert read_table(partial, ".ranking") == format_ranking({"Owls": means["Owls"]})
    partial.click("mar")
    assert {row[::2] for row in read_table(partial, ".ranking")} == {("1", f"{marathi:.4f}")}
    partial.click("Mean", "All teams", "Teams by task")
    assert read_scores(kit["csv/brighter-ranking.csv"], "macro_f1") == means
    assert read_scores(kit["csv/brighter-task-mar-ranking.csv"], "macro_f1") == {
        "Larks": 1,
        "Owls": marathi,
        "Wrens": marathi,
    }
    assert read_scores(kit["csv/brighter-task-ron-ranking.csv"], "macro_f1") == {"Larks": 1, "Owls": romanian}
    assert all(
        text in kit["csv/brighter-systems.csv"].decode() for text in ("Unconstrained", "R&D_100% #1", "XLM-R")
    )


def test_germeval_2021_is_a_track_from_one_file_with_three_columns(competition, shared):
    columns = ["Sub1_Toxic", "Sub2_Engaging", "Sub3_FactClaiming"]
    competition.make_task(
        {
            "Title": "GermEval 2021",
            "Short name": "germeval",
            "Labelled file": shared / "data/germeval2021/GermEval21_TrainData.csv",
            "Test file": shared / "data/germeval2021/GermEval21_TestData.csv",
            "Label columns": "\n".join(columns),
            "Official metric": "harmonic_macro_f1",
            "Id column": "comment_id",
        }
    )
    competition.open_phase({})
    user = competition.register_team("FHAC")
    user.click("Data")
    submit_run(user, build_file("sample.csv", user.download("Sample RUN file for test")))
    submit_run(user, shared / "runs/germeval2021/answer.csv")
    assert all(column in user.text for column in columns)
    competition.release_results()
    user.click("Overview", "Results")
    kit = download_kit(user)
    paths = sorted(name for name in kit if re.fullmatch(r"csv/germeval-task-.*-ranking\.csv", name))
    scores = [float(read_rows(kit[path])[0]["harmonic_macro_f1"]) for path in paths]
    expected = [
        read_expected_score(shared, "germeval2021/answer.csv", "harmonic_macro_f1", column)
        for column in columns[::2]
    ]
    assert (len(scores), scores[::2]) == (3, pytest.approx(expected, abs=1e-6))
    assert read_table(user, ".ranking") == format_ranking({"FHAC": fmean(scores)})


def test_toxic_spans_takes_the_official_run_files(competition, shared):
    runs = {
        "RoBERTa": "toxic-spans/roberta_token_spans-pred.txt",
        "SpanBERT": "toxic-spans/spanbert_spans_spans-pred.txt",
    }
    expected = {team: read_expected_score(shared, run, "span_f1") for team, run in runs.items()}
    competition.make_task(
        {
            "Title": "Toxic spans",
            "Short name": "spans",
            "Task type": "Spans",
            "Labelled file": shared / "data/toxic-spans/tsd_trial.csv",
            "Test file": shared / "data/toxic-spans/tsd_test.csv",
            "Keep the row order": True,
        }
    )
    competition.open_phase({})
    for team, run in runs.items():
        user = competition.register_team(team)
        submit_run(user, shared / "runs" / run)
    competition.release_results()
    user.click("Data", "Leaderboard")
    assert read_table(user) == format_ranking(expected)
    user.click("Results")
    assert read_table(user, ".ranking") == format_ranking(expected)
    assert read_scores(download_kit(user)["csv/spans-ranking.csv"], "span_f1") == expected
    competition.organizer.click("Release the gold", "Release the gold")
    user.click("Our runs", "1. spanbert_spans_spans-pred", "See its errors", "Show the texts")
    assert user.page.locator("mark").count() > 0


def test_a_lower_is_better_metric_ranks_in_order_on_every_page_and_download(competition, shared):
    gold = shared / "data/semrel/mar_test_with_labels.csv"

    def build_shifted_run(error):
        """Its RMSE is `error`, on any part."""
        rows = [(row["PairID"], str(float(row["Score"]) + error)) for row in read_rows(gold.read_bytes())]
        return build_file(f"shifted-{error}.csv", write_csv(("id", "score"), rows))

    def find_order(text):
        return sorted(expected, key=text.index)

    # Neither the names nor the arrival times are in the order of the scores.
    expected = {
        "Wrens": 0.125,
        "Larks": read_expected_score(shared, "semrel/word_overlap.csv", "rmse"),
        "Owls": 12.5,
    }
    organizer = competition.organizer
    competition.make_task(
        {
            "Title": "Relatedness",
            "Short name": "semrel",
            "Task type": "Regression",
            "Labelled file": shared / "data/semrel/mar_dev_with_labels.csv",
            "Test file": gold,
            "Official metric": "rmse",
            "Id column": "PairID",
        }
    )
    competition.open_phase({})
    submit_run(competition.register_team("Owls"), build_shifted_run(12.5))
    user = competition.register_team("Wrens")
    for error in (0.125, 20):
        submit_run(user, build_shifted_run(error))
    submit_run(competition.register_team("Larks"), shared / "runs/semrel/word_overlap.csv")
    competition.release_results()
    ranking, all_runs = format_ranking(expected), [*format_ranking(expected), ("4", "Wrens", "20.0000")]

    user.click("Data")
    assert "lower is better" in user.text
    user.click("Leaderboard")
    assert read_table(user) == ranking
    assert list(read_scores(user.download("Download as CSV"), "rmse").items()) == list(expected.items())
    user.click("All runs")
    assert read_table(user) == all_runs
    user.click("Progress")
    assert find_order(user.page.inner_text(".legend")) == list(expected)
    user.click("Our runs", "1. shifted-0.125")
    assert "Run 1 counts" in user.text

    user.click("Results")
    assert read_table(user, ".ranking") == ranking
    assert "Wrens ranks first" in user.text
    assert list(read_scores(user.download("Ranking of teams"), "rmse").items()) == list(expected.items())
    assert [row["team"] for row in read_rows(user.download("Ranking of all runs"))] == [*expected, "Wrens"]
    kit = download_kit(user)
    tables = [name for name in kit if re.search(r"semrel-ranking\.(csv|md|tex)$", name)]
    assert len(tables) >= 2
    assert {name: find_order(kit[name].decode()) for name in tables} == {
        key: list(expected) for key in tables
    }
    (workbook,) = (openpyxl.load_workbook(io.BytesIO(kit[name])) for name in kit if name.endswith(".xlsx"))
    assert find_order(str(list(workbook["semrel-ranking"].values))) == list(expected)
    user.click("All runs")
    assert read_table(user, ".ranking") == all_runs
    user.click("Compare two runs")
    assert find_order(user.page.inner_text("select"))[0] == "Wrens"
    user.wait_for_text("Run A is ahead")
    for route in ("board", "results"):
        rows = user.page.request.get(f"/api/v1/competitions/cup/tasks/semrel/{route}").json()["rows"]
        assert [row["team"] for row in rows] == list(expected)

    archive = zipfile.ZipFile(io.BytesIO(organizer.download("Download the static archive")))
    pages = [
        text
        for name in archive.namelist()
        if name.endswith(".html") and "Larks" in (text := archive.read(name).decode())
    ]
    assert pages
    assert all(find_order(page[page.index("<table") :]) == list(expected) for page in pages)
    organizer.click("Errors in Relatedness")
    assert "Best run 0.1250" in organizer.text
