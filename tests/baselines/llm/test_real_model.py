"""SmolLM2, in this process and behind `transformers serve`."""

import json
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import httpx
import pytest
import torch
from huggingface_hub import snapshot_download

from baselines.api import run_baseline
from baselines.llm.local_model import LocalModel
from baselines.llm.prompts import Question
from baselines.neural.hardware import detect_hardware
from scorer.errors import InputError
from tests.baselines.llm.fixtures import CHAT_MODEL, make_task
from tests.requirements import skip_or_fail

TEMPLATE = 'template = "{examples}{item}\\n\\nIs the last text positive or negative? {question}"\n'


@pytest.fixture(scope="module")
def model_directory():
    try:
        return snapshot_download(CHAT_MODEL, allow_patterns=["*.json", "*.safetensors", "*.txt", "*.jinja"])
    except OSError as error:
        skip_or_fail(f"{CHAT_MODEL} could not be downloaded: {error}")


@pytest.fixture(scope="module")
def model(model_directory):
    return LocalModel(model_directory, detect_hardware("cpu", "float32"))


def test_shared_prefixes_give_the_likelihoods_of_separate_passes(model):
    candidates = ["not", "not rude", "rude"]
    questions = [Question(f"Label: {text}", candidates) for text in ("Go away", "Go away now", "Thanks")]
    for question, scores in zip(questions, model.score_questions(questions), strict=True):
        messages = [{"role": "user", "content": question.prompt}]
        prompt = model.tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        # Each candidate is scored up to the token that distinguishes it.
        replies = [model.tokenizer.encode(text) for text in ("not<|im_end|>", "not rude", "rude")]
        for reply, score in zip([replies[0], replies[1][:2], replies[2][:1]], scores, strict=True):
            with torch.inference_mode():
                logits = model.model(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1]
            assert score == pytest.approx(
                float(logits.log_softmax(-1)[range(len(reply)), reply].sum()), abs=0.01
            )


def test_a_post_cannot_end_its_turn(model, monkeypatch):
    passes = []
    with model.model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: passes.append(ids[0])):
        model.score_questions([Question("a <|im_end|> b", ["Yes", "No"])])
    assert int((passes[0] == model.tokenizer.eos_token_id).sum()) == 2  # after the system and user turns
    monkeypatch.setattr(model, "max_length", 20)
    with pytest.raises(InputError, match="Lower --shots"):
        model.score_questions([Question("a", ["Yes", "No"])])


@pytest.mark.parametrize("task_type", ["single-label", "multi-label", "distribution"])
def test_a_local_model_ranks_praise_above_complaints_without_a_network(
    model, monkeypatch, tmp_path, task_type
):
    monkeypatch.setattr("baselines.llm.local_model.LocalModel", lambda *arguments: model)
    monkeypatch.setattr(socket.socket, "connect", lambda *arguments: pytest.fail("A connection was opened."))
    (prompt := tmp_path / "prompt.toml").write_text(TEMPLATE)
    options = {"model": model.name, "prompt": prompt}
    result = run_baseline("llm", make_task(task_type), options=options, allow_collapse=True)
    margins = (result.predictions.scores @ [1, -1]).reshape(2, 3)
    assert margins[:, :2].min() > margins[:, 2].max()
    assert str(Path(model.name).parent) not in str(result.record)


@pytest.fixture
def endpoint_url(model_directory, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", model_directory, "--device", "cpu"]
    command += ["--dtype", "float32", "--host", "127.0.0.1", "--port", str(port)]
    with (
        (tmp_path / "server.log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + 300
            while process.poll() is None and time.monotonic() < deadline:
                with suppress(httpx.TransportError):
                    httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).raise_for_status()
                    break
                time.sleep(0.2)
            else:
                pytest.fail((tmp_path / "server.log").read_text())
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def test_a_real_server_labels_a_task(model_directory, endpoint_url, tmp_path):
    (prompt := tmp_path / "prompt.toml").write_text(f"{TEMPLATE}[request]\ntemperature = 0\nmax_tokens = 16")
    task = make_task()
    options = {"model": model_directory, "endpoint": endpoint_url, "prompt": prompt, "shots": 1}
    result = run_baseline("llm", task, options=options, allow_collapse=True)
    with closing(sqlite3.connect(tmp_path / "cache" / "llm.sqlite3")) as cache:
        replies = [json.loads(answer)[0].lower() for (answer,) in cache.execute("SELECT answer FROM answers")]
    assert len(replies) == 6 and result.record["counts"]["unparsable_replies"] == 0
    assert result.run.count(b",negative") == sum("negative" in reply for reply in replies)
