"""A tokenizer that does not split words at vowel signs or joiners.

>>> tokenize_texts(["किती छान!😡😡"])
[['किती', 'छान', '!', '😡', '😡']]
"""

from collections.abc import Iterable
from functools import cache

from baselines.core.tokens import TOKEN


def tokenize_texts(texts: Iterable[str]) -> list[list[str]]:
    """Split each text into words, single emoji and single punctuation marks."""
    split_chunk = cache(TOKEN.findall)
    return [[token for chunk in text.split() for token in split_chunk(chunk)] for text in texts]
