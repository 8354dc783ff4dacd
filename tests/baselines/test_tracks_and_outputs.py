"""The commands on tracks, --probabilities, input columns in `predict`, and the reference set."""

import csv
import json
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import click
import pytest

import scorer
from baselines.api import cross_validate, run_baseline
from baselines.reference import run_reference_set
from baselines.registry import SYSTEMS
from baselines.saved import load_model
from scorer.errors import InputError
from scorer.task import Split, Task, TaskInfo, Track
from tests.baselines.fixtures import invoke_cli
from tests.baselines.test_stored_names import RELEASED_MODELS
from tests.baselines.typed_tasks import CUES, WORDS, create_reply, make_input_task, make_typed_task


@pytest.fixture(autouse=True)
def enter_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def make_track(names=("mar", "ron"), task_types=("single-label", "multi-label"), shares_ids=False):
    tasks = {
        name: make_typed_task(task_type, size=30 + 6 * index, id_prefix="" if shares_ids else f"t{index}")
        for index, (name, task_type) in enumerate(zip(names, task_types, strict=True))
    }
    return Track.build("emotions", tasks)


def test_a_track_gives_one_run_that_the_saved_models_reproduce():
    make_track().save("track")
    result = invoke_cli(
        "run", "ngram-svm", "track", "--out", "run.csv", "--save", "model", "--probabilities", "p.csv"
    )
    assert result.exit_code == 0 and "Mean" in result.stdout
    assert scorer.score("track", "run.csv").macro_f1 > 0.9
    record = json.loads(Path("run.csv.json").read_bytes())
    assert "35 to 42 labelled posts" in record["summary"] and list(record["tasks"]) == ["mar", "ron"]
    assert record["held_out"]["macro_f1"] > 0.8
    with pytest.raises(InputError):
        scorer.score("track", "p.csv")
    predicted = invoke_cli("predict", "model", "track", "--probabilities", "p2.csv")
    assert predicted.stdout_bytes == Path("run.csv").read_bytes()
    assert read_rows("p2.csv") == read_rows("p.csv")
    assert invoke_cli("predict", "model", "--post", CUES["anger"]).stdout.startswith("id,mar,ron\n1,angry,")
    assert load_model("model").predict([CUES["anger"]])["mar"] == load_model("model/mar").predict(
        [CUES["anger"]]
    )
    mismatched = invoke_cli("predict", "model/mar", "track")
    assert mismatched.exit_code == 1 and "ron: The model is for a single-label task" in mismatched.stderr


@pytest.mark.parametrize("shares_ids", [False, True])
@pytest.mark.parametrize(
    "names", [("mar", "ron"), ("anger", "calm"), ("1", "2"), ("label", "task"), ("id", "en")], ids=str
)
@pytest.mark.parametrize("task_types", [("single-label", "multi-label"), ("spans", "regression")], ids=str)
def test_a_track_run_scores_as_its_tasks_do(names, task_types, shares_ids):
    track = make_track(names, task_types, shares_ids)
    scores = scorer.score(track.gold("test"), run_baseline("random", track).run)
    for name, task in track.tasks.items():
        assert (
            scores.tasks[name].values
            == scorer.score(task.gold("test"), run_baseline("random", task).run).values
        )


def test_folds_of_a_track_report_each_task_and_the_mean():
    make_track().save("track")
    summary = json.loads(invoke_cli("run", "random", "track", "--folds", 3, "--json").stdout)[
        "cross_validation"
    ]
    assert summary["macro_f1"] == pytest.approx(
        sum(task["macro_f1"] for task in summary["tasks"].values()) / 2
    )


def test_an_unsupported_task_stops_a_track_before_any_training():
    make_track().save("track")
    result = invoke_cli("run", "bow-svm", "track", "--out", "run.csv", "--save", "model")
    assert (
        result.exit_code == 1 and "ron: bow-svm supports" in result.stderr and "Training" not in result.stderr
    )
    assert [path.name for path in Path().iterdir()] == ["track"]


def test_probabilities_replace_only_their_own_unedited_file():
    make_typed_task("single-label").save("task")
    command = ("run", "decision-tree", "task", "--out", "run.csv", "--probabilities")
    assert invoke_cli(*command, "p.csv").exit_code == invoke_cli(*command, "p.csv").exit_code == 0
    for row, predicted in zip(read_rows("p.csv"), read_rows("run.csv"), strict=True):
        assert row["id"] == predicted["id"]
        assert float(row["probability_calm"]) + float(row["probability_angry"]) == pytest.approx(1)
    gold = make_typed_task("single-label").labelled("test").labels
    assert (
        fmean(float(row[f"probability_{label}"]) for row, label in zip(read_rows("p.csv"), gold, strict=True))
        > 0.8
    )
    Path("p.csv").write_text("notes")
    assert invoke_cli(*command, "p.csv").exit_code == 1 and Path("p.csv").read_text() == "notes"
    assert invoke_cli(*command, "run.csv").exit_code == invoke_cli(*command, "run.csv.json").exit_code == 2


def test_probabilities_are_refused_where_there_are_none():
    make_typed_task("regression").save("task")
    result = invoke_cli("run", "ngram-svm", "task", "--out", "run.csv", "--probabilities", "p.csv")
    assert "no probabilities" in result.stderr and "Training" not in result.stderr
    result = invoke_cli("predict", RELEASED_MODELS / "bow-svm", "--post", "x", "--probabilities", "p.csv")
    assert "format 1 has no calibration" in result.stderr and not Path("p.csv").exists()


