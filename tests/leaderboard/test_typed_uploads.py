"""Uploads of every task type get the scorer's scores, on the run page and in the API."""

import argparse
import csv
import io
import math
from dataclasses import replace
from itertools import count

import pytest
from click.testing import CliRunner
from sqlalchemy import text

import scorer
from leaderboard.cli import main as leaderboard
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Run
from leaderboard.operations.verification import verify_site
from leaderboard.storage import run_scores, task_versions
from leaderboard.storage.split_scorer import SplitScorer
from leaderboard.tasks import preview, versions
from leaderboard.tracks.service import NewTrack, add_track
from scorer.runs import read_predictions, write_run
from scorer.task import Split, Task, TaskInfo, Track
from scorer.task.gold import TrackGold
from scorer.task.gold_loading import load_gold_or_track
from tests.leaderboard.factories import IDS, PARTS, TOY_OVERRIDE, generate_posts
from tests.leaderboard.servers import build_environment
from tests.leaderboard.task_factories import TASK_TYPES, build_typed_run, create_typed_task
from tests.leaderboard.test_flagged_runs import apply_version

pytestmark = pytest.mark.parametrize("new_settings", ["sqlite"], indirect=True)


def open_competition(site, tasks, feedback="open", **phase_settings):
    organizer = site.create_competition(tasks=tasks)
    return (
        organizer,
        site.create_phase(organizer, feedback, **phase_settings),
        site.create_team(organizer, "Owls"),
    )


def call_api(site, member, path, content=None):
    data = content and {"file": (io.BytesIO(content), "run.csv")}
    return site.app.test_client().open(
        f"/api/v1/competitions/{member.competition.slug}/{path}",
        method="POST" if content else "GET",
        headers={"Authorization": f"Bearer {site.create_api_token(member)}"},
        data=data,
    )


def test_each_type_gets_the_scores_classes_and_slices_of_the_scorer(site):
    tasks = [create_typed_task(task_type, task_type, has_columns=True) for task_type in TASK_TYPES]
    _, _, member = open_competition(site, tasks)
    browser = site.open_browser(member)
    for task in tasks:
        name, content = task.info.name, build_typed_run(task, [1, 2, 17, 30])
        expected, metric = scorer.score(task, content), task.info.get_metric()
        page = browser.post(f"/c/cup/submit/{name}", file=content)
        note = "" if metric.higher_is_better else " lower is better"
        assert f"{metric.title} {expected.values[metric.name]:.4f}{note}" in page.text
        assert ("By class" in page.text, "By slice" in page.text) == (bool(expected.per_class), True)

        run = call_api(site, member, page.path.removeprefix("/c/cup/")).json
        assert (run["scores"]["all"], run["higher_is_better"]) == (expected.values, metric.higher_is_better)
        details, expected_details = run["details"]["all"], expected.as_dict()
        assert details["per_class"] == expected_details.get("per_class", {})
        assert details["confusion"] == expected_details.get("confusion", [])
        assert details["slices"] == {
            key: {"items": scores.item_count, "scores": scores.values}
            for key, scores in expected.slices.items()
        }
    assert verify_site(site.db).errors == []


def test_a_batch_of_runs_with_200_classes_gets_exactly_the_scores_of_each_alone(site):
    labels, ids = [f"class{index}" for index in range(200)], list(map(str, range(1000, 1600)))
    split = Split(ids, generate_posts(600, "classes"), labels * 3)
    task = Task.build(TaskInfo("toy", tuple(labels)), {"test": split})
    split_scorer = SplitScorer.from_task(task, "test")
    gold = split_scorer.gold.targets
    runs = [gold * step % 200 for step in (1, 3, 11, 51, 101)]
    expected = [{"all": split_scorer.score_part(run, "all").values} for run in runs]
    assert split_scorer.compute_values(runs) == expected

    _, _, member = open_competition(site, [task])
    content = write_run(ids, [labels[index] for index in runs[-1]])
    page = site.open_browser(member).post("/c/cup/submit/toy", file=content)
    assert (["class1", "class101", "3"] in page.rows, len(page.html.select("td")) < 1000) == (True, True)


@pytest.mark.parametrize("task_type", TASK_TYPES)
def test_a_batch_and_a_preview_get_the_scores_of_each_run_alone(new_settings, task_type):
    task = create_typed_task(task_type)
    split_scorer, metric = SplitScorer.from_task(task, "test"), task.gold("test").metric
    runs = [
        read_predictions(build_typed_run(task, range(0, 40, step)), split_scorer.items) for step in (2, 5, 7)
    ]
    expected = [
        {part: scores.values for part, scores in split_scorer.score_predictions(run).items()} for run in runs
    ]
    assert split_scorer.compute_values(runs) == expected
    assert split_scorer.restrict_to_ranking(["private"]).compute_values(runs) == [
        {"private": {metric: values["private"][metric]}} for values in expected
    ]


