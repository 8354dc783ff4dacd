"""The reader selects, matches and rejects runs in the same way for every task type."""

import csv
import json
import re

import numpy as np
import pandas as pd
import pytest

import scorer
from scorer.task import Split, Task, TaskInfo
from tests.scorer.run_fixtures import IDS, TEXTS, build_workbook, build_zip
from tests.scorer.test_score_command import run_scorer

# The pattern that the error message must match, by the name of the rejected run's file.
ERROR_PATTERNS = {
    "arcada": "text",
    "pred_mar.csv": "None of the ids",
    "run_joined_labels.csv": "--task-type multi-label",
    "word_overlap.csv": "--task-type regression",
}
# The classes, ten gold targets, and a metric that is 0 only for a perfect run, or else 1.
TASK_TYPES = {
    "regression": ((), [0.5, -1.25, 3, 0, 2.5, 1e-3, 7, 4.75, 0.5, 9], ("mae", 0)),
    "multi-label": (("anger", "joy"), [["anger"], [], ["anger", "joy"], ["joy"], []] * 2, ("accuracy", 1)),
    "distribution": (("no", "yes"), [[1 - n / 16, n / 16] for n in range(10)], ("manhattan", 0)),
    "spans": ((), [[[0, 1]], [], [[2, 6], [7, 12]], [[2, 6]], []] * 2, ("span_f1", 1)),
}


def test_reference_runs_get_their_expected_score_or_error(shared):
    with (shared / "runs/task-types.csv").open() as file:
        cases = list(csv.DictReader(file))
    assert cases
    for case in cases:
        options = [*case["options"].split(), "--json", "--resamples", 0]
        result = run_scorer("score", shared / case["gold"], shared / case["run"], *options)
        if case["metric"] == "refused":
            assert (result.exit_code, result.stdout) == (1, ""), case
            assert re.search(ERROR_PATTERNS[case["run"].rpartition("/")[2]], result.stderr), case
        else:
            value = json.loads(result.stdout)
            for key in case["metric"].split("."):
                value = value[key]
            assert f"{value:.{len(case['expected'].partition('.')[2])}f}" == case["expected"], case


@pytest.fixture(params=TASK_TYPES)
def task_type(request):
    return request.param


@pytest.fixture
def frame(task_type):
    return pd.DataFrame({"id": IDS, "label": TASK_TYPES[task_type][1]})


@pytest.fixture
def task(task_type, frame):
    info = TaskInfo("demo", TASK_TYPES[task_type][0], task_type=task_type)
    return Task.build(info, {"test": Split(IDS, TEXTS, list(map(json.dumps, frame["label"])))})


def to_csv(frame, **options):
    return frame.to_csv(index=False, **options).encode()


def assert_is_perfect(task_type, scores):
    metric, expected = TASK_TYPES[task_type][2]
    assert scores.values[metric] == pytest.approx(expected)


def test_a_run_gives_the_same_score_in_every_format(task_type, task, frame):
    shuffled = frame.sample(frac=1, random_state=0)
    by_id = dict(zip(shuffled["id"], shuffled["label"], strict=True))
    for run in (
        shuffled,
        by_id,
        list(by_id.items()),
        shuffled.to_dict("records"),
        shuffled.set_index("id")["label"],
        json.dumps(by_id).encode(),
        shuffled.to_csv().encode("utf-8-sig"),
        to_csv(shuffled, sep="\t", header=False),
        to_csv(shuffled.iloc[:, ::-1], sep=";", decimal=","),
        to_csv(shuffled.assign(label=shuffled["label"].map(np.array), confidence=0.5, fold=1)),
        to_csv(pd.concat([shuffled, shuffled[:2]])),
        shuffled.to_json(orient="records", lines=True).encode(),
        shuffled.to_parquet(),
        build_workbook({"run": [("id", "prediction"), *shuffled.astype(str).to_numpy()]}),
        build_zip({"test.csv": to_csv(frame.assign(label=TEXTS)), "answer.csv": to_csv(shuffled)}),
    ):
        assert_is_perfect(task_type, scorer.score(task, run))


def test_a_gold_file_and_plain_lists_give_the_same_score(task_type, frame):
    options = {"task_type": task_type, "labels": TASK_TYPES[task_type][0] or None}
    targets, gold = list(frame["label"]), frame.assign(text=TEXTS)
    assert_is_perfect(task_type, scorer.score(targets, targets, **options))
    assert_is_perfect(task_type, scorer.score(to_csv(gold), frame, **options))
    numbered_run = "".join(f"{n}\t{target}\n" for n, target in enumerate(targets)).encode()
    assert_is_perfect(
        task_type, scorer.score(to_csv(gold.drop(columns="id")), numbered_run, by_order=True, **options)
    )


