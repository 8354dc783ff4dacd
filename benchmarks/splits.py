"""Measure the time of `data-splits make` and `audit`, and the recall of the near-duplicate search.

python -m benchmarks.splits [--million]
"""

import argparse
import csv
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
lazy from datasketch import MinHash, MinHashLSH
lazy from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.harness import SHARED, print_table, time_call, time_python
from data_splits.audit.features import build_order_features
from data_splits.audit.leak_detection import find_strongest_leak
from data_splits.catalogue import get_task
from data_splits.duplicates.index import DEFAULT_SIMILARITY, find_duplicates
from data_splits.duplicates.shingles import SHINGLE_SIZE, normalize_texts

CORPORA = {"olid-a": "olid", "sold": "sold", "news-ro-offense": "news-ro-offense", "mold2-a": "mold2"}


def generate_posts(total: int) -> Iterator[tuple[str, str]]:
    """Concatenate phrases of real posts in four languages. 10% are copies, and 1% are one spam message."""
    rng = random.Random(0)
    languages = [
        " ".join(get_task(name, SHARED / "data" / directory).split("train").texts).split()
        for name, directory in CORPORA.items()
    ]
    recent: list[str] = []
    for number in range(total):
        words, draw = rng.choice(languages), rng.random()
        if draw < 0.01:
            text = f"Click here to claim the free phone that is waiting for you, code {rng.randrange(10**9)}"
        elif draw < 0.06 and recent:
            text = rng.choice(recent)
        elif draw < 0.11 and recent:
            text = f"RT @user{number} {rng.choice(recent)} {rng.choice(words)} https://t.co/{number:x}"
        else:
            starts = [rng.randrange(len(words)) for _ in range(rng.randint(2, 11))]
            text = " ".join(word for start in starts for word in words[start : start + 3])
            recent = [*recent[-200:], text]
        yield text, rng.choices(["NOT", "OFF", "HATE"], [70, 25, 5])[0]


def time_make_and_audit(sizes: list[int]) -> Iterator[list[object]]:
    for size in sizes:
        with tempfile.TemporaryDirectory() as directory:
            source, task = Path(directory, "posts.csv"), Path(directory, "task")
            with source.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerow(["text", "label"])
                csv.writer(file).writerows(generate_posts(size))
            columns = ["--text", "text", "--label", "label"]
            make = time_python("-m", "data_splits", "make", source, *columns, "--out", task)
            audit = time_python("-m", "data_splits", "audit", task, "--json")
            statistics = json.loads(audit.output)
            seconds = make.seconds + audit.seconds
            yield [
                f"{size:,}",
                f"{source.stat().st_size / 2**20:.0f} MiB",
                f"{make.seconds:.1f} s",
                f"{audit.seconds:.1f} s",
                f"{seconds:.1f} s",
                f"{seconds / size * 1e6:.0f} µs",
                f"{max(make.mebibytes, audit.mebibytes):,.0f} MiB",
                statistics["test_in_train"] + statistics["test_near_train"],
            ]


def build_shingle_sets(texts: list[str]) -> list[set[str]]:
    return [
        {text[index : index + SHINGLE_SIZE] for index in range(len(text) - SHINGLE_SIZE + 1)}
        for text in normalize_texts(texts)
    ]


def search_with_datasketch(texts: list[str]) -> set[tuple[int, int]]:
    sketches = MinHash.bulk(
        [[shingle.encode() for shingle in post] for post in build_shingle_sets(texts)], num_perm=128
    )
    index = MinHashLSH(threshold=DEFAULT_SIMILARITY, num_perm=128)
    pairs = set()
    for number, sketch in enumerate(sketches):
        pairs |= {(earlier, number) for earlier in index.query(sketch)}
        index.insert(number, sketch)
    return pairs


def find_all_similar_pairs(texts: list[str]) -> list[tuple[int, int]]:
    """Return the ground truth, by comparing every pair of distinct texts that are long enough."""
    matrix = CountVectorizer(analyzer=list).fit_transform(build_shingle_sets(texts))
    sizes, normalized = matrix.getnnz(axis=1), normalize_texts(texts)
    pairs = []
    for start in range(0, len(texts), 500):
        shared = (matrix[start : start + 500] @ matrix.T).toarray()
        similarity = shared / np.maximum(sizes[start : start + 500, None] + sizes - shared, 1)
        pairs += [
            (start + row, other) for row, other in np.argwhere(similarity >= DEFAULT_SIMILARITY).tolist()
        ]
    return [
        (a, b)
        for a, b in pairs
        if a < b and normalized[a] != normalized[b] and min(len(normalized[a]), len(normalized[b])) >= 16
    ]


def compare_with_datasketch() -> Iterator[list[object]]:
    for name in ("mold2-a", "sold"):
        task = get_task(name, SHARED / "data" / CORPORA[name])
        texts = [" ".join(text.split()) for split in task.split_names for text in task.split(split).texts]
        true_pairs, clusters = find_all_similar_pairs(texts), find_duplicates(texts).clusters
        datasketch_pairs = search_with_datasketch(texts)
        seconds = time_call(lambda texts=texts: find_duplicates(texts), 3)
        datasketch_seconds = time_call(lambda texts=texts: search_with_datasketch(texts), 1)
        yield [
            f"{name}, {len(texts):,} posts",
            len(true_pairs),
            f"{np.mean([clusters[a] == clusters[b] for a, b in true_pairs]):.1%} in {seconds:.2f} s",
            f"{np.mean([pair in datasketch_pairs for pair in true_pairs]):.1%} in {datasketch_seconds:.2f} s",
            f"{datasketch_seconds / seconds:.1f}x",
        ]


def measure_order_detection() -> Iterator[list[object]]:
    rng = np.random.default_rng(0)
    for size, shares in [(30, [0.5, 0.5]), (200, [0.9, 0.1]), (1000, [0.66, 0.19, 0.07, 0.05, 0.03])]:
        drawn = [rng.choice(len(shares), size, p=shares) for _ in range(500)]
        rates = [
            np.mean(
                [find_strongest_leak(build_order_features(labels), labels) is not None for labels in sets]
            )
            for sets in (drawn, list(map(np.sort, drawn)))
        ]
        yield [size, len(shares), *(f"{rate:.1%}" for rate in rates)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--million", action="store_true", help="also time a million posts (about two minutes)"
    )
    sizes = [10_000, 100_000, *([1_000_000] if parser.parse_args().million else [])]
    if not (SHARED / "data").is_dir():
        sys.exit("Skipped: the corpora are not in ../shared.")
    header = ["Posts", "File", "make", "audit", "Both", "Per post", "Peak memory", "Test items leaked"]
    print_table("make and audit, whole processes", header, time_make_and_audit(sizes))
    header = ["Corpus", "Similar pairs", "Podium recall", "datasketch recall", "Speed-up"]
    print_table("Near-duplicate search", header, compare_with_datasketch())
    header = ["Test items", "Classes", "Shuffled sets reported", "Sorted sets reported"]
    print_table("Row-order check, 500 test sets each", header, measure_order_detection())


if __name__ == "__main__":
    main()