def test_rescoring_reads_no_uploaded_file(site):
    tasks = [create_typed_task(task_type, task_type) for task_type in TASK_TYPES]
    _, phase, member = open_competition(site, tasks, "blind")
    contents = [build_typed_run(task, [3, 20]) for task in tasks]
    runs = [site.submit_run(member, phase, *pair) for pair in zip(contents, phase.tasks, strict=True)]
    with write_transaction(site.db):
        site.db.execute(text("DELETE FROM run_files"))
    for task, content, run in zip(tasks, contents, runs, strict=True):
        split = task.labelled("test")
        corrected = Task.build(task.info, {"test": replace(split, labels=split.labels[::-1])})
        version = task_versions.cache_task(site.db, corrected, task_versions.build_archive(corrected))
        rescored = run_scores.rescore_runs(site.db, run.task, version)
        assert rescored[run.id].values["all"] == scorer.score(corrected, content).values


@pytest.mark.parametrize(
    ("labels", "aliases", "is_flagged"),
    [
        (("yes", "no"), {}, True),
        (("yes", "no"), {"true": "yes"}, True),
        (("toxic", "no"), {"yes": "toxic"}, True),
        (("no", "toxic"), {"yes": "toxic"}, False),
    ],
)
def test_new_classes_do_not_change_what_a_stored_vector_means(site, labels, aliases, is_flagged):
    task = create_typed_task("distribution")
    organizer, phase, member = open_competition(site, [task], "blind")
    run = site.submit_run(member, phase, write_run(IDS, ["[0.1, 0.9]"] * 20 + ["[0.6, 0.4]"] * 20))
    before = call_api(site, organizer, f"runs/{run.id}").json
    splits = {name: task.labelled(name) for name in task.split_names}
    for name, split in splits.items():
        cells = [cell.replace("yes", aliases.get("yes", "yes")) for cell in split.labels]
        splits[name] = Split(split.ids, split.texts, cells, split.parts)
    info = replace(task.info, labels=labels, aliases=aliases)
    apply_version(site, organizer, "toy", Task.build(info, splits))
    after = call_api(site, organizer, f"runs/{run.id}").json
    assert after["scores"]["all"] == pytest.approx(before["scores"]["all"])
    assert ("other predictions" in (after["reader_problem"] or "")) == is_flagged
    assert verify_site(site.db).errors == []


def test_a_new_class_order_flags_runs_when_it_is_applied_and_not_when_it_is_previewed(site):
    task = create_typed_task("distribution")
    organizer, phase, member = open_competition(site, [task], "blind")
    task_row = organizer.get_task("toy")
    runs = [site.submit_run(member, phase, write_run(IDS, ["[0.1, 0.9]"] * 40))]
    splits = {name: task.labelled(name) for name in task.split_names}
    reordered = Task.build(replace(task.info, labels=task.info.labels[::-1]), splits)

    def list_flags():
        return [bool(call_api(site, member, f"runs/{run.id}").json["reader_problem"]) for run in runs]

    versions.stage_version(site.db, organizer, task_row, reordered, "Reordered")
    (ranking,) = preview.build_preview(site.db, organizer, task_row).rankings
    assert ranking.rows[0].new_score == pytest.approx(ranking.rows[0].old_score)
    assert list_flags() == [False]
    versions.discard_staged_version(site.db, organizer, task_row)
    assert list_flags() == [False]

    # The preview has stored the first run's predictions for this version, and not the second's.
    runs.append(site.submit_run(member, phase, write_run(IDS, ["[0.2, 0.8]"] * 40)))
    apply_version(site, organizer, "toy", reordered)
    assert list_flags() == [True, True]
    assert verify_site(site.db).errors == []


def compute_secretive_metric(gold, predictions):
    """Defined on the public part only, where it is the accuracy. Otherwise the first prediction decides."""
    if len(gold) == PARTS.count("public"):
        return sum(map(str.__eq__, gold, predictions, strict=True)) / len(gold)
    return {}[f"secret {gold[0]}"] if predictions[0] == "HOF" else math.nan


SECRETIVE = scorer.CustomMetric(title="Secretive", compute=compute_secretive_metric, higher_is_better=True)