def test_predict_takes_an_input_from_a_column_or_an_option():
    run_baseline("ngram-svm", make_input_task(create_reply), save="model")
    Path("posts.csv").write_text(
        f"parent,reply\n{CUES['anger']} is here,some words here\nnothing much at all,some more words\n"
    )
    assert invoke_cli("predict", "model", "posts.csv").stdout == "id,label\n1,yes\n2,no\n"
    assert (
        "1,yes" in invoke_cli("predict", "model", "--post", "x", "--input", f"parent={CUES['anger']}").stdout
    )
    for arguments, message in [((), "needs the input column"), (("--input", "parnt=x"), "parnt")]:
        result = invoke_cli("predict", "model", "--post", "x", *arguments)
        assert result.exit_code == 1 and message in result.stderr


def test_the_reference_command_writes_a_described_run_for_each_system():
    make_typed_task("multi-label", size=30).save("task")
    lines = invoke_cli("reference", "task", "--out", "runs").stdout.splitlines()
    scores = []
    for name, line in zip(("majority", "random", "ngram-svm"), lines, strict=True):
        assert line.endswith(json.loads(Path(f"runs/{name}.csv.json").read_bytes())["summary"])
        scores.append(scorer.score("task", f"runs/{name}.csv").macro_f1)
    assert scores[2] > 0.9 > max(scores[:2])
    with pytest.raises(InputError, match="bow-svm supports"):
        run_reference_set(make_typed_task("spans"), ["majority", "bow-svm"])


def test_a_system_adds_counts_and_hides_an_option(monkeypatch):
    system = replace(
        SYSTEMS["majority"],
        options=[click.Option(["--key"])],
        unrecorded_options=["key"],
        get_counts=lambda model: {"refusals": 2},
    )
    monkeypatch.setitem(SYSTEMS, "majority", system)
    track = make_track()
    record = run_baseline("majority", track, options={"key": "secret"}).record
    assert record["counts"] == {"refusals": 4} and "secret" not in json.dumps(record)
    assert cross_validate("majority", track, 3)["mar"].counts == {"refusals": 6}


@pytest.mark.parametrize(
    "outputs",
    [
        ("--out", "a", "--save", "a/model"),
        ("--out", "a", "--probabilities", "a/p.csv"),
        ("--out", "a/model.json", "--save", "a"),
    ],
)
def test_conflicting_outputs_are_rejected_before_training(outputs):
    make_typed_task("single-label", size=12).save("task")
    assert invoke_cli("run", "majority", "task", *outputs).exit_code == 2
    assert not Path("a").exists()


def test_force_replaces_no_file_of_the_task():
    make_track().save("track")
    assert invoke_cli("run", "majority", "track", "--save", "model", "--out", "model/run.csv").exit_code == 0
    expected_files = dict(Track.open("track").files)
    for task_path, output in [
        ("track", "track/ron/test.csv"),
        ("track", "track/track.toml"),
        ("track/mar", "track/mar/hidden/test.csv"),
        ("track/mar/task.toml", "track/mar/train.csv"),
    ]:
        for command in (("run", "majority"), ("predict", "model")):
            result = invoke_cli(*command, task_path, "--out", output, "--force")
            assert result.exit_code == 1 and "belongs to the task" in result.stderr
    assert dict(Track.open("track").files) == expected_files
    assert invoke_cli("run", "majority", "track", "--out", "track/mar/run.csv").exit_code == 0


def test_a_model_predicts_a_track_that_orders_its_classes_differently():
    task = make_typed_task("distribution", size=12)
    run_baseline("majority", task, save="model")
    splits = {name: task.labelled(name) for name in task.split_names}
    reordered = Task.build(replace(task.info, labels=task.info.labels[::-1]), splits)
    Track.build("reordered", {"a": reordered, "b": reordered}).save("track")
    assert invoke_cli("predict", "model", "track", "--out", "run.csv").exit_code == 0
    (expected,) = load_model("model").predict(["any text"])
    assert json.loads(read_rows("run.csv")[0]["b"]) == expected


def test_ngram_svm_trains_when_every_gold_accepts_one_class():
    texts = [f"{word} {index}" for index, word in enumerate(WORDS[:12])]
    train = Split([f"train{index}" for index in range(12)], texts, ['["a", "b"]', '["b", "c"]'] * 6)
    task = Task.build(TaskInfo("accepted", ("a", "b", "c")), {"train": train})
    run_baseline("ngram-svm", task, split=None, allow_collapse=True, save="model")
    predictions = load_model("model").predict(texts)
    assert all(label in json.loads(cell) for label, cell in zip(predictions, train.labels, strict=True))


def test_dev_is_excluded_from_training_whatever_the_case_of_its_name():
    files = make_typed_task("single-label", size=12).files
    task = Task({**files, "Dev.csv": files["dev.csv"], "Train.csv": files["train.csv"]})
    assert run_baseline("majority", task, split="Dev").record["labelled_posts"] == 12
    with pytest.raises(InputError, match="training split"):
        run_baseline("majority", task, split="Train")
