import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

import scorer
from baselines.papers.classical import CLASSICAL_EXPERIMENTS
from baselines.registry import get_system
from scorer.task import Split
from tests.baselines.fixtures import invoke_cli, make_task, replace_split

TEST = make_task().labelled("test")


@pytest.fixture
def task(tmp_path):
    make_task().save(tmp_path / "task")
    return tmp_path / "task"


@pytest.fixture
def model(task, tmp_path):
    assert invoke_cli("run", "bow-svm", task, "--save", tmp_path / "model").exit_code == 0
    return tmp_path / "model"


def test_list_names_the_systems_and_the_steps():
    assert {"bow-svm", "ngram-svm", "transformer"} <= json.loads(invoke_cli("list", "--json").stdout).keys()
    assert "diacritics" in invoke_cli("list", "--steps").stdout


def test_run_writes_a_run_a_record_a_report_and_progress(task, tmp_path):
    run = tmp_path / "new" / "run.csv"
    result = invoke_cli(
        "run", "bow-svm", task, "--out", run, "--seed", 7, "--without", "mask", "--with", "numbers"
    )
    assert scorer.score(task, run).macro_f1 == 1
    assert "Macro F1" in result.stdout and "class1" in result.stdout
    assert "Training bow-svm on 90 posts" in result.stderr
    record = json.loads(Path(f"{run}.json").read_text("utf-8"))
    assert record["settings"]["steps"] == ["normalize", "lowercase", "numbers", "punctuation"]
    assert all(part in record["description"] for part in ("bow-svm: C=", "seed 7", "scikit-learn"))
    assert sorted(path.name for path in run.parent.iterdir()) == ["run.csv", "run.csv.json"]


def test_a_task_with_no_test_set_can_be_cross_validated(task, tmp_path):
    for name in ("test.csv", "hidden/test.csv"):
        (task / name).unlink()
    summary = json.loads(invoke_cli("run", "naive-bayes", task, "--folds", 3, "--json").stdout)[
        "cross_validation"
    ]
    assert (summary["source"], summary["posts"]) == ("3 folds", 90) and summary["macro_f1"] > 0.9
    assert "test" in invoke_cli("run", "naive-bayes", task, "--out", tmp_path / "run.csv").stderr


def test_only_an_unedited_earlier_run_is_replaced(task, tmp_path):
    run = tmp_path / "run.csv"
    assert [invoke_cli("run", "bow-svm", task, "--out", run).exit_code for _ in range(2)] == [0, 0]
    run.write_text("edited")
    for target, advice in ((run, "add --force"), (task / "train.csv", "belongs to the task")):
        before = target.read_bytes()
        result = invoke_cli("run", "bow-svm", task, "--out", target)
        assert result.exit_code == 1 and advice in result.stderr and "Training" not in result.stderr
        assert target.read_bytes() == before
    assert invoke_cli("run", "bow-svm", task, "--out", run, "--force").exit_code == 0
    assert "not an empty directory" in invoke_cli("run", "bow-svm", task, "--save", task).stderr


def test_a_directory_is_rejected_as_the_run(task, tmp_path):
    result = invoke_cli("run", "majority", task, "--out", f"{tmp_path}/runs/")
    assert result.exit_code == 2 and "one file" in result.stderr and not (tmp_path / "runs").exists()


def test_a_saved_model_is_kept_and_the_error_gives_the_alternatives(task, tmp_path):
    first, second = (invoke_cli("run", "majority", task, "--save", tmp_path / "model") for _ in range(2))
    assert (first.exit_code, second.exit_code) == (0, 1) and "Omit --save" in second.stderr


def test_a_collapsed_run_exits_1_and_writes_nothing(tmp_path):
    replace_split(make_task(), "test", Split(TEST.ids, ["語"] * 20)).save(tmp_path / "task")
    result = invoke_cli(
        "run", "bow-svm", tmp_path / "task", "--out", tmp_path / "run.csv", "--save", tmp_path / "m"
    )
    assert result.exit_code == 1 and "collapsed to one class" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["task"]


@pytest.mark.parametrize(
    "arguments",
    [["bow-svm"], ["nothing", "--folds=2"], ["bow-svm", "--folds=1"], ["bow-svm", "--folds=2", "--with=x"]],
)
def test_wrong_usage_exits_2(task, arguments):
    assert invoke_cli("run", *arguments, task).exit_code == 2


