import json
import re
import shutil

import numpy as np
import pytest
import torch

from baselines.api import run_baseline
from baselines.core.collapse import CollapseError
from baselines.neural.models.encoder_network import PackedNetwork
from baselines.neural.models.pretrained import load_encoder
from baselines.saved import load_model
from scorer.errors import InputError
from scorer.task import Split
from tests.baselines.neural.fixtures import (
    NEUTRAL_WORDS,
    OFFENSIVE_WORDS,
    UNSEEN_WORDS,
    compute_accuracy,
    make_split,
    make_toy_task,
    save_encoder,
)

PLAIN_OPTIONS = {"calibrate": False, "refit": False}


@pytest.fixture(scope="module")
def saved_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("saved") / "model"


@pytest.fixture(scope="module")
def default_result(task, fast_options, saved_directory):
    return run_baseline("transformer", task, options=fast_options, save=saved_directory)


@pytest.fixture
def model_directory(default_result, saved_directory, tmp_path):
    return shutil.copytree(saved_directory, tmp_path / "model")


def test_the_default_transformer_learns(default_result, task):
    assert compute_accuracy(default_result, task) > 0.95


@pytest.mark.parametrize(
    "options",
    [
        {"head": "mlp"},
        {"head": "cnn"},
        {"head": "cls"},
        {"precision": "bfloat16"},
        {"precision": "float16"},
        {"layers": 1},
    ],
    ids=str,
)
def test_every_head_and_precision_learns(task, fast_options, options):
    assert compute_accuracy(run_baseline("transformer", task, options=fast_options | options), task) > 0.9


@pytest.mark.parametrize("family", ["distilbert", "albert", "electra", "modernbert"])
def test_other_encoder_architectures_learn(tmp_path, task, fast_options, family):
    options = fast_options | {"model": save_encoder(tmp_path, family), "head": "mlp", "precision": "bfloat16"}
    assert compute_accuracy(run_baseline("transformer", task, options=options), task) > 0.9


def test_frozen_layers_stay_as_pretrained(task, fast_options, encoder):
    options = fast_options | {"frozen_layers": 1, "head": "mlp", "epochs": 8}
    result = run_baseline("transformer", task, options=options)
    before, after = load_encoder(encoder)[0].state_dict(), result.training.model.network.encoder.state_dict()
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed and all(name.startswith("encoder.layer.1.") for name in changed)
    assert compute_accuracy(result, task) > 0.85


def test_the_seed_determines_the_result(default_result, task, fast_options):
    same, other = (run_baseline("transformer", task, seed=seed, options=fast_options) for seed in (0, 1))
    assert np.array_equal(same.training.held_out.scores, default_result.training.held_out.scores)
    assert not np.array_equal(other.training.held_out.scores, default_result.training.held_out.scores)


def test_early_stopping_restores_the_best_weights(fast_options):
    dev = make_split(45, "dev")
    noisy_labels = ["OFF" if row % 3 == 1 and row < 30 else label for row, label in enumerate(dev.labels)]
    task = make_toy_task(dev=Split(dev.ids, dev.texts, noisy_labels))
    options = (
        fast_options | {"epochs": 30, "monitor": "loss", "check_every": 12, "patience": 2} | PLAIN_OPTIONS
    )
    training = run_baseline("transformer", task, options=options).training
    assert training.settings["steps"] == training.settings["best_step"] + 24 < 360
    best = torch.from_numpy(training.held_out.scores).log_softmax(1)
    np.testing.assert_allclose(training.model.decision_scores(dev.texts), best, atol=1e-5)


def test_class_weights_favour_the_rare_class_on_ambiguous_texts(fast_options):
    texts = NEUTRAL_WORDS[:2] * 96
    labels = ["OFF", *["NOT"] * 5] * 32
    split = Split([str(row) for row in range(192)], texts, labels)
    task = make_toy_task(train=split, dev=Split([f"d{row}" for row in split.ids], texts, labels))
    options = fast_options | {"class_weights": True, "monitor": "loss"} | PLAIN_OPTIONS
    model = run_baseline("transformer", task, split=None, options=options).training.model
    assert np.exp(model.decision_scores([NEUTRAL_WORDS[0]]))[0, 1] > 0.55


def test_the_search_keeps_the_best_batch_size(task, fast_options):
    lines = []
    options = fast_options | {"search": True, "epochs": 2} | PLAIN_OPTIONS
    result = run_baseline("transformer", task, options=options, progress=lines.append)
    assert [line.split("batches of ")[1].split(",")[0] for line in lines if "batches of" in line] == [
        "8",
        "16",
        "32",
    ]
    best = max(float(line.split("Macro F1 ")[1][:6]) for line in lines if "dev loss" in line)
    assert result.record["held_out"]["macro_f1"] == pytest.approx(best, abs=1e-4)
    held_out = result.training.held_out.scores
    expected = torch.from_numpy(held_out).log_softmax(1)
    np.testing.assert_allclose(
        result.training.model.decision_scores(task.split("dev").texts), expected, atol=1e-5
    )


