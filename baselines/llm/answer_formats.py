"""For each task type: what a model is asked, and how its answer becomes a probability for each label."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from scorer.task_types.base import UNKNOWN, TaskType

# A stated probability of 0 would make one wrong item dominate the cross-entropy.
MIN_STATED_PROBABILITY = 0.01
_REASONING = re.compile(r"\A.*</think>|<think>.*", re.DOTALL)
_ANSWER_PREFIX = re.compile(
    r"^(the |this )?(correct |final |last )?(answer|labels?|text)( is| are)?\b[\s*:]*", re.IGNORECASE
)
_DECORATION = " \t\r*_`\"'“”„‘’.!#-"
_EXPLANATION = re.compile(r"[.:] | [-–—] | \(")
_REFUSAL = re.compile(
    r"\bI(['’]m| am)? (can['’]?t|cannot|won['’]t|sorry|unable|not able|apologi)", re.IGNORECASE
)


def is_refusal(reply: str) -> bool:
    """Only English refusals are recognized. Others count as unparsable, with the same fallback."""
    return bool(_REFUSAL.search(reply))


@dataclass(frozen=True)
class SingleLabelFormat:
    task_type: TaskType

    reply_question = "Which label fits the last text? Reply with the label and nothing else."

    def format_target(self, target: Any) -> str:
        """Show an example's target, given as `TaskType.to_python` returns it."""
        return str(target)

    def list_likelihood_questions(self) -> list[tuple[str, Sequence[str]]]:
        """Return each question for a local model, with its candidate replies."""
        return [(SingleLabelFormat.reply_question, self.task_type.labels)]

    def convert_likelihoods(self, log_likelihoods: NDArray) -> NDArray:
        """`log_likelihoods` has the shape (questions, candidates)."""
        return softmax(log_likelihoods[0])

    def parse_reply(self, reply: str) -> NDArray | None:
        """All lines that state an answer must agree. A label elsewhere in a sentence may be negated."""
        lines = [line for line in _REASONING.sub("", reply).splitlines() if line.strip(_DECORATION)]
        answers = {self._parse_line(line) for line in lines} - {None}
        if len(answers) != 1:
            return None
        return np.isin(np.arange(len(self.task_type.labels)), list(answers.pop() or ())).astype(float)

    def _parse_line(self, line: str) -> frozenset[int] | None:
        line = line.strip()
        for answer in (line, _ANSWER_PREFIX.sub("", line.strip(_DECORATION), count=1)):
            for candidate in (answer, _EXPLANATION.split(answer)[0]):
                if (indices := self._parse_answer(candidate)) is not None:
                    return indices
        return None

    def _parse_answer(self, answer: str) -> frozenset[int] | None:
        index = self._find_label(answer)
        return None if index == UNKNOWN else frozenset([index])

    def _find_label(self, name: str) -> int:
        """Strip gradually, because a label such as -1 begins with a decoration."""
        names = (name.strip(), name.strip(_DECORATION.replace("-", "")), name.strip(_DECORATION))
        return next(
            (index for index in map(self.task_type.get_label_index, names) if index != UNKNOWN), UNKNOWN
        )


class MultiLabelFormat(SingleLabelFormat):
    reply_question = (
        "Which labels apply to the last text? Reply with a JSON list of them, or [] if none applies, on one "
        "line and with nothing else."
    )

    def format_target(self, target: Any) -> str:
        return json.dumps(target, ensure_ascii=False)

    def list_likelihood_questions(self) -> list[tuple[str, Sequence[str]]]:
        question = 'Answer Yes or No. Does the last text have the label "{}"?'
        return [(question.format(label), ("Yes", "No")) for label in self.task_type.labels]

    def convert_likelihoods(self, log_likelihoods: NDArray) -> NDArray:
        return softmax(log_likelihoods, axis=1)[:, 0]

    def parse_reply(self, reply: str) -> NDArray | None:
        names = _extract_json(reply, r"\[[^\[\]]*\]")
        if names is None:
            return super().parse_reply(reply)
        indices = [self._find_label(str(name)) for name in names]
        return (
            None if UNKNOWN in indices else np.isin(range(len(self.task_type.labels)), indices).astype(float)
        )

    def _parse_answer(self, answer: str) -> frozenset[int] | None:
        indices = frozenset(map(self._find_label, re.split(r"[,;|]", answer.strip("[]"))))
        if UNKNOWN not in indices:
            return indices
        return frozenset() if answer.strip(_DECORATION).casefold() == "none" else None


class DistributionFormat(SingleLabelFormat):
    reply_question = (
        "What fraction of annotators would choose each label for the last text? Reply with a JSON object "
        "that maps each label to a number between 0 and 1, and nothing else."
    )

    def format_target(self, target: Any) -> str:
        return json.dumps({label: round(value, 2) for label, value in target.items()}, ensure_ascii=False)

    def parse_reply(self, reply: str) -> NDArray | None:
        probabilities = np.zeros(len(self.task_type.labels))
        for name, value in (_extract_json(reply, r"\{[^{}]*\}") or {}).items():
            index = self._find_label(name)
            if index == UNKNOWN or type(value) not in (int, float) or not 0 <= value <= 100:
                return None
            probabilities[index] = value
        if not probabilities.any():
            return None
        probabilities = (probabilities / probabilities.sum()).clip(min=MIN_STATED_PROBABILITY)
        return probabilities / probabilities.sum()


def _extract_json(reply: str, pattern: str) -> Any:
    """Return the one JSON value that matches `pattern`, or None if there is none or several differ."""
    values = []
    for match in re.findall(pattern, _REASONING.sub("", reply)):
        with suppress(ValueError):
            values.append(json.loads(match))
    return values[0] if values and values.count(values[0]) == len(values) else None


ANSWER_FORMATS = {
    "single-label": SingleLabelFormat,
    "multi-label": MultiLabelFormat,
    "distribution": DistributionFormat,
}
