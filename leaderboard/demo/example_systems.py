"""The example teams' systems. They count words, so the demo starts without importing scikit-learn."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from scorer.runs import write_run
from scorer.task import Task

_WORD = re.compile(r"[^\W\d]+")
MIN_WORD_PRECISION = 0.6

# Takes the training texts and targets, and returns a function from a text to its predicted cell.
type System = Callable[[list[str], list[Any]], Callable[[str], str]]


def build_run(system: System, task: Task, train_count: int) -> bytes:
    """Train on the first `train_count` training items, and predict the test split."""
    train, test = task.split("train").to_dict(), task.split("test")
    predict = system(train["text"][:train_count], train["label"][:train_count])
    return write_run(test.ids, map(predict, test.texts))


def train_naive_bayes(texts: list[str], labels: list[str]) -> Callable[[str], str]:
    word_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for text, label in zip(texts, labels, strict=True):
        word_counts[label].update(_find_words(text))
    label_counts, vocabulary = Counter(labels), {word for counts in word_counts.values() for word in counts}
    totals = {label: counts.total() + len(vocabulary) for label, counts in word_counts.items()}

    def predict(text: str) -> str:
        words = sorted(_find_words(text) & vocabulary)
        return max(
            word_counts,
            key=lambda label: (
                label_counts[label]
                * math.prod((word_counts[label][word] + 1) / totals[label] for word in words)
            ),
        )

    return predict


def train_keyword_lists(texts: list[str], label_sets: list[list[str]]) -> Callable[[str], str]:
    words = list(map(_find_words, texts))
    keywords = {
        label: _select_keywords(
            (word, label in labels) for own, labels in zip(words, label_sets, strict=True) for word in own
        )
        for label in sorted({label for labels in label_sets for label in labels})
    }
    return lambda text: json.dumps([label for label in keywords if keywords[label] & _find_words(text)])


def train_word_list(texts: list[str], spans: list[list[list[int]]]) -> Callable[[str], str]:
    keywords = _select_keywords(
        (match[0].lower(), any(start <= match.start() < end for start, end in ranges))
        for text, ranges in zip(texts, spans, strict=True)
        for match in _WORD.finditer(text)
    )
    return lambda text: json.dumps(
        [match.span() for match in _WORD.finditer(text) if match[0].lower() in keywords]
    )


def _find_words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def _select_keywords(occurrences: Iterable[tuple[str, bool]]) -> set[str]:
    """Return the words that are positive at least twice, and in MIN_WORD_PRECISION of their occurrences."""
    counts = Counter(occurrences)
    return {
        word
        for word, _ in counts
        if counts[word, True] >= max(2, MIN_WORD_PRECISION * (counts[word, True] + counts[word, False]))
    }
