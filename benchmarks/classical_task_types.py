"""Test scores and CPU time of ngram-svm for each task type, beside a plain scikit-learn pipeline.

python -m benchmarks.classical_task_types [--only NAME] [--seed N]

The plain pipeline computes TF-IDF n-grams once, and selects among three costs on five folds, as ngram-svm
does for each of its members. No setting is chosen on these scores.
"""

import argparse
import csv
import json
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_union
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from baselines.api import run_baseline
from baselines.core.codecs.registry import create_codec
from baselines.core.examples import Examples, load_training_examples
from baselines.core.segments import split_line_pairs
from baselines.core.tokens import find_tokens
from baselines.papers.corpora import load_corpus_task
from benchmarks.harness import SHARED, print_table
from scorer.stats.evaluation import Evaluator
from scorer.task import Split, Task, TaskInfo

DATA = SHARED / "data"
COSTS = [0.1, 0.4, 1.6]


def load_hs_brexit() -> Task:
    splits = {}
    for name in ("train", "dev", "test"):
        items = json.loads((DATA / "lewidi" / f"HS-Brexit_{name}.json").read_bytes()).values()
        texts, labels = [item["text"] for item in items], [json.dumps(item["soft_label"]) for item in items]
        splits[name] = Split([f"{name}{row}" for row in range(len(texts))], texts, labels)
    return Task.build(TaskInfo("hs-brexit", ("0", "1"), task_type="distribution"), splits)


def load_semrel() -> Task:
    splits = {}
    for name, suffix in (("train", ""), ("dev", "_with_labels"), ("test", "_with_labels")):
        with (DATA / "semrel" / f"mar_{name}{suffix}.csv").open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        ids, texts, labels = ([row[column] for row in rows] for column in ("PairID", "Text", "Score"))
        splits[name] = Split(ids, texts, labels)
    return Task.build(TaskInfo("semrel", task_type="regression"), splits)


def create_vectorizer() -> Any:
    return make_union(
        TfidfVectorizer(analyzer="char", ngram_range=(1, 5), min_df=2, sublinear_tf=True),
        TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 2), min_df=2, sublinear_tf=True),
    )


def run_plain_classifier(train: Examples, texts: Sequence[str]) -> NDArray:
    vectorizer, svm = create_vectorizer(), OneVsRestClassifier(LinearSVC(class_weight="balanced"))
    search = GridSearchCV(svm, {"estimator__C": COSTS}, scoring="f1_macro")
    predictions = search.fit(vectorizer.fit_transform(train.texts), train.targets).predict(
        vectorizer.transform(texts)
    )
    return predictions.astype(train.targets.dtype)


def run_plain_distribution(train: Examples, texts: Sequence[str]) -> NDArray:
    """Repeat each text once for each of six annotators' votes."""
    vectorizer, votes = create_vectorizer(), np.rint(6 * train.targets).astype(int)
    rows, classes = (np.repeat(indices.ravel(), votes.ravel()) for indices in np.indices(votes.shape))
    search = GridSearchCV(
        LogisticRegression(), {"alpha": [0.3, 1, 3]}, scoring="neg_log_loss", cv=GroupKFold()
    )
    search.fit(vectorizer.fit_transform(train.texts)[rows], classes, groups=rows)
    return search.predict_proba(vectorizer.transform(texts))


def run_plain_pair_regression(train: Examples, texts: Sequence[str]) -> NDArray:
    vectorizer = create_vectorizer().fit([line for lines in split_line_pairs(train.texts) for line in lines])

    def extract_features(pairs: Sequence[str]) -> Any:
        first, second = map(vectorizer.transform, split_line_pairs(pairs))
        product = sparse.csr_array(first.multiply(second))
        return sparse.hstack([product, abs(first - second), product.sum(axis=1)[:, None]], format="csr")

    search = GridSearchCV(Ridge(), {"alpha": [1, 4, 16]}).fit(extract_features(train.texts), train.targets)
    return search.predict(extract_features(texts))


def run_plain_tagger(train: Examples, texts: Sequence[str]) -> Any:
    def describe_tokens(items: Sequence[str]) -> Iterator[dict[str, str]]:
        words = ["", *map(str.lower, find_tokens(items).get_strings(items)), ""]
        for left, word, right in zip(words, words[1:], words[2:], strict=False):
            yield {"word": word, "prefix": word[:4], "suffix": word[-3:], "left": left, "right": right}

    codec, vectorizer = create_codec(TaskInfo("spans", task_type="spans")), FeatureHasher(2**18)
    search = GridSearchCV(
        LinearSVC(class_weight={0: 1, 1: 3}, dual=True, tol=0.1), {"C": [0.02, 0.1, 0.4]}, scoring="f1"
    )
    search.fit(vectorizer.fit_transform(describe_tokens(train.texts)), codec.encode(train).argmax(axis=1))
    return codec.decode(np.eye(2)[search.predict(vectorizer.transform(describe_tokens(texts)))], texts)


LOADERS: dict[str, Callable[[], Task]] = {"hs-brexit": load_hs_brexit, "semrel": load_semrel}
PLAIN_PIPELINES = {
    "mold": run_plain_classifier,
    "brighter-mar": run_plain_classifier,
    "brighter-ron": run_plain_classifier,
    "toxic-spans": run_plain_tagger,
    "hs-brexit": run_plain_distribution,
    "semrel": run_plain_pair_regression,
}


def measure_task(name: str, seed: int) -> list[str]:
    task = LOADERS[name]() if name in LOADERS else load_corpus_task(name, DATA)
    evaluator = Evaluator(task.info.bound_type, task.gold("test").targets, task.info.metric)
    train, dev = load_training_examples(task)
    labelled, metric = train + dev if dev else train, evaluator.metric
    row = [name, task.info.task_type, metric.title]
    for predict in (
        lambda: run_baseline("ngram-svm", task, seed=seed).predictions.targets,
        lambda: PLAIN_PIPELINES[name](labelled, task.split("test").texts),
    ):
        start = time.process_time()
        predictions = predict()
        seconds = time.process_time() - start
        low, high = evaluator.compute_intervals(predictions, metrics=[metric.name])[metric.name]
        row += [
            f"{evaluator.score(predictions).values[metric.name]:.4f} [{low:.3f}, {high:.3f}]",
            f"{seconds:.1f}",
        ]
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=list(PLAIN_PIPELINES))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    header = ["Test set", "Type", "Metric", "ngram-svm", "CPU s", "Plain pipeline", "CPU s"]
    with threadpool_limits(1):
        rows = (measure_task(name, arguments.seed) for name in arguments.only or PLAIN_PIPELINES)
        print_table(f"Seed {arguments.seed}, with 95% intervals", header, rows)


if __name__ == "__main__":
    main()
