"""Prediction of several batches in parallel threads."""

import threading

import numpy as np
import pytest
import torch

from baselines.neural.hardware import Hardware, detect_hardware
from baselines.neural.inference.transformer_model import Architecture, TransformerModel
from tests.baselines.neural.fixtures import make_split, save_encoder

CPU = detect_hardware("cpu", "float32")
TEXTS = make_split(256, "unseen").texts


def build_untrained_model(directory, head="cls"):
    name = save_encoder(directory, layers=3, initializer_range=0.2)
    return TransformerModel.from_pretrained(name, Architecture(head, 3, 64, None, 0), CPU)


@pytest.fixture
def two_threads(monkeypatch):
    monkeypatch.setattr(Hardware, "prediction_batch_tokens", 64)
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


def test_parallel_batches_give_the_same_scores(tmp_path, two_threads):
    model, threads = build_untrained_model(tmp_path), set()
    unbatched = np.concatenate([model.decision_scores([text]) for text in TEXTS])
    model.network.register_forward_pre_hook(lambda *_: threads.add(threading.current_thread()))
    np.testing.assert_allclose(model.decision_scores(TEXTS), unbatched, atol=1e-4)
    assert threads and threading.current_thread() not in threads
    assert torch.get_num_threads() == 2


def test_an_error_in_one_batch_propagates_and_restores_the_thread_count(tmp_path, two_threads):
    model = build_untrained_model(tmp_path)
    model.network.register_forward_pre_hook(lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.decision_scores(TEXTS)
    assert torch.get_num_threads() == 2
