"""ngram-svm, majority and random on every task type, and with input columns."""

import json
from dataclasses import replace

import numpy as np
import pytest

import scorer
from baselines.api import cross_validate, run_baseline
from baselines.core.collapse import CollapseError
from baselines.core.report import format_report, score_held_out
from baselines.core.run_files import write_probabilities
from baselines.registry import SYSTEMS
from baselines.saved import load_model
from scorer.errors import InputError
from scorer.task import Split, Task
from scorer.task_types.registry import TASK_TYPE_NAMES
from tests.baselines.fixtures import LATIN, replace_split
from tests.baselines.typed_tasks import CUES, WORDS, create_reply, make_input_task, make_typed_task


def score_run(task, run):
    return scorer.score(task.gold("test"), run).values[task.info.metric]


@pytest.mark.parametrize(
    ("task_type", "limit"),
    [
        ("single-label", 0.95),
        ("multi-label", 0.95),
        ("spans", 0.95),
        ("distribution", 0.52),
        ("regression", 0.85),
    ],
)
def test_ngram_svm_learns_and_its_saved_model_predicts_the_same(task_type, limit, tmp_path):
    task = make_typed_task(task_type)
    result, sign = run_baseline("ngram-svm", task, save=tmp_path / "model"), task.info.get_metric().sign
    assert sign * score_run(task, result.run) > sign * limit
    assert "70 labelled posts" in result.record["summary"]
    assert "official" in format_report(result.held_out, task.info)
    saved, texts = load_model(tmp_path / "model"), task.split("test").texts
    assert saved.predict(texts) == task.info.bound_type.to_python(result.predictions.targets)
    for edge_cases in ([], [""], [" ", "\0", "語 unseen", "x" * 5000]):
        assert len(saved.predict(edge_cases)) == len(edge_cases)
    if task_type == "regression":
        with pytest.raises(InputError, match="no probabilities"):
            saved.predict_probabilities(texts)
        return
    assert np.array_equal(saved.predict_probabilities(texts), result.predictions.probabilities)
    probabilities = write_probabilities(result.predictions)
    if task_type == "distribution":  # its predictions are its probabilities
        assert score_run(task, probabilities) == score_run(task, result.run)
    else:
        with pytest.raises(InputError):
            score_run(task, probabilities)


@pytest.mark.parametrize("task_type", TASK_TYPE_NAMES[1:])
def test_a_task_too_small_for_folds_gets_a_valid_run(task_type):
    task = make_typed_task(task_type, size=4)
    result = run_baseline("ngram-svm", task, allow_collapse=True)
    assert result.held_out is None and np.isfinite(score_run(task, result.run))


@pytest.mark.parametrize("task_type", TASK_TYPE_NAMES[1:])
def test_a_constant_run_is_rejected_unless_the_split_is_tiny(task_type):
    def make_unseen_script_task(count):
        test = Split([f"t{row}" for row in range(count)], ["語" * (row + 1) for row in range(count)])
        return replace_split(make_typed_task(task_type, size=18), "test", test)

    with pytest.raises(CollapseError, match="labelled every post"):
        run_baseline("ngram-svm", make_unseen_script_task(40))
    assert len(run_baseline("ngram-svm", make_unseen_script_task(1)).predictions.cells) == 1


def test_cross_validation_aligns_token_scores_with_their_items():
    task = make_typed_task("spans", size=36)
    assert score_held_out(cross_validate("ngram-svm", task, 2), task.info).span_f1 > 0.9


@pytest.mark.parametrize(
    ("task_type", "cells", "metric", "expected"),
    [
        ("single-label", ["angry", "calm", "angry"], "", "angry"),
        ("multi-label", ['["joy"]', '["anger", "joy"]', "[]"], "", ["joy"]),
        ("spans", ['[[0, 1, "joy"]]', "[]", "[]"], "", []),
        (
            "distribution",
            ["[1, 0]", "[0.5, 0.5]", "[0.75, 0.25]"],
            "",
            pytest.approx({"no": 0.75, "yes": 0.25}),
        ),
        ("regression", ["1", "2", "9"], "rmse", 4),
        ("regression", ["1", "2", "9"], "mae", 2),
    ],
)
def test_majority_predicts_the_best_constant(task_type, cells, metric, expected, tmp_path):
    train = Split(["a", "b", "c"], ["x y", "y z", "z x"], cells)
    task = replace_split(make_typed_task(task_type, size=0, metric=metric), "train", train)
    assert np.isfinite(score_run(task, run_baseline("majority", task, save=tmp_path / "model").run))
    assert load_model(tmp_path / "model").predict(["new text", "other"]) == [expected, expected]


