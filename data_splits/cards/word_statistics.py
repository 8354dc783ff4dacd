"""Text lengths, word counts and class-specific words for the data card."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import regex

_EDGE_PUNCTUATION = regex.compile(r"^[\p{P}--[#@]]+|\p{P}+$", regex.V1)


@dataclass
class ClassStatistics:
    """Counts over the texts of one class, tokenized at white space."""

    word_counts: Counter[str] = field(default_factory=Counter)
    lengths: list[int] = field(default_factory=list)
    character_count: int = 0

    def add_texts(self, texts: Sequence[str], step: int = 1) -> None:
        """Record the length of every text, and the words of every `step`-th text."""
        self.character_count += sum(map(len, texts))
        self.lengths += map(len, map(str.split, texts))
        self.word_counts.update(chain.from_iterable(map(str.split, texts[::step])))


@dataclass(frozen=True)
class Vocabulary:
    """Words are lower-cased and stripped of surrounding punctuation. The keys are labels."""

    word_count: int
    specific_counts: dict[str, int]
    top_words: dict[str, list[str]]


def find_specific_words(counts_by_label: Mapping[str, Counter[str]], top_count: int = 10) -> Vocabulary:
    """A word is specific to a class if it occurs there more often than in all others (Cojocaru et al. 2022).

    `top_words` are ranked by how far their count exceeds the one expected from the class's size.
    """
    codes = {"": 0}
    code_by_spelling = {
        spelling: codes.setdefault(_normalize_word(spelling), len(codes))
        for spelling in set().union(*counts_by_label.values())
    }
    words = list(codes)

    def vectorize_counts(counts: Counter[str]) -> np.ndarray:
        indices = np.fromiter(map(code_by_spelling.__getitem__, counts), np.intp, len(counts))
        return np.bincount(indices, list(counts.values()), len(words)) * (np.arange(len(words)) > 0)

    totals = sum(map(vectorize_counts, counts_by_label.values()), np.zeros(len(words)))
    specific, top_words = {}, {}
    for label, counts in counts_by_label.items():
        frequencies = vectorize_counts(counts)
        specific_codes = np.flatnonzero(2 * frequencies > totals)
        expected = totals[specific_codes] * frequencies.sum() / max(totals.sum(), 1)
        scores = np.round(frequencies[specific_codes] * np.log(frequencies[specific_codes] / expected), 6)
        is_top = scores >= np.sort(scores)[-top_count:].min(initial=np.inf)
        candidates = [words[code] for code in specific_codes[is_top]]
        ranked = sorted(zip((-scores[is_top]).tolist(), candidates, strict=True))
        specific[label], top_words[label] = len(specific_codes), [word for _, word in ranked[:top_count]]
    return Vocabulary(len(words) - 1, specific, top_words)


def _normalize_word(word: str) -> str:
    word = unicodedata.normalize("NFC", word.lower())
    return word if word[0].isalnum() and word[-1].isalnum() else _EDGE_PUNCTUATION.sub("", word)