def test_the_refit_learns_a_word_that_only_dev_has(fast_options):
    dev = make_split(96, "dev")
    texts = [re.sub("|".join(OFFENSIVE_WORDS), UNSEEN_WORDS[0], text) for text in dev.texts]
    task = make_toy_task(dev=Split(dev.ids, texts, dev.labels))
    options = fast_options | {"batch_size": 8, "epochs": 2, "calibrate": False, "monitor": "loss"}
    plain, refitted = (
        run_baseline("transformer", task, options=options | {"refit": refit}).training
        for refit in (False, True)
    )
    assert np.array_equal(plain.held_out.scores, refitted.held_out.scores)  # the report is from before it
    before, after = (
        np.exp(result.model.decision_scores(texts[::3]))[:, 1].mean() for result in (plain, refitted)
    )
    assert before < 0.5 < after
    assert ("192 labelled" in plain.summary) and ("288 labelled" in refitted.summary)


def test_a_task_without_dev_holds_out_part_of_train(fast_options):
    task = make_toy_task(dev=None)
    result = run_baseline("transformer", task, options=fast_options)
    assert "tenth of train" in result.training.held_out.source
    assert compute_accuracy(result, task) > 0.9


def test_a_saved_model_handles_unseen_words_and_edge_cases(model_directory, default_result, task):
    model = load_model(model_directory)
    assert model.predict(task.split("test").texts) == [
        task.info.labels[index] for index in default_result.label_indices
    ]
    words = [UNSEEN_WORDS[0], NEUTRAL_WORDS[0], *OFFENSIVE_WORDS[:2], NEUTRAL_WORDS[1], "नवीन"]
    assert model.predict([" ".join(words)]) == ["OFF"]
    scores = model.model.decision_scores([*UNSEEN_WORDS, "नवीन", "", "</s>", "ban " * 5000])
    assert np.isfinite(scores).all()
    assert len(np.unique(scores[:3, 1])) == 3  # each unseen word keeps its own pretrained row


def test_the_record_contains_no_local_path(default_result, encoder):
    assert encoder not in json.dumps(default_result.record)


@pytest.mark.parametrize("file", ["head.safetensors", "transformer.json", "encoder/model.safetensors"])
def test_a_damaged_saved_model_raises_input_error(model_directory, file):
    (model_directory / file).write_bytes(b"junk")
    with pytest.raises(InputError, match=r"damaged|Cannot load"):
        load_model(model_directory)


def test_a_collapse_is_retried_and_then_rejected(fast_options):
    train = make_split(48, 0)
    task = make_toy_task(
        train=Split(train.ids, [NEUTRAL_WORDS[0]] * 48, train.labels),
        dev=Split(train.ids, [NEUTRAL_WORDS[1]] * 48, train.labels),
    )
    lines = []
    with pytest.raises(CollapseError, match="collapsed to one class 3 times"):
        run_baseline("transformer", task, options=fast_options | {"epochs": 1}, progress=lines.append)
    assert sum("Retrying" in line for line in lines) == 2


def test_running_out_of_memory_raises_input_error(task, fast_options, monkeypatch):
    monkeypatch.setattr(PackedNetwork, "forward", lambda self, batch: torch.empty(1 << 60, dtype=torch.uint8))
    with pytest.raises(InputError, match=r"out of memory.*--batch-size"):
        run_baseline("transformer", task, options=fast_options)


@pytest.mark.parametrize(
    ("removed", "message"), [("*", "Cannot load"), ("model.*", "Cannot load"), ("tokenizer*", "tokenizer")]
)
def test_an_incomplete_model_directory_is_rejected(tmp_path, task, encoder, removed, message):
    shutil.copytree(encoder, tmp_path / "copy", ignore=shutil.ignore_patterns(removed))
    with pytest.raises(InputError, match=message):
        run_baseline("transformer", task, options={"model": str(tmp_path / "copy")})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "/no/such/directory"}, "Cannot load the model /no/such/directory"),
        ({"frozen_layers": 2}, "at most 1"),
        ({"layers": 3}, "has only 2"),
        ({"zero_shot": True}, "--transfer-from"),
    ],
)
def test_invalid_options_are_named_in_the_error(task, fast_options, options, message):
    with pytest.raises(InputError, match=message):
        run_baseline("transformer", task, options=fast_options | options)
