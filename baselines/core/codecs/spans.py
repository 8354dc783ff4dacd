"""The codec of a spans task: a row for each token, with a score for outside and one for each class."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baselines.core.calibration import Calibration, compute_peak_margins, search_coordinates
from baselines.core.codecs.base import Codec
from baselines.core.examples import Examples
from baselines.core.tokens import Tokens, find_tokens
from scorer.task_types.span_arrays import SpanArray, compute_bounds

# A step of the search changes `peak_weight` by this fraction of its size.
PEAK_STEP_SCALE = 0.25
MAX_PEAK_WEIGHT = 0.9


class SpansCodec(Codec):
    """Column 0 is outside, and then each class has a column. Adjacent tokens of one class form one span.

    For `exact_span_f1`, each class has a second column, for the first token of a span that directly follows
    one of the same class (the IOB1 scheme).
    """

    has_token_rows = True
    majority_description = "the most frequent token tag"
    random_description = "a tag for each token drawn uniformly at random"

    @property
    def class_count(self) -> int:
        return max(len(self.task_type.labels), 1)

    @property
    def output_count(self) -> int:
        return 1 + self.class_count * (2 if self.metric_name == "exact_span_f1" else 1)

    def encode(self, examples: Examples) -> NDArray[np.float64]:
        """A token is in a span that covers half of its characters. Of nested spans, the longest counts."""
        tokens, spans = find_tokens(examples.texts), examples.targets
        stride = max(map(len, examples.texts), default=0) + 1
        doubled_centers = 2 * stride * tokens.item_indices + tokens.starts + tokens.ends
        first, last = (
            np.searchsorted(doubled_centers, 2 * (stride * spans.item_indices + offsets) + excess)
            for offsets, excess in ((spans.starts, 0), (spans.ends, 1))
        )
        span_indices = np.full(len(tokens), -1)
        for index in np.argsort(spans.ends - spans.starts, kind="stable").tolist():
            span_indices[first[index] : last[index]] = index
        tags = np.append(spans.classes + 1, 0)[span_indices]
        if self.output_count > 1 + self.class_count:
            is_boundary = _find_continuations(tags, tokens) & (np.diff(span_indices, prepend=-1) != 0)
            tags += self.class_count * is_boundary
        return np.eye(self.output_count)[tags]

    def decode(self, scores: NDArray, texts: Sequence[str]) -> SpanArray:
        return self._join_tokens(scores.argmax(axis=1), find_tokens(texts), len(texts))

    def count_rows(self, texts: Sequence[str]) -> int:
        return len(find_tokens(texts))

    def get_score_rows(self, texts: Sequence[str], item_rows: NDArray) -> NDArray:
        counts = np.bincount(find_tokens(texts).item_indices, minlength=len(texts))
        shifts = compute_bounds(counts)[item_rows] - compute_bounds(counts[item_rows])[:-1]
        return np.arange(counts[item_rows].sum()) + np.repeat(shifts, counts[item_rows])

    def is_constant(self, scores: NDArray, texts: Sequence[str]) -> bool:
        """Return whether all tokens get one tag, so that no text has a span or every text is one."""
        return not np.isfinite(scores).all() or len(np.unique(scores.argmax(axis=1))) < 2

    def format_probabilities(self, probabilities: NDArray, texts: Sequence[str]) -> dict[str, list[Any]]:
        """A cell lists the text's tokens, each with its offsets and its probability of being in a span."""
        tokens, names = find_tokens(texts), self.task_type.labels or ("probability",)
        block_count = (self.output_count - 1) // self.class_count
        by_class = probabilities[:, 1:].reshape(len(tokens), block_count, self.class_count).sum(axis=1)
        cells: list[list[Any]] = [[] for _ in texts]
        columns = (tokens.item_indices, tokens.starts, tokens.ends, by_class.round(6))
        for index, start, end, row in zip(*(column.tolist() for column in columns), strict=True):
            values = dict(zip(names, row, strict=True))
            cells[index].append(
                {"offsets": [start, end], **({"probabilities": values} if self.task_type.labels else values)}
            )
        return {"token_probabilities": [json.dumps(cell, ensure_ascii=False) for cell in cells]}

    def tune_calibration(self, blend: Calibration, scores: NDArray, examples: Examples) -> Calibration:
        """Search a threshold, and how far it follows each text's best token, as a mean over texts rewards."""
        tokens = find_tokens(examples.texts)
        best_tags, margins = scores[:, 1:].argmax(axis=1) + 1, scores[:, 1:].max(axis=1) - scores[:, 0]
        peaks = compute_peak_margins(scores, tokens)

        def get_peak_weight(parameters: NDArray) -> float:
            return float(np.clip(parameters[1] * PEAK_STEP_SCALE, 0, MAX_PEAK_WEIGHT))

        def compute_objective(parameters: NDArray) -> float:
            # This equals `Calibration.apply` with parameters[0] added to the offset of outside.
            is_inside = margins - parameters[0] > get_peak_weight(parameters) * (peaks - parameters[0])
            predictions = self._join_tokens(best_tags * is_inside, tokens, len(examples))
            return self.metric.sign * self._score_targets(predictions, examples.targets)

        parameters = search_coordinates(compute_objective, 2)
        shifts = np.eye(self.output_count)[0] * parameters[0]
        tuned = self._shift_offsets(blend, shifts, compute_objective(parameters))
        return replace(tuned, peak_weight=get_peak_weight(parameters))

    def _join_tokens(self, tags: NDArray, tokens: Tokens, item_count: int) -> SpanArray:
        is_boundary = tags > self.class_count
        tags = tags - self.class_count * is_boundary
        continues = _find_continuations(tags, tokens) & ~is_boundary
        first = np.flatnonzero((tags > 0) & ~continues)
        last = np.flatnonzero((tags > 0) & ~np.roll(continues, -1))
        return SpanArray(
            item_count, tokens.item_indices[first], tokens.starts[first], tokens.ends[last], tags[first] - 1
        )


def _find_continuations(tags: NDArray, tokens: Tokens) -> NDArray[np.bool_]:
    """Return which tokens are in a span and have the same tag and item as the previous token."""
    is_same_item = np.diff(tokens.item_indices, prepend=-1) == 0
    return (tags > 0) & (np.diff(tags, prepend=0) == 0) & is_same_item