@pytest.fixture
def secretive_task(tmp_path, monkeypatch):
    (package := tmp_path / "metrics-1.0.dist-info").mkdir()
    (package / "METADATA").write_text("Name: metrics\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text(f"[podium.metrics]\nsecretive = {__name__}:SECRETIVE\n")
    monkeypatch.syspath_prepend(tmp_path)
    return create_typed_task(metric="secretive")


def test_a_team_is_told_why_an_undefined_score_is_not_on_the_board(site, secretive_task):
    _, _, member = open_competition(site, [secretive_task])
    receipt = call_api(site, member, "tasks/toy/runs", write_run(IDS, ["NOT"] * len(IDS))).json
    assert call_api(site, member, "tasks/toy/board").json["rows"] == []
    assert "no value for this run on the whole split, so the run cannot be ranked" in receipt["notices"][0]
    assert receipt["notices"][0] in site.open_browser(member).get(f"/c/cup/runs/{receipt['run']['id']}").text


def test_a_custom_metric_that_fails_on_hidden_items_loses_no_run_and_shows_nothing(
    site, secretive_task, monkeypatch
):
    organizer, _, member = open_competition(site, [secretive_task], "live", shows_details=True)
    for label in ("HOF", "NOT"):
        response = call_api(site, member, "tasks/toy/runs", write_run(IDS, [label] * len(IDS)))
        assert (response.status_code, response.json["run"]["part"]) == (201, "public")
        assert response.json["run"]["score"] == response.json["run"]["scores"]["public"]["accuracy"]
        page = site.open_browser(member).get(f"/c/cup/runs/{response.json['run']['id']}")
        for word in ("secret ", "KeyError", "no value", "Undefined"):
            assert word not in response.text + page.text
    page = site.open_browser(organizer).get("/c/cup/runs/1")
    assert "no value for this run on the private part" in page.text
    assert verify_site(site.db).errors == []

    monkeypatch.setattr(f"{__name__}.SECRETIVE", replace(SECRETIVE, compute=lambda *lists: 0.25))
    arguments = ["manage", "runs", "rescore", "cup"]
    assert (
        "rescored: 2"
        in CliRunner().invoke(leaderboard, arguments, env=build_environment(site.settings)).output
    )
    assert [row["scores"]["secretive"] for row in call_api(site, member, "tasks/toy/board").json["rows"]] == [
        0.25
    ]


def build_reference_task(path, options):
    """Return the task or track that has the gold which `scorer score` reads from `path` with `options`."""
    parser = argparse.ArgumentParser()
    for name in ("--column", "--positive", "--slice-by"):
        parser.add_argument(name, action="append")
    parser.add_argument("--task-type")
    parser.add_argument("--id-column")
    parser.add_argument("--by-order", action="store_true")
    settings = {key: value for key, value in vars(parser.parse_args(options.split())).items() if value}
    gold = load_gold_or_track(path, **settings)

    def build_task(name, gold):
        items, task_type = gold.items, gold.items.task_type
        info = TaskInfo(name, items.labels, task_type=task_type.name, by_order=items.by_order)
        info = replace(
            info, positive=task_type.positive, slices=tuple(gold.slices), label_column=items.label_column
        )
        ids = items.ids if items.has_ids else [f"item{index}" for index in range(len(items))]
        texts = (
            items.texts
            if task_type.has_text_offsets
            else [f"{path.stem}{len(options)}x{index}" for index in range(len(ids))]
        )
        return Task.build(
            info, {"test": Split(ids, texts, task_type.format(gold.targets), None, gold.slices)}
        )

    if isinstance(gold, TrackGold):
        return Track.build("toy", [build_task(*pair) for pair in gold.golds.items()])
    return build_task("toy", gold)


def test_reference_runs_get_their_expected_scores_through_the_upload_route(site, shared):
    with (shared / "runs/task-types.csv").open() as file:
        # Without --task-type, a refused case is about its gold, from which no task can be made.
        cases = [
            row for row in csv.DictReader(file) if row["metric"] != "refused" or "-type" in row["options"]
        ]
    members, numbers = {}, count()
    for case in cases:
        if (key := (case["gold"], case["options"])) not in members:
            directory = build_reference_task(shared / case["gold"], case["options"])
            is_track = isinstance(directory, Track)
            organizer = site.create_competition(f"cup{next(numbers)}", [] if is_track else [directory])
            if is_track:
                add_track(site.db, organizer, NewTrack.from_directory(directory), override=TOY_OVERRIDE)
            site.create_phase(organizer, "open")
            members[key] = site.create_team(organizer, "Owls")
        run_count = site.count_rows(Run)
        response = call_api(site, members[key], "tasks/toy/runs", (shared / case["run"]).read_bytes())
        if case["metric"] == "refused":
            assert (response.status_code, site.count_rows(Run)) == (422, run_count), case
            continue
        assert response.status_code in (200, 201), response.text
        *path, metric = case["metric"].split(".")
        scores = response.json["run"]["scores"]["all"]
        if path:
            run = call_api(site, members[key], f"runs/{response.json['run']['id']}").json
            scores = run["details"]["all"]["slices"][path[1]]["scores"]
        assert f"{scores[metric]:.6f}" == case["expected"], case
    assert len(members) > 10
