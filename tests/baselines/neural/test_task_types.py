"""The neural systems on every task type, with input columns, and on a track."""

import json
import re

import numpy as np
import pytest
import torch

from baselines.api import run_baseline
from baselines.core.tokens import find_tokens
from baselines.neural.hardware import detect_hardware
from baselines.neural.inference.transformer_model import Architecture, TransformerModel
from baselines.neural.models.batches import Batch
from baselines.neural.training import embedding_svm
from baselines.neural.training.least_squares_svm import fit_least_squares_svm
from baselines.saved import load_model
from scorer.api import score
from scorer.errors import InputError
from scorer.task import Split, Task, TaskInfo
from scorer.task.track import Track
from tests.baselines.neural.fixtures import NEUTRAL_WORDS, OFFENSIVE_WORDS, make_split, save_encoder

CPU = detect_hardware("cpu", "float32")
OFFENSIVE_PATTERN = re.compile("|".join(OFFENSIVE_WORDS))


def find_spans(text):
    word = f"(?:{OFFENSIVE_PATTERN.pattern})"
    return [list(match.span()) for match in re.finditer(f"{word}(?: {word})*", text)]


# Task type -> (labels, a text's target, the bounds of a good test score). All constants are far outside.
TASK_TYPES = {
    "single-label": (("NOT", "OFF"), lambda text: "OFF" if find_spans(text) else "NOT", (0.9, 1)),
    "multi-label": (
        OFFENSIVE_WORDS,
        lambda text: json.dumps(sorted(set(OFFENSIVE_PATTERN.findall(text)))),
        (0.7, 1),
    ),
    "spans": ((), lambda text: json.dumps(find_spans(text)), (0.9, 1)),
    # The targets' own entropy is 0.38, and the best constant scores 0.64.
    "distribution": (
        ("no", "yes"),
        lambda text: "[0.2, 0.8]" if find_spans(text) else "[0.9, 0.1]",
        (0.38, 0.45),
    ),
    # By RMSE. The best constant scores 940.
    "regression": ((), lambda text: "7000" if find_spans(text) else "5000", (0, 400)),
}


def make_task(task_type, name="toy", seed=0, layout="text"):
    """With the layout "input" or "lines", only the second segment determines the target."""
    labels, get_target, _ = TASK_TYPES[task_type]
    splits = {}
    for split_name, count in {"train": 192, "dev": 45, "test": 60}.items():
        split = make_split(count, f"{seed}{split_name}")
        texts, columns = split.texts, {}
        if layout != "text":
            texts = [" ".join(NEUTRAL_WORDS[row % 7 : row % 7 + 1 + row % 5]) for row in range(count)]
        if layout == "input":
            columns = {"reply": split.texts}
        elif layout == "lines":
            texts = list(map("\n".join, zip(texts, split.texts, strict=True)))
        splits[split_name] = Split(split.ids, texts, list(map(get_target, split.texts)), columns=columns)
    metric = {"metric": "rmse"} if task_type == "regression" else {}
    return Task.build(
        TaskInfo(name, tuple(labels), task_type=task_type, inputs=tuple(columns), **metric), splits
    )


def get_options(system, fast_options):
    models = {"model": [fast_options["model"]]}
    return {
        "transformer": fast_options,
        "best": fast_options | models | {"members": 1},
        "embedding-svm": models | {"precision": "float32"},
    }[system]


def assert_good_score(result, task):
    low, high = TASK_TYPES[task.info.task_type][2]
    assert low <= score(task.gold("test"), result.run).values[task.info.metric] <= high


@pytest.fixture(autouse=True)
def float32(monkeypatch):
    monkeypatch.setattr("baselines.neural.hardware.select_dtype", lambda device: torch.float32)


@pytest.mark.parametrize(
    ("system", "task_type", "layout"),
    [
        ("transformer", "distribution", "text"),
        ("best", "multi-label", "text"),
        ("best", "spans", "text"),
        ("best", "regression", "text"),
        ("transformer", "single-label", "input"),
        ("transformer", "regression", "lines"),
        ("best", "distribution", "input"),
        ("embedding-svm", "single-label", "input"),
        ("embedding-svm", "regression", "lines"),
    ],
)
def test_each_type_is_learned_and_round_trips(tmp_path, fast_options, system, task_type, layout):
    task = make_task(task_type, layout=layout)
    result = run_baseline(system, task, options=get_options(system, fast_options), save=tmp_path / "model")
    assert_good_score(result, task)
    if alone := result.record["settings"].get("held_out_alone"):  # no member hides behind the n-grams
        low, high = TASK_TYPES[task_type][2]
        assert all(low - 0.15 <= value <= high * 1.6 for value in alone.values()), alone
    test, saved = task.split("test"), load_model(tmp_path / "model")
    columns = [test.texts, *test.columns.values()]
    expected = result.training.model.decision_scores(*columns)
    np.testing.assert_allclose(saved.model.decision_scores(*columns), expected, atol=1e-4, rtol=1e-5)
    odd_texts = ["", " ", "\u200b", "</s>", "नवीन\n\n😀", "ban " * 500]
    assert len(saved.predict(odd_texts, dict.fromkeys(test.columns, odd_texts[::-1]))) == len(odd_texts)


