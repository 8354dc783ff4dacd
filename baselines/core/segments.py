"""Sentence pairs that a corpus stores on two lines of one cell, as SemRel does."""

from collections.abc import Sequence

MIN_PAIR_FRACTION = 0.95


def has_line_pairs(columns: Sequence[Sequence[str]]) -> bool:
    """Return whether the text is the only column, and nearly every text has exactly two lines."""
    texts, *inputs = columns
    pair_count = sum(text.strip().count("\n") == 1 for text in texts)
    return not inputs and pair_count >= MIN_PAIR_FRACTION * len(texts) > 0


def split_line_pairs(texts: Sequence[str]) -> list[Sequence[str]]:
    """Return two columns: the first line of each text, and the rest."""
    parts = [text.strip().partition("\n") for text in texts]
    return [[first.strip() for first, _, _ in parts], [second.strip() for _, _, second in parts]]