@pytest.mark.parametrize("task_type", TASK_TYPE_NAMES)
def test_random_is_uniform_and_depends_only_on_the_seed(task_type, tmp_path):
    task = make_typed_task(task_type)
    result = run_baseline("random", task, seed=1, save=tmp_path / "model")
    assert run_baseline("random", task, seed=1).run == result.run != run_baseline("random", task, seed=2).run
    assert np.isfinite(score_run(task, result.run))
    saved = load_model(tmp_path / "model")
    assert saved.predict_split(task.split("test")).cells == result.predictions.cells
    values = saved.codec.activate(saved.model.decision_scores(["word"] * 3000))
    expected = {"regression": -49_000, "spans": 1 / 3}.get(task_type, 0.5)
    assert values.mean(axis=0) == pytest.approx(expected, abs=0.05 * np.ptp(values))


def test_a_system_for_single_labels_names_one_for_the_type():
    with pytest.raises(
        InputError, match=r"bow-svm supports single-label tasks, .* spans task. Use ngram-svm"
    ):
        run_baseline("bow-svm", make_typed_task("spans"))
    assert set(SYSTEMS["ngram-svm"].task_types) == set(TASK_TYPE_NAMES)


def test_a_class_that_no_training_item_has_keeps_some_probability():
    task = make_typed_task("distribution", size=18)
    splits = {name: task.labelled(name) for name in task.split_names}
    task = Task.build(replace(task.info, labels=("no", "yes", "unused")), splits)
    assert run_baseline("ngram-svm", task).predictions.targets[:, 2].min() > 1e-6


def create_paraphrase(rng):
    """The words are new in every item, so only their overlap tells the target."""
    words, shared_count = ["".join(rng.choices(LATIN, k=4)) for _ in range(10)], rng.randrange(6)
    return " ".join(words[:5]), " ".join(words[5 - shared_count : 10 - shared_count]), str(shared_count)


def create_stance(rng):
    """The cue means the opposite for the other target."""
    has_cue, target = rng.random() < 0.5, rng.choice(["cats", "dogs"])
    text = " ".join([*rng.sample(WORDS, 3), CUES["anger" if has_cue else "joy"]])
    return text, target, "yes" if has_cue == (target == "cats") else "no"


def create_quotation(rng):
    """The span is the word that the parent post also has."""
    words, index = rng.sample(WORDS, 8), rng.randrange(5)
    text = " ".join(words[:5])
    return text, " ".join([words[index], *words[5:]]), json.dumps([[7 * index, 7 * index + 6]])


@pytest.mark.parametrize(
    ("create_item", "settings"),
    [
        (create_reply, {}),
        (create_stance, {}),
        (create_paraphrase, {"task_type": "regression", "labels": ()}),
        (create_quotation, {"task_type": "spans", "labels": ()}),
    ],
)
def test_ngram_svm_reads_the_input_column_and_ignores_attachments(create_item, settings, tmp_path):
    task = make_input_task(create_item, **settings)
    result = run_baseline("ngram-svm", task, save=tmp_path / "model")
    assert score_run(task, result.run) > 0.9
    assert (result.record["inputs"], result.record["ignored_columns"]) == (["parent"], ["image"])
    assert result.record["summary"].endswith("; it ignores the attachments.")
    saved, test = load_model(tmp_path / "model"), task.split("test")
    expected = task.info.bound_type.to_python(result.predictions.targets)[:1]
    actual = saved.predict(test.texts[:1], {"parent": test.columns["parent"][:1]})
    assert actual == (pytest.approx(expected) if create_item is create_paraphrase else expected)
    with pytest.raises(InputError, match=r"needs the input column .parent."):
        saved.predict(test.texts)


def test_a_pair_on_two_lines_of_the_text_is_compared():
    pairs = make_input_task(create_paraphrase, (), task_type="regression")
    splits = {name: pairs.labelled(name) for name in pairs.split_names}
    for name, split in splits.items():
        texts = list(map("\n".join, zip(split.texts, split.columns["parent"], strict=True)))
        splits[name] = replace(split, texts=texts)
    task = Task.build(replace(pairs.info, inputs=(), attachment=""), splits)
    assert score_run(task, run_baseline("ngram-svm", task).run) > 0.9


def test_the_record_says_that_a_system_ignores_an_input_column():
    result = run_baseline("naive-bayes", make_input_task(create_reply), allow_collapse=True)
    assert result.record["summary"].endswith("it ignores the column parent and the attachments.")
