"""The preprocessing that all classical systems share.

>>> Cleaner(["mentions", "lowercase"]).fit_transform(["@ana Bună ZIUA"])
['bună ziua']
"""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import chain, groupby
from typing import Self

import regex
from sklearn.base import BaseEstimator, TransformerMixin

from baselines.core.tokens import EMOJI, LETTER
from baselines.text.lexicon import create_lemmatizer, get_stop_words, learn_diacritics
from baselines.text.normalization import normalize_text
from baselines.text.step_names import STEPS
from baselines.text.tokens import tokenize_texts
from scorer.errors import InputError

LINK = r"(?i:https?://|\bwww\.|\bpic\.twitter\.com/)[!-~]*|@url\b|\bURL\b"
MENTION = rf"(?<![A-Za-z0-9])@(?!url\b){LETTER}+"
# A user name on a news site may contain spaces. The colon of a link or a time does not terminate it.
REPLY_PREFIX = regex.compile(r"^\s*(?:RT\s+)?@[^\s:]{1,40}(?: [^\s:@]{1,20}){0,3}:(?!//|\d)")


def _compile_replacement(pattern: str, replacement: str = " ") -> Callable[[str], str]:
    return partial(regex.compile(pattern, regex.V1).sub, replacement)


_mask_links = _compile_replacement(LINK, " URL ")
_mask_mentions = _compile_replacement(MENTION, " MENTIONED ")

# No step here matches across whitespace, so the result for each whitespace-delimited chunk is cached.
CHUNK_STEPS: dict[str, Callable[[str], str]] = {
    "links": _compile_replacement(LINK),
    "mentions": _compile_replacement(MENTION),
    "mask": lambda chunk: _mask_mentions(_mask_links(chunk)),
    "hashtags": _compile_replacement(r"#\w+"),
    "lowercase": lambda chunk: chunk.replace("İ", "i").lower(),
    "elongation": _compile_replacement(r"([\p{L}\p{M}])\1{2,}", r"\1\1"),
    "numbers": _compile_replacement(rf"{EMOJI}(*SKIP)(*FAIL)|\d+"),
    "emoji": _compile_replacement(EMOJI),
    "punctuation": _compile_replacement(
        rf"(?:{EMOJI}|(?<=\p{{L}})['’](?=\p{{L}}))(*SKIP)(*FAIL)|[\p{{P}}\p{{S}}]"
    ),
    "latin": _compile_replacement(r"(?i:mentioned)\b(*SKIP)(*FAIL)|\p{Latin}[\p{Latin}\p{Inherited}]*"),
    "cut-words": lambda chunk: " ".join(re.findall(r"\b\w\w+\b", chunk)),
}
WORD_STEPS = frozenset({"stopwords", "diacritics", "lemmas", "repeats"})


class Cleaner(TransformerMixin, BaseEstimator):
    """Apply the named steps in the order of STEPS. A cleaned text may be empty."""

    def __init__(self, steps: Sequence[str] = (), language: str = "") -> None:
        self.steps = steps
        self.language = language

    def fit(self, texts: Sequence[str], label_indices: object = None) -> Self:
        if unknown := sorted(set(self.steps) - STEPS.keys()):
            raise InputError(f"There is no step named {unknown[0]!r}. Choose from: {', '.join(STEPS)}.")
        needs_tokens = "diacritics" in self.steps or "stopwords" in self.steps
        token_lists = tokenize_texts(self._clean_text(texts)) if needs_tokens else []
        self.spellings_ = learn_diacritics(token_lists) if "diacritics" in self.steps else {}
        self.stop_words_ = get_stop_words(self.language, token_lists) if "stopwords" in self.steps else []
        return self

    def transform(self, texts: Sequence[str]) -> list[str]:
        cleaned = self._clean_text(texts)
        return self._clean_words(cleaned) if WORD_STEPS.intersection(self.steps) else cleaned

    def _clean_text(self, texts: Sequence[str]) -> list[str]:
        if "normalize" in self.steps:
            texts = [normalize_text(text) for text in texts]
        if "reply-prefix" in self.steps:
            texts = [REPLY_PREFIX.sub("", text) for text in texts]
        steps = [step for name, step in CHUNK_STEPS.items() if name in self.steps]

        @cache
        def clean_chunk(chunk: str) -> list[str]:
            for step in steps:
                chunk = step(chunk)
            return chunk.split()

        return [" ".join([part for chunk in text.split() for part in clean_chunk(chunk)]) for text in texts]

    def _clean_words(self, texts: Sequence[str]) -> list[str]:
        stop_words = frozenset(self.stop_words_)
        lemmatize = create_lemmatizer(self.language) if "lemmas" in self.steps else str

        @cache
        def clean_word(word: str) -> str:
            restored = self.spellings_.get(word, word)
            is_stop_word = word.lower() in stop_words or restored.lower() in stop_words
            return "" if is_stop_word else lemmatize(restored)

        token_lists = [list(filter(None, map(clean_word, words))) for words in tokenize_texts(texts)]
        if "repeats" in self.steps:
            token_lists = [remove_repeated_words(words) for words in token_lists]
        return [" ".join(words) for words in token_lists]


def remove_repeated_words(tokens: Sequence[str]) -> list[str]:
    """Collapse consecutive equal words. Keep repeated emoji and punctuation, which carry emphasis."""
    groups = ([token] if token[0].isalpha() else list(group) for token, group in groupby(tokens))
    return list(chain.from_iterable(groups))
