import numpy as np
import pytest

from data_splits.matching import match_texts
from tests.data_splits.factories import SYLLABLES, generate_posts


@pytest.mark.parametrize("script", SYLLABLES)
def test_each_text_gets_the_index_of_its_copy(script):
    candidates = generate_posts(200, script)
    texts = [f" {candidates[7]}\n", f"#{candidates[3]}!", f"@user {candidates[150][:-3]}…"]
    matches = match_texts([*texts, "", *generate_posts(1, script, seed=1)], [*candidates, ""])
    assert matches.indices.tolist() == [7, 3, 150, -1, -1]
    assert matches.exact.tolist() == [True, False, False, False, False]


@pytest.mark.parametrize(("texts", "candidates"), [([], []), ([], ["a"]), (["a"], [])])
def test_an_empty_list_matches_nothing(texts, candidates):
    matches = match_texts(texts, candidates)
    assert matches.indices.tolist() == [-1] * len(texts)
    assert not matches.is_compromising()


def test_only_scored_copies_above_the_threshold_are_compromising():
    candidates, unrelated = generate_posts(100), generate_posts(200, seed=1)
    assert not match_texts(candidates[:2] + unrelated, candidates).is_compromising()
    matches = match_texts(candidates[:10] + unrelated, candidates)
    assert matches.is_compromising()
    assert not matches.is_compromising(scored=np.arange(210) >= 10)
