"""Seeded fuzzing and round trips of the parsers of numbers, label sets and distributions."""

import random
from contextlib import suppress

import numpy as np
import pytest

from scorer import InputError, score
from scorer.stats.evaluation import Evaluator
from scorer.tables import Table
from scorer.task_types.base import TargetColumns
from scorer.task_types.distribution import Distribution
from scorer.task_types.distribution_inference import GoldForm
from scorer.task_types.multi_label import MultiLabel
from scorer.task_types.regression import Regression
from tests.scorer.target_fixtures import build_csv

pytestmark = pytest.mark.filterwarnings("error")

FRAGMENTS = [
    *"[]{}()|,;:'\"\\ \t\n.-+_%eE012ab\0²१é\u2212",
    *("nan", "inf", "1e308", "1e-320", "0.5", "True", "null", "...", "array(", "np.float64(", "9" * 400),
]
VALID_CELLS = {
    Regression(): ["0.5", "-3", "1e-3", "tensor([0.25])", "np.float32(2.5)"],
    MultiLabel(("a", "b", "c")): ["a|b", "[]", "['a', 'c']", '["b"]', "a, c", "{'a': 1}", "[0 1 1]"],
    Distribution(("a", "b")): ["[0.5, 0.5]", "[1. 0.]", '{"a": 0.25, "b": 0.75}', "{'b': 1}", "0.1;0.9"],
}
AWKWARD_LABELS = [
    ("0", "1"),
    ("1", "0", "2"),
    ("yes", "no"),
    ("true", "false"),
    ("a", "b", "a|b", "a, b"),
    ("50%", "%r", 'say "hi"', "it's", "back\\slash"),
    ("[POS]", "(none)", "{x}", "nan", "null"),
    ("label", "score"),
    ("0.5", "-1", "010"),
    ("राग", "غضب", "怒り"),
]


def mutate_cell(cell, rng):
    for _ in range(rng.randint(1, 3)):
        start = rng.randint(0, len(cell))
        cell = cell[:start] + rng.choice(["", rng.choice(FRAGMENTS)]) + cell[start + rng.randint(0, 2) :]
    return cell


def parse_run_cells(task_type, cells):
    return task_type.parse(TargetColumns(Table(None, [cells], range(1, len(cells) + 1)), [0]))


@pytest.mark.parametrize("task_type", VALID_CELLS, ids=lambda task_type: task_type.name)
def test_mutated_cell_is_rejected_or_round_trips(task_type):
    rng, accepted_count = random.Random(0), 0
    for _ in range(1500):
        cell = mutate_cell(rng.choice(VALID_CELLS[task_type]), rng)
        assert task_type.is_target(cell) in (True, False)
        targets, problems = parse_run_cells(task_type, [cell])
        assert all(problem.examples and problem.fix for problem in problems), cell
        if not problems:
            accepted_count += 1
            assert np.array_equal(task_type.parse_cells(task_type.format(targets)), targets), cell
            Evaluator(task_type, task_type.make_sample_targets(1)).score(targets)
    assert 50 < accepted_count < 1400


def test_fast_path_agrees_with_the_general_parser():
    """The fast path takes its form from the first cell, and a tuple disables it for maps."""
    task_type, rng = Distribution(("a", "b")), random.Random(0)
    for _ in range(1000):
        first = rng.choice(VALID_CELLS[task_type])
        cell = mutate_cell(first, rng)
        fast, fast_problems = parse_run_cells(task_type, [first, cell])
        general, general_problems = parse_run_cells(task_type, ["{'b': 1}", cell])
        assert bool(fast_problems) == bool(general_problems), cell
        assert fast_problems or np.array_equal(fast[1], general[1]), cell


@pytest.mark.parametrize("task_type", VALID_CELLS, ids=lambda task_type: task_type.name)
def test_mutated_files_are_scored_or_rejected(task_type):
    rng, scored_count = random.Random(0), 0
    for _ in range(200):
        gold, run = ([rng.choice(VALID_CELLS[task_type][:3])] * 2 for _ in range(2))
        for cells in (gold, run):
            cells += [mutate_cell(cells[0], rng) if rng.random() < 0.3 else cells[0] for _ in range(3)]
        with suppress(InputError):
            scores = score(build_csv({"label": gold}), build_csv({"label": run}), task_type=task_type.name)
            assert np.isfinite(list(scores.values.values())).all()
            scored_count += 1
    assert scored_count > 10


@pytest.mark.parametrize("labels", AWKWARD_LABELS)
def test_canonical_cells_round_trip(labels):
    rng = np.random.default_rng(0)
    sets = np.vstack([np.ones((1, len(labels)), bool), rng.random((12, len(labels))) < 0.5])
    probabilities = np.vstack([np.eye(len(labels)), rng.dirichlet(np.full(len(labels), 0.1), 12)])
    pairs = [(Distribution(labels, gold_form=form), probabilities) for form in GoldForm]
    for task_type, targets in [(MultiLabel(labels), sets), *pairs]:
        cells = task_type.format(targets)
        assert np.array_equal(task_type.parse_cells(cells), targets)
        assert np.array_equal([task_type.parse_cells([cell])[0] for cell in cells], targets)
        assert len(set(task_type.hash_targets(targets))) == len(set(cells))


@pytest.mark.parametrize("task_type", VALID_CELLS, ids=lambda task_type: task_type.name)
def test_no_items_can_be_described(task_type):
    targets = task_type.parse_cells([])
    assert task_type.format(targets) == []
    assert len(task_type.get_strata(targets)[1]) == 0
    assert not any(task_type.summarize(targets).values())
