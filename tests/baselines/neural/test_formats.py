"""Models saved in each released format still open and give the scores that they gave."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from baselines.saved import load_model

FORMATS = Path(__file__).parent / "formats"


@pytest.mark.parametrize("name", ["best-1", "best-2", "transformer-2"])
def test_a_recorded_model_gives_the_same_scores(monkeypatch, name):
    """best-2 is a regression on line pairs, with embedding-svm inside. transformer-2 predicts spans."""
    monkeypatch.setattr("baselines.neural.hardware.select_dtype", lambda device: torch.float32)
    expected = json.loads((FORMATS / f"{name}.json").read_bytes())
    scores = load_model(FORMATS / name).model.decision_scores(list(expected))
    np.testing.assert_allclose(scores, np.vstack(list(expected.values())), atol=1e-3, rtol=1e-4)
