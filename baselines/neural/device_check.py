"""Compare a device's gradients with the CPU's and time it, on random weights of XLM-R base's shape."""

import copy
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import XLMRobertaConfig, XLMRobertaModel

from baselines.neural.hardware import Hardware
from baselines.neural.inference.logits import compute_logits
from baselines.neural.models.batches import Batch
from baselines.neural.models.encoder_network import PackedNetwork
from baselines.neural.models.heads import FirstTokenHead
from baselines.neural.models.network import use_working_precision
from baselines.neural.models.snapshots import find_used_rows
from baselines.neural.training.optimizer import Optimizer
from baselines.neural.training.schedule import Schedule

BATCH_SIZE = 16
VOCABULARY_SIZE = 8000  # about as many rows of the embedding table as a task uses
ENCODER_SETTINGS: dict[str, Any] = {"hidden_size": 768, "num_hidden_layers": 12, "intermediate_size": 3072}
MEAN_LENGTH = 26  # tokens in a MOLD tweet
TIMING_SECONDS = 3.0
# Rounding alone gives about 0.003 in float16 and 0.024 in bfloat16; a wrong attention mask gives 0.7.
MAX_RELATIVE_ERRORS = {torch.float32: 0.01, torch.float16: 0.02, torch.bfloat16: 0.1}


@dataclass(frozen=True)
class DeviceReport:
    relative_error: float  # of the gradient of all weights, against the CPU's in float32
    max_relative_error: float
    training_posts_per_second: float
    prediction_posts_per_second: float

    @property
    def is_correct(self) -> bool:
        return self.relative_error <= self.max_relative_error


def check_device(hardware: Hardware) -> DeviceReport:
    cpu = Hardware(torch.device("cpu"), torch.float32)
    cpu.seed(0)
    config = XLMRobertaConfig(vocab_size=VOCABULARY_SIZE, **ENCODER_SETTINGS)
    encoder = XLMRobertaModel(config, add_pooling_layer=False)
    reference = PackedNetwork(encoder, FirstTokenHead(config.hidden_size, 2, 128), cpu).eval()
    network = copy.deepcopy(reference).to(hardware.device)
    network.hardware = hardware
    lengths = np.random.default_rng(0).normal(MEAN_LENGTH, MEAN_LENGTH / 3, 2048).clip(3, 128).astype(int)
    texts = [torch.randint(4, VOCABULARY_SIZE, (length,)) for length in lengths.tolist()]
    batch = texts[:BATCH_SIZE]

    with _create_optimizer(reference, batch) as optimizer:
        expected = _compute_gradient(reference, optimizer, batch)
    with _create_optimizer(network, batch) as optimizer:
        actual = _compute_gradient(network, optimizer, batch)
        network.train()

        def run_step() -> None:
            optimizer.compute_gradients(lambda: _compute_loss(network, batch))
            optimizer.step(1.0)

        steps_per_second = _measure_rate(run_step, hardware)
        prediction_texts = batch if hardware.device.type == "cpu" else texts
        calls_per_second = _measure_rate(
            lambda: compute_logits(network, prediction_texts, hardware), hardware
        )
    return DeviceReport(
        float((actual - expected).norm() / expected.norm()),
        MAX_RELATIVE_ERRORS[hardware.dtype],
        steps_per_second * len(batch),
        calls_per_second * len(prediction_texts),
    )


@contextmanager
def _create_optimizer(network: PackedNetwork, texts: Sequence[Tensor]) -> Iterator[Optimizer]:
    with use_working_precision(network, network.hardware.dtype) as originals:
        yield Optimizer(network, originals, find_used_rows(texts), Schedule(), network.hardware)


def _compute_loss(network: PackedNetwork, texts: Sequence[Tensor]) -> Tensor:
    scores = network(Batch(texts, network.hardware.device))
    return functional.cross_entropy(scores, torch.arange(len(texts), device=scores.device) % 2)


def _compute_gradient(network: PackedNetwork, optimizer: Optimizer, texts: Sequence[Tensor]) -> Tensor:
    """Return the unscaled gradient on the CPU, in the order of `network.parameters()`."""
    optimizer.compute_gradients(lambda: _compute_loss(network, texts))
    views = [optimizer.gradient_views[weight].flatten() for weight in network.parameters()]
    return torch.cat(views).cpu() / optimizer.scaler.get_scale()


def _measure_rate(function: Callable[[], object], hardware: Hardware) -> float:
    """Return calls per second, after one call that warms up."""
    synchronize = torch.get_device_module(hardware.device).synchronize
    function()
    synchronize()
    start, call_count = time.perf_counter(), 0
    while not call_count or time.perf_counter() - start < TIMING_SECONDS:
        function()
        call_count += 1
    synchronize()
    return call_count / (time.perf_counter() - start)
