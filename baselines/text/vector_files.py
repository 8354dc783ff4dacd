"""Pretrained word vectors: word2vec, GloVe and fastText files, as text or binary, gzipped or not."""

import gzip
import mmap
import struct
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import IO, Any

import numpy as np

from baselines.text.binary_vectors import FASTTEXT_MAGIC, WordFilter, parse_fasttext, parse_word2vec
from baselines.text.normalization import normalize_text
from baselines.text.vectors import WordVectors
from scorer.errors import InputError

# Files are sorted by word frequency. A saved model keeps this many words besides the task's, for new texts.
FREQUENT_WORD_COUNT = 100_000


def read_vectors(path: Path, required_words: Collection[str] | None = None) -> WordVectors:
    """Read all vectors or, given `required_words`, those and the FREQUENT_WORD_COUNT first."""

    def keep_word(rank: int, word: str) -> bool:
        if required_words is None or rank < FREQUENT_WORD_COUNT:
            return True
        return word in required_words or normalize_text(word).lower() in required_words

    try:
        if ".bin" in map(str.lower, path.suffixes[-2:]):
            vectors = _read_binary(path, keep_word, required_words or ())
        else:
            vectors = _read_text(path, keep_word)
        if not np.isfinite(vectors.matrix).all():
            raise ValueError("some of its numbers are not finite")
    except (ValueError, EOFError, struct.error, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(
            f"Cannot read word vectors from {path}: {error}. Give UTF-8 text with a word and its numbers on "
            "each line, or a word2vec or fastText file whose name ends in .bin."
        ) from error
    return vectors


def _open_file(path: Path, mode: str, **options: Any) -> IO[Any]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, **options)


def _read_text(path: Path, keep_word: WordFilter) -> WordVectors:
    words, rows, dimensions, declared_count, word_count = [], [], 0, 0, 0
    with _open_file(path, "rt", encoding="utf-8-sig") as file:
        for line_number, line in enumerate(file, start=1):
            line = line.replace("\t", " ").rstrip()
            if not line:
                continue
            if not dimensions:
                fields = line.split(" ")
                if len(fields) == 2 and all(field.isdecimal() for field in fields):
                    declared_count, dimensions = map(int, fields)
                    continue
                dimensions = len(fields) - 1
            word, _, numbers = line.partition(" ")
            if keep_word(word_count, word):
                try:
                    rows.append(np.array(numbers.split(), dtype=np.float32).reshape(max(dimensions, 1)))
                except ValueError:
                    expected = f"a word and {dimensions or 'its'} numbers"
                    raise ValueError(f"line {line_number} is not {expected}") from None
                words.append(word)
            word_count += 1
    if not words or word_count < declared_count:
        suffix = f" of {declared_count:,}" if declared_count else ""
        raise ValueError(f"it ends after {word_count:,} words{suffix}")
    return WordVectors(words, np.array(rows))


def _read_binary(path: Path, keep_word: WordFilter, task_words: Collection[str]) -> WordVectors:
    with _open_file(path, "rb") as file:
        is_compressed = isinstance(file, gzip.GzipFile)
        content = file.read() if is_compressed else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if content[:4] == FASTTEXT_MAGIC:
        return parse_fasttext(content, keep_word, task_words)
    return parse_word2vec(content, keep_word)
