import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs, make_circles
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score, recall_score
from sklearn.svm import SVC

from baselines.classical import kernels
from baselines.classical.balancing import ClassBalancer
from baselines.classical.fasttext_svm import augment_minority_texts
from baselines.classical.kernels import KernelSvm
from baselines.classical.ngram_features import NgramVectorizer
from baselines.classical.ngram_members import StrongestWordSvm
from baselines.classical.trees import TreeEnsemble
from tests.baselines.fixtures import create_binary_codec, create_examples, make_task


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "sigmoid"])
@pytest.mark.parametrize("classes", [2, 4])
def test_kernel_svm_matches_scikit_learn(kernel, classes):
    points, label_indices = make_blobs(160, 5, centers=classes, cluster_std=4, random_state=0)
    scores = KernelSvm(kernel, C=2).fit(points, label_indices).decision_function(points)
    C = 2 / (5 * points.var()) if kernel == "linear" else 2
    expected = SVC(kernel=kernel, C=C).fit(points, label_indices).predict(points)
    is_decisive = scores.max(axis=1) > 0.01
    assert is_decisive.mean() > 0.8
    assert (scores.argmax(axis=1) == expected)[is_decisive].all()


def test_nystroem_approximation_learns_a_nonlinear_boundary(monkeypatch):
    monkeypatch.setattr(kernels, "MAX_EXACT_EXAMPLES", 100)
    monkeypatch.setattr(kernels, "LANDMARK_COUNT", 30)
    points, label_indices = make_circles(600, factor=0.4, noise=0.05, random_state=0)
    svm = KernelSvm().fit(points[:400], label_indices[:400])
    assert len(svm.landmarks_) == 30
    assert ((svm.decision_function(points[400:]) > 0) == label_indices[400:]).mean() > 0.97


def test_tree_ensemble_matches_scikit_learn_probabilities():
    features = sparse.random_array((200, 30), density=0.2, format="csr", dtype=np.float32, rng=0)
    label_indices = np.random.default_rng(0).integers(3, size=150)
    expected = (
        RandomForestClassifier(7, random_state=3).fit(features[:150], label_indices).predict_proba(features)
    )
    np.testing.assert_allclose(
        TreeEnsemble(7, seed=3).fit(features[:150], label_indices).predict_proba(features), expected
    )


@pytest.mark.parametrize(("method", "total"), [("oversample", 20), ("resample", 12), ("weights", 12)])
def test_balancing_equalizes_classes_without_copying_held_out_rows(method, total):
    label_indices = np.array([0] * 20 + [1] * 6)
    rows, sampled_labels, weights = ClassBalancer(
        label_indices, method, 0, augmented_source_rows=np.array([20, 25])
    ).sample(np.arange(24))
    assert np.bincount(sampled_labels, weights) == pytest.approx([total, total])
    assert not {24, 25, 27} & set(rows)
    assert (26 in rows) == (method != "weights")


def test_only_long_minority_texts_are_augmented_by_removing_stop_words():
    long_text = "the cat " * 10
    rows, texts = augment_minority_texts(
        [long_text, long_text, long_text, long_text, "the cat"], np.array([0, 0, 0, 1, 1]), "en"
    )
    assert (rows.tolist(), texts) == ([3], [" ".join(["cat"] * 10)])


def test_thresholds_follow_the_official_metric():
    rng = np.random.default_rng(0)
    label_indices = (rng.random(8000) < 0.07).astype(int)
    margin = rng.normal(label_indices, 0.8)
    margins = np.column_stack([-margin, margin])
    predictions = {
        metric: create_binary_codec(metric)
        .fit_calibration([margins[:4000]], create_examples(label_indices[:4000]), [2.0])
        .apply([margins[4000:]])
        .argmax(axis=1)
        for metric in ("accuracy", "macro_f1", "macro_recall")
    }
    metric_functions = {
        "accuracy": lambda predicted: (predicted == label_indices[4000:]).mean(),
        "macro_f1": lambda predicted: f1_score(label_indices[4000:], predicted, average="macro"),
        "macro_recall": lambda predicted: recall_score(label_indices[4000:], predicted, average="macro"),
    }
    for metric, compute_metric in metric_functions.items():
        assert max(predictions, key=lambda tuned_for: compute_metric(predictions[tuned_for])) == metric


def test_one_discriminative_word_decides_a_text_of_any_length():
    train = make_task().split("train")
    is_positive = np.array(train.labels) == "class1"
    vectorizer = NgramVectorizer()
    svm = StrongestWordSvm().fit(vectorizer.fit_transform(train.texts), is_positive)
    negative_text = " ".join(text for text, label in zip(train.texts, is_positive, strict=True) if not label)
    texts = [negative_text, f"{negative_text} {train.texts[is_positive.argmax()]}", ""]
    assert (svm.decision_function(vectorizer.transform(texts)) > 0).tolist() == [False, True, False]
