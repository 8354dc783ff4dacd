"""The fast path must match Hugging Face's forward pass and plain AdamW."""

import copy

import numpy as np
import pytest
import torch
from torch.nn import functional

from baselines.core.progress import ignore_progress
from baselines.neural.hardware import detect_hardware
from baselines.neural.inference.logits import compute_logits
from baselines.neural.inference.transformer_model import Architecture, TransformerModel
from baselines.neural.models.batches import Batch, shuffle_into_batches
from baselines.neural.models.dropout import apply_dropout
from baselines.neural.models.encoder_network import EncoderNetwork, PackedNetwork
from baselines.neural.models.network import use_working_precision
from baselines.neural.models.packed_layers import PACKED_MODEL_TYPES
from baselines.neural.models.snapshots import find_used_rows
from baselines.neural.training.optimizer import Optimizer
from baselines.neural.training.schedule import Schedule
from tests.baselines.neural.fixtures import NEUTRAL_WORDS, UNSEEN_WORDS, make_split, save_encoder

CPU = detect_hardware("cpu", "float32")
TEXTS = ["", NEUTRAL_WORDS[0], " ".join(NEUTRAL_WORDS * 2), *make_split(9, 0).texts]


def build_network(directory, family="xlm-roberta", head="cls", frozen=0, hardware=CPU):
    # Large initial weights make the outputs sensitive to the attention mask.
    name = save_encoder(directory, family, layers=3, initializer_range=0.2)
    model = TransformerModel.from_pretrained(name, Architecture(head, 3, 64, None, frozen), hardware)
    return model.network.eval(), model.encode(TEXTS).sequences


def copy_as_unpacked(network, hardware=CPU):
    return EncoderNetwork(copy.deepcopy(network.encoder), copy.deepcopy(network.head), hardware).eval()


@pytest.mark.parametrize(
    ("family", "head"),
    [*((f, "cls") for f in PACKED_MODEL_TYPES), ("bert", "mlp"), ("roberta", "cnn"), ("bert", "token")],
)
def test_packed_outputs_and_gradients_are_those_of_transformers(tmp_path, family, head):
    packed, texts = build_network(tmp_path, family, head)
    assert isinstance(packed, PackedNetwork)
    reference, batch = copy_as_unpacked(packed), Batch(texts, CPU.device)
    torch.testing.assert_close(packed(batch), reference(batch), atol=1e-5, rtol=1e-4)
    for network in (packed, reference):
        network(batch).square().sum().backward()
    for actual, expected in zip(packed.parameters(), reference.parameters(), strict=True):
        torch.testing.assert_close(actual.grad, expected.grad, atol=1e-4, rtol=1e-3)


def test_the_attention_kernel_for_gpus_gives_the_same_outputs(tmp_path, monkeypatch):
    network, texts = build_network(tmp_path)
    expected = compute_logits(network, texts, CPU)
    monkeypatch.setattr("baselines.neural.models.packed_layers.FUSED_ATTENTION_DEVICES", ("cpu",))
    torch.testing.assert_close(compute_logits(network, texts, CPU), expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("family", "head"),
    [("bert", "cls"), ("bert", "cnn"), ("bert", "max"), ("distilbert", "mlp"), ("distilbert", "max")],
)
def test_scores_do_not_depend_on_other_texts_in_the_batch(tmp_path, family, head):
    network, texts = build_network(tmp_path, family, head)
    network.calibrate_head(texts)
    unbatched = torch.cat([compute_logits(network, [text], CPU) for text in texts])
    torch.testing.assert_close(compute_logits(network, texts, CPU), unbatched, atol=1e-5, rtol=1e-4)


def test_cached_frozen_layers_give_the_same_outputs(tmp_path):
    network, texts = build_network(tmp_path, frozen=2)
    cached = network.precompute_inputs(texts, ignore_progress)
    assert cached[0].is_floating_point()
    expected = compute_logits(copy_as_unpacked(network), texts, CPU)
    torch.testing.assert_close(compute_logits(network, cached, CPU), expected, atol=1e-5, rtol=1e-4)


def test_half_precision_is_close_and_restores_the_weights(tmp_path):
    half = detect_hardware("cpu", "bfloat16")
    network, texts = build_network(tmp_path, hardware=half)
    before, exact = copy.deepcopy(network.state_dict()), compute_logits(network, texts, CPU)
    rounded = compute_logits(network, texts, half)
    assert 0 < (rounded - exact).abs().max() < 0.1
    torch.testing.assert_close(network.state_dict(), before, atol=0, rtol=0)


@pytest.mark.parametrize("family", ["xlm-roberta", "distilbert"])
def test_training_only_used_rows_equals_adamw_on_all_weights(tmp_path, family):
    network, texts = build_network(tmp_path, family)
    reference, batch = copy_as_unpacked(network), Batch(texts, CPU.device)
    label_indices = torch.arange(len(texts)) % 3
    adam = torch.optim.AdamW(reference.parameters(), 1e-3, weight_decay=0)
    rows = find_used_rows(texts)
    assert len(rows) <= network.get_embedding_table().num_embeddings - len(UNSEEN_WORDS)
    with use_working_precision(network, CPU.dtype) as originals:
        optimizer = Optimizer(network, originals, rows, Schedule(learning_rate=1e-3, weight_decay=0), CPU)
        for _ in range(3):
            optimizer.compute_gradients(lambda: functional.cross_entropy(network(batch), label_indices))
            optimizer.step(1.0)
            functional.cross_entropy(reference(batch), label_indices).backward()
            torch.nn.utils.clip_grad_norm_(reference.parameters(), 1.0)
            adam.step()
            adam.zero_grad()
    torch.testing.assert_close(
        network.get_embedding_table().weight, reference.get_embedding_table().weight, atol=1e-4, rtol=0
    )
    torch.testing.assert_close(network(batch), reference(batch), atol=1e-3, rtol=0)


def test_dropout_has_the_requested_rate_and_a_new_mask_per_call():
    torch.manual_seed(0)
    ones = torch.ones(200, 500)
    first, second = apply_dropout(ones, 0.1, True), apply_dropout(ones, 0.1, True)
    assert float((first == 0).float().mean()) == pytest.approx(0.1, abs=0.005)
    assert float(first.mean()) == pytest.approx(1, abs=0.01)
    assert float(((first == 0) & (second == 0)).float().mean()) == pytest.approx(0.01, abs=0.003)
    assert apply_dropout(ones, 0.1, False) is ones


def test_each_epoch_sees_every_post_once_in_a_new_order():
    first, second = (shuffle_into_batches(50, 16, 0, epoch) for epoch in (0, 1))
    assert sorted(np.concatenate(first)) == list(range(50))
    assert max(map(len, first)) <= 16
    assert list(np.concatenate(first)) != list(np.concatenate(second))


@pytest.mark.parametrize(("major", "dtype"), [(9, torch.bfloat16), (7, torch.float16), (6, torch.float32)])
def test_cuda_dtype_follows_compute_capability(monkeypatch, major, dtype):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (major, 0))
    hardware = detect_hardware()
    assert (hardware.device.type, hardware.dtype) == ("cuda", dtype)


@pytest.mark.parametrize(
    ("mps", "capabilities", "expected"),
    [
        (True, {}, ("mps", torch.float32)),
        (False, {"avx2": True}, ("cpu", torch.float32)),
        (False, {"avx512_bf16": True}, ("cpu", torch.bfloat16)),
    ],
)
def test_without_cuda_half_precision_needs_native_support(monkeypatch, mps, capabilities, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    hardware = detect_hardware()
    assert (hardware.device.type, hardware.dtype) == expected
