"""Interruptions, several processes, and missing libraries."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest
from safetensors.torch import load_file

from baselines.api import run_baseline
from baselines.core.checkpoint_files import remove_checkpoints
from baselines.neural.hardware import Hardware
from baselines.neural.models import checkpoints, encoder_network, output_cache, packed_layers
from baselines.neural.models.encoder_network import PackedNetwork
from baselines.neural.training.optimizer import Optimizer
from tests.baselines.neural.fixtures import make_toy_task, save_encoder

STEP_COUNT = 3 * 12 + 6  # three epochs and the refit


def interrupt_at_step(monkeypatch, step_number, interruption):
    """Return a list that gets one entry per optimizer step."""
    step, steps = Optimizer.step, []

    def count_step(self, *arguments):
        steps.append(None)
        if len(steps) == step_number:
            interruption()
        step(self, *arguments)

    monkeypatch.setattr(Optimizer, "step", count_step)
    return steps


def simulate_crash():
    raise SystemExit


@pytest.mark.parametrize(
    "interruption", [lambda: signal.raise_signal(signal.SIGINT), simulate_crash], ids=["ctrl-c", "crash"]
)
def test_a_resumed_run_equals_an_uninterrupted_one(tmp_path, task, fast_options, monkeypatch, interruption):
    options = fast_options | {"precision": "bfloat16", "epochs": 3}
    uninterrupted = run_baseline("transformer", task, options=options).training
    if interruption is simulate_crash:
        monkeypatch.setattr(checkpoints, "SAVE_INTERVAL_SECONDS", 0)
    steps = interrupt_at_step(monkeypatch, 17, interruption)
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises((KeyboardInterrupt, SystemExit)):
            run_baseline("transformer", task, options=options, checkpoint_directory=tmp_path)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    resumed = run_baseline("transformer", task, options=options, checkpoint_directory=tmp_path).training
    assert len(steps) == STEP_COUNT + (interruption is simulate_crash)
    texts = task.split("test").texts
    assert np.array_equal(resumed.model.decision_scores(texts), uninterrupted.model.decision_scores(texts))


def test_a_checkpoint_is_reused_only_for_identical_inputs(tmp_path, task, fast_options, monkeypatch):
    steps = interrupt_at_step(monkeypatch, 0, None)

    def count_steps(task, **changes):
        steps.clear()
        run_baseline(
            "transformer", task, options=fast_options | {"epochs": 3} | changes, checkpoint_directory=tmp_path
        )
        return len(steps)

    assert [count_steps(task), count_steps(task)] == [STEP_COUNT, 0]
    assert [count_steps(task, learning_rate=2e-3), count_steps(make_toy_task(seed=1))] == [STEP_COUNT] * 2
    for path in tmp_path.iterdir():
        path.write_bytes(b"damaged")
    assert count_steps(task) == STEP_COUNT
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / ".temporary").mkdir()
    (tmp_path / ".temporary/checkpoint-partial.pt").write_bytes(b"left by a kill")
    remove_checkpoints(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("system", ["transformer", "embedding-svm"])
def test_resuming_reads_the_frozen_layers_from_the_checkpoints(tmp_path, task, encoder, monkeypatch, system):
    embed_tokens, text_counts = packed_layers.embed_tokens, []

    def count_texts(encoder, batch, *arguments, **settings):
        text_counts.append(len(batch))
        if len(text_counts) == crash_batch:
            simulate_crash()
        return embed_tokens(encoder, batch, *arguments, **settings)

    def train(directory):
        text_counts.clear()
        return run_baseline(
            system, task, split=None, options=options, checkpoint_directory=directory
        ).training

    monkeypatch.setattr(packed_layers, "embed_tokens", count_texts)
    monkeypatch.setattr(output_cache, "CHUNK_TOKENS", 256)
    monkeypatch.setattr(Hardware, "prediction_batch_tokens", 256)
    monkeypatch.setattr(PackedNetwork, "calibrate_head", lambda self, texts: None)
    options = {"model": [encoder]}
    if system == "transformer":
        options = {"model": encoder, "frozen_layers": 1, "learning_rate": 1e-2, "epochs": 3}
    crash_batch = None
    expected, all_counts = train(None), list(text_counts)
    monkeypatch.setattr(encoder_network, "MAX_CACHE_BYTES", 0)  # only the disk can hold the states
    crash_batch = 6
    with pytest.raises(SystemExit):
        train(tmp_path)
    crash_batch = None
    assert np.array_equal(train(tmp_path).held_out.scores, expected.held_out.scores)
    assert text_counts == all_counts[5:] != []


def test_two_processes_train_the_same_model_as_one(tmp_path, monkeypatch):
    directory = save_encoder(tmp_path / "encoder")
    config = json.loads((tmp_path / "encoder/config.json").read_text())
    config |= {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    (tmp_path / "encoder/config.json").write_text(json.dumps(config))
    # Each process draws its own dropout, so the head's is switched off too.
    script = tmp_path / "main.py"
    script.write_text(
        "import torch\ntorch.nn.Dropout.forward = lambda self, values: values\n"
        "from baselines.cli import main\nmain()\n"
    )
    monkeypatch.setattr("torch.nn.Dropout.forward", lambda self, values: values)
    task = make_toy_task(size=97)
    task.save(tmp_path / "task")
    options = {
        "model": directory,
        "epochs": 5,
        "learning_rate": 1e-2,
        "device": "cpu",
        "precision": "float32",
    }
    single_process = run_baseline("transformer", task, options=options)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launch += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [script, "run", "transformer", "task", "--out=run.csv", "--save=model", "--json", *flags]
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    process = subprocess.run(
        [sys.executable, *launch, *command], cwd=tmp_path, capture_output=True, text=True, timeout=300
    )
    assert process.returncode == 0, process.stderr
    assert json.loads(process.stdout)["settings"]["hardware"].startswith("2 x cpu")
    assert (tmp_path / "run.csv").read_bytes() == single_process.run
    head = load_file(tmp_path / "model/head.safetensors")["output.weight"]
    np.testing.assert_allclose(
        head, single_process.training.model.network.head.output.weight.detach(), atol=1e-4
    )
    assert not (tmp_path / "run.csv.work").exists()


def run_without_libraries(libraries, directory, *arguments):
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({libraries})); from baselines.cli import main; main()"
    )
    return subprocess.run(
        [sys.executable, "-c", code, *arguments], cwd=directory, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    "command", ["run transformer task --out=out", "few-shot task --out=out", "check-device"]
)
def test_missing_torch_gives_an_error_message_without_a_traceback(tmp_path, task, command):
    task.save(tmp_path / "task")
    process = run_without_libraries(["torch"], tmp_path, *command.split())
    assert process.returncode == 1
    assert "need torch" in process.stderr and "Traceback" not in process.stderr


def test_a_transformer_needs_neither_fasttext_nor_flask_nor_hidden_labels(tmp_path, task, encoder):
    task.save(tmp_path / "task")
    (tmp_path / "task/hidden/test.csv").unlink()
    flags = ["--out=run.csv", f"--model={encoder}", "--learning-rate=1e-2", "--epochs=3"]
    process = run_without_libraries(["fasttext", "flask"], tmp_path, "run", "transformer", "task", *flags)
    assert process.returncode == 0, process.stderr
    assert "Epoch 3 of 3" in process.stderr
    assert len((tmp_path / "run.csv").read_text().splitlines()) == 61
