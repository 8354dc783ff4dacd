"""Parse the binary formats of word2vec and fastText.

fasttext.load_model is not used: on a truncated download it hangs, crashes or returns zero vectors.
"""

import struct
from collections.abc import Callable, Collection
from mmap import mmap

import numpy as np

from baselines.text.vectors import WordVectors, extract_fasttext_vectors

FASTTEXT_MAGIC = struct.pack("<i", 793712314)
# Magic, version, 12 integer settings and the sampling threshold; then the dictionary's sizes.
_FASTTEXT_HEADER = struct.Struct("<14id3i2q")
_FASTTEXT_ENTRY_BYTES = 9  # a word's count and type
_FASTTEXT_MATRIX_HEADER = struct.Struct("<?2q")

type ByteBuffer = bytes | mmap
type WordFilter = Callable[[int, str], bool]


def parse_word2vec(content: ByteBuffer, keep_word: WordFilter) -> WordVectors:
    header, offset = _read_until(content, 0, b"\n")
    word_count, dimensions = map(int, header.split())
    if min(word_count, dimensions) < 1:
        raise ValueError(f"its header declares {word_count:,} words of {dimensions:,} dimensions")
    words, vectors = [], []
    for rank in range(word_count):
        word, start = _read_until(content, offset, b" ")
        word, offset = word.lstrip("\n"), start + 4 * dimensions
        if offset > len(content):
            raise ValueError(f"it ends after {rank:,} words of {word_count:,}")
        if keep_word(rank, word):
            words.append(word)
            vectors.append(np.frombuffer(content[start:offset], "<f4"))
    return WordVectors(words, np.array(vectors))


def parse_fasttext(content: ByteBuffer, keep_word: WordFilter, task_words: Collection[str]) -> WordVectors:
    """`task_words` outside the model's vocabulary get vectors from their character n-grams."""
    header = _FASTTEXT_HEADER.unpack_from(content)
    bucket_count, min_length, max_length = header[10:13]
    entry_count, word_count, _, _, pruned_count = header[15:]
    offset, word_rows = _FASTTEXT_HEADER.size, {}
    for row in range(entry_count):
        word, offset = _read_until(content, offset, b"\0")
        offset += _FASTTEXT_ENTRY_BYTES
        if row < word_count:
            word_rows[word] = row
    is_quantized, row_count, dimensions = _FASTTEXT_MATRIX_HEADER.unpack_from(content, offset)
    if is_quantized or pruned_count > 0:
        raise ValueError("it is a quantized fastText model")
    offset += _FASTTEXT_MATRIX_HEADER.size
    if row_count != len(word_rows) + bucket_count or offset + 4 * row_count * dimensions > len(content):
        raise ValueError(
            f"it does not hold the {word_count + bucket_count:,} vectors that its header declares"
        )
    matrix = np.frombuffer(content, "<f4", row_count * dimensions, offset).reshape(row_count, dimensions)
    words = [word for word, rank in word_rows.items() if keep_word(rank, word)]
    if bucket_count:
        words += sorted(set(task_words).difference(words))
    return extract_fasttext_vectors(words, word_rows, matrix, min_length, max_length)


def _read_until(content: ByteBuffer, start: int, terminator: bytes) -> tuple[str, int]:
    """Return the text before `terminator`, and the offset after it."""
    end = content.find(terminator, start)
    if end < 0:
        raise ValueError("it ends in the middle of a word")
    # word2vec truncates long words by bytes, which can split a character.
    return content[start:end].decode(errors="backslashreplace"), end + 1