def test_the_tasks_of_a_track_share_their_embeddings(tmp_path, fast_options):
    track = Track.build("track", [make_task(name, name) for name in ("single-label", "multi-label")])
    options = get_options("embedding-svm", fast_options)
    result = run_baseline("embedding-svm", track, options=options, checkpoint_directory=tmp_path / "work")
    track.save(tmp_path / "track")
    assert score(tmp_path / "track", result.run).values["macro_f1"] > 0.9
    assert len(list((tmp_path / "work").iterdir())) == 1


def test_spans_are_found_beyond_the_maximum_length(fast_options):
    task = make_task("spans")
    result = run_baseline("transformer", task, options=fast_options | {"max_length": 10})
    assert_good_score(result, task)
    text = " ".join([*NEUTRAL_WORDS * 3, OFFENSIVE_WORDS[0], *NEUTRAL_WORDS, OFFENSIVE_WORDS[1]])
    is_inside = result.training.model.decision_scores([text]).argmax(axis=1) > 0
    assert np.flatnonzero(is_inside).tolist() == [90, 121]


@pytest.mark.parametrize("inputs", [[], [[" ".join(NEUTRAL_WORDS), "", "x"]]])
def test_each_word_averages_its_own_subwords_in_every_window(encoder, inputs):
    model = TransformerModel.from_pretrained(encoder, Architecture("token", 2, 12, None, 0), CPU)
    texts = [" ".join(NEUTRAL_WORDS), "", f"😀 {OFFENSIVE_WORDS[0]}"]
    encoded = model.encode(texts, *inputs)
    assert max(map(len, encoded.sequences)) == 12
    token_ids = encoded.pool(torch.cat(encoded.sequences)[:, None])[:, 0]
    np.testing.assert_allclose(
        token_ids, model.tokenizer.convert_tokens_to_ids(find_tokens(texts).get_strings(texts))
    )


@pytest.mark.parametrize("family", ["bert", "electra"])
def test_the_second_segment_has_the_token_types_of_the_tokenizer(tmp_path, family):
    directory = save_encoder(tmp_path, family, initializer_range=0.2)
    model = TransformerModel.from_pretrained(directory, Architecture("cls", 2, 32, None, 0), CPU)
    columns = [make_split(4, seed).texts for seed in (0, 1)]
    reference = model.tokenizer(*columns, padding=True, return_token_type_ids=True, return_tensors="pt")
    assert reference["token_type_ids"].any()
    states = model.network.eval().compute_states(Batch(model.encode(*columns).sequences, CPU.device))
    torch.testing.assert_close(states, model.network.encoder(**reference)[0][:, 0], atol=1e-5, rtol=1e-4)


def test_the_svm_equals_kernel_ridge_regression_on_each_fold():
    generator = np.random.default_rng(0)
    points, values = generator.normal(size=(2, 40, 3))
    kernel, rows = np.exp(-np.square(points[:, None] - points).sum(axis=2)), np.arange(40)
    fit = fit_least_squares_svm(kernel, rows, values, [rows[:10], rows[10:]])
    weights = np.linalg.solve(kernel[10:, 10:] + fit.penalty * np.eye(30), values[10:])
    np.testing.assert_allclose(fit.held_out_outputs[:10], kernel[:10, 10:] @ weights, atol=1e-3)


def test_embeddings_of_any_encoder_work_with_a_sample_of_support_items(tmp_path, monkeypatch):
    monkeypatch.setattr(embedding_svm, "MAX_SUPPORT_COUNT", 96)
    options = {"model": [save_encoder(tmp_path, "distilbert")]}
    result = run_baseline("embedding-svm", make_task("single-label"), options=options)
    assert len(result.training.model.weights) == 96
    assert result.record["settings"]["held_out_alone"]["embeddings"] > 0.8


@pytest.mark.parametrize("task_type", ["multi-label", "regression"])
def test_zero_shot_transfer_works_for_other_types(tmp_path, fast_options, task_type):
    make_task(task_type, "source", seed=1).save(tmp_path / "source")
    task, options = (
        make_task(task_type),
        fast_options | {"transfer_from": tmp_path / "source", "source_epochs": 6},
    )
    assert_good_score(run_baseline("transformer", task, options=options | {"zero_shot": True}), task)
    with pytest.raises(InputError, match=f"needs a spans task, like toy, but source is a {task_type} task"):
        run_baseline("transformer", make_task("spans"), options=options)


@pytest.mark.parametrize(
    ("system", "task_type", "options", "message"),
    [
        ("transformer", "spans", {"head": "cls"}, "Omit --head"),
        ("transformer", "regression", {"class_weights": True}, "--class-weights does not apply"),
        ("embedding-svm", "spans", {}, "Use ngram-svm or transformer"),
    ],
)
def test_settings_that_do_not_fit_the_type_are_rejected(fast_options, system, task_type, options, message):
    with pytest.raises(InputError, match=message):
        run_baseline(system, make_task(task_type), options=get_options(system, fast_options) | options)
