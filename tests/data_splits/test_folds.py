from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_splits.splitting.folds import assign_folds, make_folds, sample_few_shot_subsets
from data_splits.splitting.stratification import assign_stratified_splits
from scorer.errors import InputError
from scorer.task import Split
from tests.data_splits.factories import generate_posts

TEXTS = generate_posts(400) + [f"{text}!" for text in generate_posts(100)]
SPLIT = Split([str(n) for n in range(500)], TEXTS, ["a"] * 100 + ["b"] * 297 + ["c"] * 3 + ["a"] * 100)


def test_folds_cover_every_row_once_in_equal_shares_with_copies_together():
    pairs = make_folds(SPLIT, 5)
    assert sorted(item for _, held_out in pairs for item in held_out.ids) == sorted(SPLIT.ids)
    assert [(len(train), len(held_out)) for train, held_out in pairs] == [(400, 100)] * 5
    assert {Counter(held_out.labels)["a"] for _, held_out in pairs} == {40}
    assert max(Counter(held_out.labels)["c"] for _, held_out in pairs) == 1
    numbers = assign_folds(SPLIT, 5)
    assert np.array_equal(numbers[:100], numbers[400:])
    assert not np.array_equal(numbers, assign_folds(SPLIT, 5, seed=1))


def test_few_shot_subsets_are_nested_stratified_and_have_every_class():
    subsets = sample_few_shot_subsets(SPLIT, [3, 100, 200, 300])
    assert all(set(small.ids) < set(large.ids) for small, large in pairwise(subsets))
    assert sorted(subsets[0].labels) == ["a", "b", "c"]
    assert Counter(subsets[1].labels) == {"a": 40, "b": 59, "c": 1}
    assert sample_few_shot_subsets(SPLIT, [200]) == subsets[2:3]


def test_impossible_sizes_and_fold_counts_are_rejected():
    with pytest.raises(InputError, match="1 to 500"):
        sample_few_shot_subsets(SPLIT, [501])
    with pytest.raises(InputError, match="fewer"):
        make_folds(Split(list("abcd"), ["same"] * 4, list("xyxy")), 2)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 4)), min_size=1, max_size=80))
def test_no_unit_is_divided_and_train_has_every_class(rows):
    units, classes = np.array(rows).T
    classes = np.unique(classes, return_inverse=True)[1]
    splits = assign_stratified_splits(
        units, classes, np.arange(len(rows), dtype=np.uint64), [0.5, 0.3, 0.2], first_is_train=True
    )
    assert len(set(zip(units, splits, strict=True))) == len(set(units))
    assert set(classes[splits == 0]) == set(classes)
