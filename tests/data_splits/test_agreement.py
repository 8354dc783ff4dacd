import pytest
from sklearn.metrics import cohen_kappa_score, confusion_matrix

from data_splits.agreement import compute_agreement
from scorer.errors import InputError
from tests.data_splits.factories import build_table, generate_labels, generate_posts


def test_kappa_and_the_matrix_match_scikit_learn():
    first = generate_labels(300, a=5, b=3, c=1)
    second = [
        label if n % 3 else other
        for n, (label, other) in enumerate(zip(first, generate_labels(300, 1, a=1, b=1), strict=True))
    ]
    (pair,) = compute_agreement(
        build_table(
            id=range(300), text=generate_posts(300), ana=first, ben=[f" {label.upper()}" for label in second]
        )
    )
    assert (pair.first, pair.second, pair.items) == ("ana", "ben", 300)
    assert pair.kappa == pytest.approx(cohen_kappa_score(first, second))
    assert pair.confusion == confusion_matrix(first, second).tolist()


def test_each_pair_is_compared_on_the_items_that_both_labelled():
    cells = ["x", "y"] * 5
    pairs = compute_agreement(
        build_table(id=range(20), a=cells + [""] * 10, b=cells + cells, c=[""] * 10 + cells[::-1])
    )
    assert [(p.first, p.second, p.items, p.kappa) for p in pairs] == [("a", "b", 10, 1), ("b", "c", 10, -1)]


def test_kappa_is_undefined_for_a_single_label():
    assert compute_agreement(build_table(a=["x"] * 5, b=["x"] * 5), ["1", "2"])[0].kappa is None


def test_two_sets_of_annotator_columns_are_rejected_as_ambiguous():
    both = build_table(a1=["x", "y"] * 5, a2=["x", "y"] * 5, b1=["p", "q"] * 5, b2=["q", "p"] * 5)
    with pytest.raises(InputError, match="--column"):
        compute_agreement(both)
    assert compute_agreement(both, ["b1", "b2"])[0].kappa == -1
