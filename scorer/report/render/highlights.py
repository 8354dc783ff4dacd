"""Mark ranges of a text, with brackets in plain text and also with colour in a workbook."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

lazy from scorer.task_types.base import Highlight


@dataclass(frozen=True)
class HighlightedText:
    """A table cell. Each segment is a non-empty string and whether it is highlighted."""

    segments: tuple[tuple[str, bool], ...]

    @classmethod
    def from_highlights(cls, text: str, highlights: Sequence[Highlight]) -> HighlightedText:
        """Write each range as ⟦text⟧ or ⟦text|class⟧. Ranges may nest or overlap."""
        opening_counts: defaultdict[int, int] = defaultdict(int)
        closing_labels = defaultdict(list)
        # Of the ranges that end together, the innermost closes first.
        for start, end, label in sorted(highlights, reverse=True):
            opening_counts[start] += 1
            closing_labels[end].append(label)
        segments, depth = [], 0
        for start, end in pairwise(sorted({0, len(text), *opening_counts, *closing_labels})):
            depth += opening_counts[start]
            suffix = "".join(f"|{label}⟧" if label else "⟧" for label in closing_labels[end])
            segments.append(("⟦" * opening_counts[start] + text[start:end] + suffix, depth > 0))
            depth -= len(closing_labels[end])
        return cls(tuple(segments))

    def __str__(self) -> str:
        return "".join(text for text, _ in self.segments)
