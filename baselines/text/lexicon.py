"""Stop words, lemmas and diacritic restoration for each language."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain

import regex
lazy import simplemma
lazy import stopwordsiso

from baselines.text.normalization import normalize_text

MAX_FREQUENT_STOP_WORDS = 40
LATIN_MARKS = regex.compile(r"(?<=\p{Latin})\p{Mn}+")


def get_language_code(language: str) -> str:
    return language.replace("_", "-").partition("-")[0].lower()


def get_stop_words(language: str, token_lists: Iterable[list[str]]) -> list[str]:
    """Return the Stopwords ISO list or, if there is none (Sinhala), the most frequent words."""
    if entries := stopwordsiso.stopwords(get_language_code(language)):
        return sorted({word.lower() for entry in entries for word in (entry, normalize_text(entry))})
    counts = Counter(
        word.lower() for words in token_lists for word in dict.fromkeys(words) if word[0].isalpha()
    )
    # In a small vocabulary, even the most frequent words may be discriminative.
    return [word for word, _ in counts.most_common(min(MAX_FREQUENT_STOP_WORDS, len(counts) // 500))]


def create_lemmatizer(language: str) -> Callable[[str], str]:
    """Return the identity function if simplemma does not support `language`."""
    lemmatize = partial(simplemma.lemmatize, lang=get_language_code(language))
    try:
        lemmatize("word")
    except ValueError:
        return str
    return lemmatize


def strip_diacritics(word: str) -> str:
    """Remove combining marks from Latin letters only: in Indic scripts the marks are vowels."""
    return unicodedata.normalize("NFC", LATIN_MARKS.sub("", unicodedata.normalize("NFD", word)))


def learn_diacritics(token_lists: Iterable[list[str]]) -> dict[str, str]:
    """Map each word without diacritics to its most frequent form in the texts that use diacritics."""
    token_lists = list(token_lists)
    stripped = {word: strip_diacritics(word) for word in set(chain.from_iterable(token_lists))}
    counts = Counter(
        word for words in token_lists if any(stripped[word] != word for word in words) for word in words
    )
    spellings: dict[str, str] = {}
    for word, _ in counts.most_common():
        spellings.setdefault(stripped[word], word)
    return {key: word for key, word in spellings.items() if key != word}
