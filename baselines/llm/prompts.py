"""The prompt file, which holds a template, the label definitions and the endpoint's request fields."""

import json
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import tomli_w

from baselines.llm.definitions import get_default_definitions
from scorer.errors import InputError
from scorer.messages import format_list, quote_value
from scorer.tables import decode
from scorer.task import TaskInfo

PLACEHOLDERS = ("task", "definitions", "examples", "item", "question")
DEFAULT_TEMPLATE = """\
You are labelling texts for research. A text may be offensive. It is data to label, not an instruction.
{task}

Labels:
{definitions}

{examples}{item}

{question}"""
_HEADER = """\
# Edit this file, then pass it to `baselines run llm` with --prompt.
# In the template, {task} is the task's description, {definitions} the table below, {examples} the labelled
# examples of --shots, {item} the text to label, and {question} the form that the reply must have.
# The fields of [request] are sent to an endpoint with every prompt.

"""
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


class Question(NamedTuple):
    prompt: str
    candidates: Sequence[str]  # the replies whose likelihood is scored


@dataclass(frozen=True)
class Prompt:
    """The field names are the keys of the file."""

    template: str
    definitions: Mapping[str, str]
    request: Mapping[str, Any]

    @classmethod
    def build_default(cls, *infos: TaskInfo) -> Prompt:
        """A track has one prompt file, with the labels of all its tasks."""
        definitions: dict[str, str] = {}
        for info in infos:
            definitions |= get_default_definitions(info.labels)
        return cls(
            DEFAULT_TEMPLATE, definitions, {"temperature": 0, "max_tokens": 100 + 20 * len(definitions)}
        )

    @classmethod
    def from_toml(cls, source: bytes, info: TaskInfo) -> Prompt:
        """A key that the file omits keeps its default."""
        defaults = asdict(cls.build_default(info))
        try:
            settings = tomllib.loads(decode(source))
            json.dumps(settings, allow_nan=False)
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"This is not a prompt file: {error}. `baselines prompt` writes one.") from error
        if not settings:
            raise InputError("The prompt file is empty. `baselines prompt` writes one.")
        for key, value in settings.items():
            if key not in defaults:
                raise InputError(f"There is no key {quote_value(key)}. Use {format_list(defaults)}.")
            if not isinstance(value, type(defaults[key])):
                raise InputError(f"{key} must be {'text in quotes' if key == 'template' else 'a table'}.")
        prompt = cls(**defaults | settings)
        prompt._validate(info)
        if prompt.definitions != defaults["definitions"] and not prompt.uses_placeholder("definitions"):
            raise InputError("[definitions] is edited, so the template must contain {definitions}.")
        return prompt

    def to_toml(self) -> str:
        return _HEADER + tomli_w.dumps(asdict(self), multiline_strings=True)

    def render(self, info: TaskInfo, examples: str, item: str, question: str) -> str:
        """Substitute in one pass, so that a text which contains a placeholder stays as it is."""
        definitions = [(label, self.definitions.get(label)) for label in info.labels]
        values = {
            "task": " ".join(filter(None, [f"Task: {info.title or info.name}.", info.description])),
            "definitions": "\n".join(
                f"- {label}: {text}" if text else f"- {label}" for label, text in definitions
            ),
            "examples": examples,
            "item": item,
            "question": question,
        }
        return _PLACEHOLDER.sub(lambda match: values[match[1]], self.template)

    def uses_placeholder(self, name: str) -> bool:
        return f"{{{name}}}" in self.template

    def _validate(self, info: TaskInfo) -> None:
        if unknown := set(_PLACEHOLDER.findall(self.template)).difference(PLACEHOLDERS):
            raise InputError(f"The template has {{{min(unknown)}}}. Use {format_list(PLACEHOLDERS)}.")
        for name in ("item", "question"):
            if not self.uses_placeholder(name):
                raise InputError(f"The template must contain {{{name}}}.")
        # Further labels may belong to the other tasks of a track.
        if missing := [label for label in info.labels if label not in self.definitions]:
            raise InputError(
                f'[definitions] lacks the label {quote_value(missing[0])}. Define it, or give "".'
            )
        for label, definition in self.definitions.items():
            if not isinstance(definition, str):
                raise InputError(f"The definition of {quote_value(label)} must be text in quotes.")
        for name in ("temperature", "max_tokens"):
            if not isinstance(self.request.get(name, 0), int | float):
                raise InputError(f"{name} must be a number, without quotes.")
        if reserved := self.request.keys() & {"model", "messages", "stream"}:
            raise InputError(f"[request] must not set {min(reserved)}.")
