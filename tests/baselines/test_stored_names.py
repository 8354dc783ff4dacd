"""A model saved today uses the class and attribute names of model format 1."""

import json
from pathlib import Path

import pytest

from baselines.api import run_baseline
from baselines.classical.storage import load_estimator, save_estimator
from tests.baselines.fixtures import make_task

RELEASED_MODELS = Path(__file__).parents[1] / "compatibility/releases/0.1.0/models"
# Format 2 adds these, each with a default for format 1, and omits two names that nothing reads.
ADDED_NAMES = {
    ("SentenceVectors", "pooling"),
    *(("Thresholds", name) for name in ("limits", "has_classes", "peak_weight")),
}
OMITTED_NAMES = {("Thresholds", "prior"), ("Thresholds", "metric")}


def read_stored_names(directory):
    names = set()

    def collect_names(entry):
        if entry.keys() == {"class", "state"}:
            names.update((entry["class"], attribute) for attribute in entry["state"])
        return entry

    json.loads((directory / "pipeline.json").read_bytes(), object_hook=collect_names)
    return names


@pytest.mark.parametrize("name", [path.parent.name for path in RELEASED_MODELS.glob("*/pipeline.json")])
def test_a_released_model_is_saved_again_unchanged(name, tmp_path):
    save_estimator(load_estimator(RELEASED_MODELS / name), tmp_path)
    expected = (RELEASED_MODELS / name / "pipeline.json").read_bytes()
    assert (tmp_path / "pipeline.json").read_bytes() == expected


@pytest.mark.parametrize("name", ["decision-tree", "fasttext-svm", "romanian-svm"])
def test_a_new_model_has_the_released_names(name, tmp_path):
    options = {"scalings": "min-max"} if name == "fasttext-svm" else {}
    run_baseline(name, make_task(), options=options).training.model.save(tmp_path)
    assert (
        read_stored_names(tmp_path) - ADDED_NAMES == read_stored_names(RELEASED_MODELS / name) - OMITTED_NAMES
    )
