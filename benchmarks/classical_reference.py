"""Reference implementations of the HASOC 2023 paper's two systems, for timing comparisons.

python -m benchmarks.classical_reference bow-svm|fasttext-svm TASK RUN

They keep words whole, unlike the paper's RUN1, so that they score as well as they can.
"""

import csv
import random
import sys
import tempfile
from pathlib import Path

import regex
from sklearn.svm import SVC
lazy import fasttext
lazy import numpy as np
lazy from sklearn.feature_extraction.text import TfidfVectorizer
lazy from sklearn.model_selection import GridSearchCV
lazy from sklearn.pipeline import make_pipeline
lazy from sklearn.preprocessing import MinMaxScaler

WORD = regex.compile(r"[\p{L}\p{M}\u200d]+")
NOISE = regex.compile(r"https?://\S+|\bURL\b|[@#]\w+")


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def split_words(text: str) -> list[str]:
    return WORD.findall(NOISE.sub(" ", text).lower())


def run_bow_svm(texts: list[str], labels: list[str], test_texts: list[str]) -> list[str]:

    vectorizer = TfidfVectorizer(
        tokenizer=split_words, token_pattern=None, lowercase=False, ngram_range=(1, 2)
    )
    return make_pipeline(vectorizer, SVC()).fit(texts, labels).predict(test_texts)


def run_fasttext_svm(texts: list[str], labels: list[str], test_texts: list[str]) -> list[str]:

    token_lists, test_token_lists = list(map(split_words, texts)), list(map(split_words, test_texts))
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as corpus:
        print(*map(" ".join, token_lists + test_token_lists), sep="\n", file=corpus, flush=True)
        vectors = fasttext.train_unsupervised(
            corpus.name, model="cbow", ws=3, minCount=2, epoch=50, lr=0.025, t=1e-3, thread=2, verbose=0
        )

    def embed_texts(token_lists: list[list[str]]) -> np.ndarray:
        return np.array([vectors.get_sentence_vector(" ".join(tokens)) for tokens in token_lists])

    rare, common = sorted(set(labels), key=labels.count)
    long_texts = [
        tokens
        for tokens, label in zip(token_lists, labels, strict=True)
        if label == rare and len(tokens) > 18
    ]
    copies = random.Random(0).choices(long_texts, k=labels.count(common) - labels.count(rare))
    scaler = MinMaxScaler()
    features = scaler.fit_transform(embed_texts(token_lists + copies))
    # As many SVMs as fasttext-svm tries, but for one scaling where it tries three.
    costs = [0.3, 1, 4]
    grid = [
        {"kernel": ["rbf", "sigmoid"], "C": costs, "gamma": ["scale", 0.1]},
        {"kernel": ["linear"], "C": costs},
    ]
    search = GridSearchCV(SVC(), grid, scoring="f1_macro", cv=5, n_jobs=-1)
    return search.fit(features, labels + [rare] * len(copies)).predict(
        scaler.transform(embed_texts(test_token_lists))
    )


def main(name: str, task: str, run: str) -> None:
    labelled = read_rows(Path(task, "train.csv")) + read_rows(Path(task, "dev.csv"))
    test = read_rows(Path(task, "test.csv"))
    run_system = {"bow-svm": run_bow_svm, "fasttext-svm": run_fasttext_svm}[name]
    labels = run_system(
        [row["text"] for row in labelled], [row["label"] for row in labelled], [row["text"] for row in test]
    )
    with Path(run).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "label"), *zip((row["id"] for row in test), labels, strict=True)])


if __name__ == "__main__":
    main(*sys.argv[1:])
