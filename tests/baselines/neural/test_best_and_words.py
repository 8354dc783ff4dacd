from pathlib import Path

import numpy as np
import pytest

from baselines.api import run_baseline
from baselines.core.examples import load_training_examples
from baselines.core.system import TrainingJob
from baselines.neural.training.context import open_training_context
from baselines.neural.training.fine_tuner import FineTuner
from baselines.papers.neural import NEURAL_EXPERIMENTS
from baselines.registry import get_system
from baselines.saved import load_model
from data_splits.catalogue.entries import find_entry, read_catalogue
from tests.baselines.neural.fixtures import (
    NEUTRAL_WORDS,
    OFFENSIVE_WORDS,
    UNSEEN_WORDS,
    compute_accuracy,
    make_toy_task,
    save_encoder,
)


@pytest.mark.parametrize("name", ["mlp", "lstm", "bilstm"])
def test_a_word_network_learns_and_round_trips(tmp_path, task, name):
    result = run_baseline(name, task, options={"learning_rate": 0.02}, save=tmp_path / "model")
    assert compute_accuracy(result, task) > 0.95
    texts = [*task.split("test").texts[:5], "", f"नवीन {UNSEEN_WORDS[0]}"]
    batch_scores = result.training.model.decision_scores(texts)
    model = load_model(tmp_path / "model").model
    np.testing.assert_allclose([model.decision_scores([text])[0] for text in texts], batch_scores, atol=1e-4)


def test_pretrained_vectors_cover_words_unseen_in_training(tmp_path, task):
    rng = np.random.default_rng(0)
    signs = dict.fromkeys([*NEUTRAL_WORDS, UNSEEN_WORDS[0]], -1) | dict.fromkeys(
        [*OFFENSIVE_WORDS, UNSEEN_WORDS[1]], 1
    )
    lines = [" ".join(map(str, [word, sign, *rng.normal(0, 0.1, 3)])) for word, sign in signs.items()]
    (tmp_path / "words.vec").write_text("\n".join([f"{len(lines)} 4", *lines]) + "\n")
    run_baseline(
        "mlp", task, options={"vectors": tmp_path / "words.vec", "epochs": 5}, save=tmp_path / "model"
    )
    assert load_model(tmp_path / "model").predict(UNSEEN_WORDS) == ["NOT", "OFF"]


def test_best_averages_independent_members_and_round_trips(tmp_path, task, fast_options):
    options = fast_options | {
        "model": [fast_options["model"]],
        "frozen_layers": 0,
        "head": "cls",
    }
    result = run_baseline("best", task, options=options, save=tmp_path / "model")
    assert compute_accuracy(result, task) > 0.95
    assert result.record["settings"]["held_out_alone"]["transformers"] > 0.9
    first, second = result.training.model.transformers[0].members
    assert not first["head.output.weight"].equal(second["head.output.weight"])
    texts = task.split("test").texts
    loaded = load_model(tmp_path / "model").model
    # The loaded copy may work in half precision.
    np.testing.assert_allclose(
        loaded.decision_scores(texts), result.training.model.decision_scores(texts), atol=0.3
    )


def test_best_keeps_its_held_out_posts_out_of_the_source(tmp_path, task, fast_options):
    make_toy_task("copy").save(tmp_path / "copy")
    options = fast_options | {
        "model": [fast_options["model"]] * 2,
        "members": 1,
        "transfer_from": tmp_path / "copy",
        "head": "cls",
    }
    result = run_baseline("best", task, options=options)
    assert result.record["settings"]["transfer"]["dropped"] > len(task.split("dev")) + 25
    assert "after training on copy" in result.record["summary"]
    assert compute_accuracy(result, task) > 0.95


def test_best_keeps_the_last_epoch_unless_asked_to_stop_early(task, fast_options):
    def count_dev_checks(**options):
        lines = []
        options = fast_options | {"model": [fast_options["model"]], "members": 1} | options
        result = run_baseline("best", task, options=options, progress=lines.append)
        checks = sum("dev loss" in line for line in lines)
        assert ("select the epochs" in result.training.held_out.source) == (checks > 1)
        return checks, result.record["settings"]["encoders"][0]

    checks, encoder = count_dev_checks()
    assert (checks, encoder["best_step"]) == (1, encoder["steps"])
    assert count_dev_checks(patience=5)[0] == fast_options["epochs"]


@pytest.mark.parametrize(
    ("options", "shape"), [({}, (16, 8)), ({"layers": 4}, (4, 2)), ({"frozen_layers": 0}, (16, 0))]
)
def test_options_override_the_presets_layers_and_frozen_layers(tmp_path, task, options, shape):
    directory = Path(save_encoder(tmp_path / "xlmr-large-16", layers=17))
    job = TrainingJob(
        task.info, *load_training_examples(task), options=get_system("transformer").resolve_options(options)
    )
    with open_training_context(job) as context:
        settings = FineTuner(directory, job, context).get_settings()
    assert (settings["layers"], settings["frozen_layers"]) == shape


@pytest.mark.parametrize("row", NEURAL_EXPERIMENTS, ids=lambda row: row.name)
def test_every_experiment_has_valid_options_and_tasks(row):
    options = get_system(row.system).resolve_options({**row.options, **row.task_options})
    if row.system == "transformer":  # none of Podium's own defaults may change a paper's recipe
        assert (options["calibrate"], options["refit"], options["frozen_layers"]) == (False, False, 0)
        assert options["head"] != "auto" and options["model"] in ("xlmr-large", "mbert", "robert")
    for name in (row.task, *row.task_options.values()):
        assert find_entry(name, read_catalogue(None))