@pytest.mark.parametrize(
    ("name", "content", "ids"),
    [
        ("posts.csv", "tweet_id,tweet\n007,{}\n1234567890123456789,{}\n", ["007", "1234567890123456789"]),
        ("posts.csv", "text\n{}\n{}\n", ["1", "2"]),
        ("posts.tsv", "a1\t{}\na2\t{}\n", ["a1", "a2"]),
        ("posts.txt", '"{}, so\r\n\r\n{}, too\r\n', ["1", "3"]),
        ("posts.txt", "id\ttext\n8\t{}\n9\t{}\n", ["8", "9"]),
    ],
)
def test_predict_reads_each_input_format(model, tmp_path, name, content, ids):
    texts = [TEST.texts[TEST.labels.index(label)] for label in ("class1", "class0")]
    (tmp_path / name).write_bytes(content.format(*texts).encode())
    assert invoke_cli("predict", model, tmp_path / name).stdout.split() == [
        "id,label",
        f"{ids[0]},class1",
        f"{ids[1]},class0",
    ]


@pytest.mark.parametrize(("name", "header"), [("posts.txt", ""), ("posts.csv", "text\n")])
def test_predict_requires_the_encoding_of_a_non_utf8_file(model, tmp_path, name, header):
    (tmp_path / name).write_bytes(f"{header}{TEST.texts[0]} ağaç\n".encode("cp1254"))
    assert "--encoding" in invoke_cli("predict", model, tmp_path / name).stderr
    for option in ("--encoding=windows-1254", "--replace-invalid-bytes"):
        assert (
            invoke_cli("predict", model, tmp_path / name, option).stdout.split()[1] == f"1,{TEST.labels[0]}"
        )


def test_predict_takes_a_task_or_a_single_post(model, task, tmp_path):
    assert invoke_cli("predict", model, task, "--out", tmp_path / "run.csv").exit_code == 0
    assert scorer.score(task, tmp_path / "run.csv").macro_f1 == 1
    assert invoke_cli("predict", model, "--post", TEST.texts[0]).stdout.split()[1] == f"1,{TEST.labels[0]}"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,text,comment\n1,a b c,d e f\n", "--text COLUMN"),
        ("id,text\n1,a b c\n1,d e f\n", "line 3"),
        ("id,text\n", "no posts"),
        ("id\na1\na2\n", "--text COLUMN"),
    ],
)
def test_predict_rejects_an_ambiguous_or_invalid_file(model, tmp_path, content, cause):
    (tmp_path / "posts.csv").write_text(content)
    result = invoke_cli("predict", model, tmp_path / "posts.csv")
    assert result.exit_code == 1 and cause in result.stderr


class PickleProbe:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_a_model_never_unpickles(model, tmp_path):
    array = io.BytesIO()
    np.save(array, np.array([PickleProbe(tmp_path / "ran")], dtype=object))
    with zipfile.ZipFile(model / "arrays.npz", "w") as archive:
        archive.writestr("arr_0.npy", array.getvalue())
    assert "damaged" in invoke_cli("predict", model, "--post", "a").stderr
    (model / "arrays.npz").write_bytes(pickle.dumps(PickleProbe(tmp_path / "ran")))
    assert "damaged" in invoke_cli("predict", model, "--post", "a").stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("pipeline.json", '"LinearSVC"', '"pathlib:Path"', "not a supported class"),
        ("pipeline.json", '"words_"', '"other_"', "are inconsistent"),
        ("model.json", '"bow-svm"', '"os:getcwd"', "no baseline named"),
        ("model.json", '"format": 2', '"format": 9', "format 9"),
        ("model.json", '"class0",', '"class0", "extra",', "2 classes"),
        ("model.json", "{", "", "damaged"),
    ],
)
def test_a_modified_model_is_rejected(model, name, old, new, cause):
    (model / name).write_text((model / name).read_text("utf-8").replace(old, new), "utf-8")
    result = invoke_cli("predict", model, "--post", "a")
    assert result.exit_code == 1 and cause in result.stderr


@pytest.mark.parametrize("row", CLASSICAL_EXPERIMENTS, ids=lambda row: f"{row.paper} {row.name}")
def test_every_experiment_has_valid_options(row):
    assert get_system(row.system).resolve_options(row.options).keys() >= row.options.keys()


def test_reproduce_prints_published_and_measured_scores(shared):
    arguments = ["reproduce", "--from", shared / "data", "--only", "naive bayes", "--only", "Gujarati RUN1"]
    gujarati, mold = json.loads(invoke_cli(*arguments, "--json").stdout)
    assert gujarati["folds"] == 5 and "no public test labels" in gujarati["notes"][0]
    low, high = mold["intervals"]["macro_f1"]
    assert mold["published"]["macro_f1"] == 0.7223 and 0.6 < low < mold["ours"]["macro_f1"] < high
    assert f"| 0.7223 | {mold['ours']['macro_f1']:.3f}" in invoke_cli(*arguments[:5]).stdout


def test_reproduce_reports_failed_experiments_and_rejects_a_task_directory(task):
    result = invoke_cli("reproduce", "mold", "--from", task, "--only", "SVM")
    assert (
        result.exit_code == 1 and "not measured" in result.stdout and "is a task directory" in result.stderr
    )
