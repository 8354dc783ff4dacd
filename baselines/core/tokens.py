"""The token pattern of all systems, and token offsets, which are the rows of a spans task's scores.

>>> find_tokens(["किती छान!"]).starts.tolist()
[0, 5, 8]
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import regex
from numpy.typing import NDArray

# These scripts put no space between words, so each written syllable is a token and n-grams rebuild the words.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Yi}\p{Line_Break=Complex_Context}]"
EMOJI = r"(?=[\p{Extended_Pictographic}\p{Regional_Indicator}\p{Emoji_Modifier}]|[#*0-9]\ufe0f?\u20e3)\X"
# \w here includes the vowel signs, viramas and joiners that Python's own \w leaves out.
LETTER = rf"[\w--{UNSPACED}--\p{{Extended_Pictographic}}]"
TOKEN = regex.compile(rf"{EMOJI}|{LETTER}+(?:['’]{LETTER}+)*|\X", regex.V1)


@dataclass(frozen=True)
class Tokens:
    """Each token's item and character offsets, sorted by item and start. An end is exclusive."""

    item_indices: NDArray[np.int64]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.starts)

    def get_strings(self, texts: Sequence[str]) -> list[str]:
        rows = zip(self.item_indices.tolist(), self.starts.tolist(), self.ends.tolist(), strict=True)
        return [texts[index][start:end] for index, start, end in rows]


def compute_item_maxima(values: NDArray, item_indices: NDArray) -> NDArray:
    """Return for each token the maximum of `values` over the tokens of its item."""
    maxima = np.full(item_indices.max(initial=0) + 1, -np.inf)
    np.maximum.at(maxima, item_indices, values)
    return maxima[item_indices]


def find_tokens(texts: Sequence[str]) -> Tokens:
    return _find_tokens(tuple(texts))


@lru_cache(maxsize=4)  # encoding, calibration and decoding ask for the same texts
def _find_tokens(texts: tuple[str, ...]) -> Tokens:
    rows: list[int] = []
    for index, text in enumerate(texts):
        end = 0
        for chunk in text.split():
            end = text.index(chunk, end)
            for token in _split_chunk(chunk):
                rows += (index, end, end := end + len(token))
    return Tokens(*np.array(rows, np.int64).reshape(-1, 3).T.copy())


_split_chunk = lru_cache(maxsize=2**16)(TOKEN.findall)