def test_a_splits_data_frame_is_a_perfect_run(task_type, task):
    assert_is_perfect(task_type, scorer.score(task, task.labelled("test").to_pandas()))


def test_invalid_or_ambiguous_predictions_are_never_replaced(task, frame):
    other = frame.assign(label=list(frame["label"])[::-1])
    for run, cause in (
        (to_csv(frame.assign(prediction="what?")), "'what\\?'"),
        (to_csv(frame.assign(prediction=other["label"])), "ambiguous"),
        (to_csv(pd.concat([frame, other[:1]])), "two different"),
        (to_csv(frame[1:]), "1 id is missing"),
        (to_csv(frame[["id"]].assign(confidence=0.5)), "rejected"),
        (build_zip({"a.csv": to_csv(frame), "b.csv": to_csv(other)}), "2 runs"),
        (
            build_zip({"sample.csv": to_csv(frame), "answer.csv": to_csv(frame.assign(label="what?"))}),
            "answer.csv",
        ),
    ):
        for validate in (scorer.score, scorer.check):
            with pytest.raises(scorer.InputError, match=cause):
                validate(task, run)


def test_the_commands_print_every_task_type(task, frame, tmp_path):
    task.save(tmp_path / "task")
    (run := tmp_path / "run.csv").write_bytes(to_csv(frame))
    output = run_scorer("score", tmp_path / "task", run, "--resamples", 200).stdout
    assert f"{task.info.get_metric().title} (official" in output
    assert "it labels all 10 items" in run_scorer("check", tmp_path / "task", run).stdout
    assert json.loads(run_scorer("check", tmp_path / "task", run, "--json").stdout)["items"] == 10


def test_class_columns_do_not_replace_a_named_prediction():
    gold = pd.DataFrame({"id": IDS, "anger": [0, 1] * 5, "joy": [1] * 5 + [0] * 5})
    assert scorer.score(gold, gold, task_type="multi-label").read.class_positions == (3, 4)
    with pytest.raises(scorer.InputError, match="ambiguous"):
        scorer.score(gold, gold.assign(prediction="joy"), task_type="multi-label")


def test_bare_class_columns_must_agree_with_a_column_of_lists():
    gold = pd.DataFrame({"id": IDS, "anger": [0, 1] * 5, "joy": [1] * 5 + [0] * 5})
    with pytest.raises(scorer.InputError, match="ambiguous"):
        scorer.score(gold, gold.assign(labels="['joy']"), task_type="multi-label")


def test_a_hard_label_beside_probabilities_is_ignored_unless_it_is_named_as_the_prediction():
    labels, targets, _ = TASK_TYPES["distribution"]
    gold = scorer.load_gold(
        to_csv(pd.DataFrame({"id": IDS, "label": targets})), task_type="distribution", labels=labels
    )
    run = pd.DataFrame({"id": IDS, "label": "no", "probs": targets})
    assert scorer.score(gold, run).read.prediction_column == "probs"
    for invalid_run in (run.rename(columns={"label": "prediction"}), run.assign(probs="[0.5, 0.5]")):
        with pytest.raises(scorer.InputError, match="instead of a distribution"):
            scorer.score(gold, invalid_run)


def test_decimal_commas_are_not_read_as_two_columns():
    commas, points = b"0,51\n1,25\n0,75\n1,13\n", b"0.5\n1.2\n0.7\n1.1\n"
    for gold, run in (
        (commas, points),
        (points, commas),
        (b"score\n" + commas, points),
        (points, b"score\n" + commas),
    ):
        with pytest.raises(scorer.InputError, match="decimal commas"):
            scorer.score(gold, run, task_type="regression", by_order=True)


def test_a_blank_line_is_not_skipped_where_it_could_be_an_empty_set():
    with pytest.raises(scorer.InputError, match="Line 3 is blank"):
        scorer.score(b"labels\nanger\n\njoy\nanger\n", [["joy"]] * 3, task_type="multi-label", by_order=True)


def test_a_conll_run_may_append_its_prediction_to_the_golds_lines():
    sentence = ["Ada NNP B-NP B-PER", "visits VBZ B-VP O", "Paris NNP B-NP B-LOC"]
    predicted = [f"{line} {tag}" for line, tag in zip(sentence, ["B-PER", "O", "O"], strict=True)]
    correct = [f"{line} {line.split()[-1]}" for line in sentence]
    gold = "\n".join([*sentence, "", *sentence, ""]).encode()
    run = "\n".join([*predicted, "", *correct, ""]).encode()
    assert scorer.score(gold, run, task_type="spans", column=4, by_order=True).exact_span_f1 == pytest.approx(
        6 / 7
    )
