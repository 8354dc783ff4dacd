import pytest

from baselines.neural.models import packed_layers
from tests.baselines.fixtures import invoke_cli


@pytest.fixture(autouse=True)
def shrink_workload(monkeypatch):
    settings = {"hidden_size": 48, "num_hidden_layers": 2, "intermediate_size": 64, "initializer_range": 0.08}
    monkeypatch.setattr("baselines.neural.device_check.ENCODER_SETTINGS", settings)
    monkeypatch.setattr("baselines.neural.device_check._measure_rate", lambda function, _: (function(), 1)[1])


def test_the_default_device_computes_the_cpus_gradients():
    result = invoke_cli("check-device")
    assert result.exit_code == 0, result.output
    assert "Training:        16 posts per second" in result.stdout


def test_a_device_with_a_wrong_attention_kernel_fails(monkeypatch):
    compute_attention = packed_layers._compute_attention

    def ignore_mask_in_half_precision(attention, projections, mask, training):
        return compute_attention(
            attention, projections, mask | (projections[0].dtype.itemsize == 2), training
        )

    arguments = ["check-device", "--device", "cpu", "--precision", "bfloat16"]
    assert invoke_cli(*arguments).exit_code == 0
    monkeypatch.setattr(packed_layers, "_compute_attention", ignore_mask_in_half_precision)
    result = invoke_cli(*arguments)
    assert result.exit_code == 1 and "gradients differ" in result.stderr, result.output
