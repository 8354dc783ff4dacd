"""Write a list or map as the text of one cell, and parse such a cell as people's tools write it."""

import json
import re
from collections.abc import Iterator
from functools import cache
from itertools import starmap
from typing import Any
lazy import ast

MAX_DEPTH = 32
_NUMBER = r"-?(?:0|[1-9]\d*+)(?:\.\d++)?(?:[eE][-+]?\d++)?"
_NUMBERS = re.compile(rf"{_NUMBER}(?:, {_NUMBER})*+", re.ASCII)
_SIMPLE_SCALAR = re.compile(r"[^|,;\[\]{}()]+")
_ENCODER = json.JSONEncoder(ensure_ascii=False)
_CONSTRUCTOR = r"(?:(?:np|numpy|torch)\.\w+|array|tensor|list|tuple|set|frozenset|c)\("
_START = re.compile(rf"\s*(?:[\[{{(]|{_CONSTRUCTOR})")
_TOKEN = re.compile(
    rf"""\s*+(?:
        (?P<open>[\[{{(]|{_CONSTRUCTOR})
        |(?P<close>[\]}})])
        |(?P<keyword>,\s*+(?:dtype|device|shape|grad_fn)=(?:'[^']*'|\([^()]*\)|[^,()])*+)
        |(?P<separator>[,:])
        |(?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
        |(?P<number>(?:[-+]?[\d.]++(?:[eE][-+]?\d++)?|True|False|nan|-?inf)(?=\s++[-+\d.TFni]|\s*+[\]}}),:]))
        |(?P<word>[^\[\]{{}}(),:"'][^\[\]{{}}(),:"]*+)
        |(?P<invalid>.)
    )""",
    re.VERBOSE | re.DOTALL,
)
_CLOSING = {"[": "]", "{": "}", "(": ")"}


def format_json_cell(value: Any, max_depth: int = MAX_DEPTH) -> str:
    """Return a scalar as plain text, and a list or object as JSON. Raise RecursionError past `max_depth`.

    `value` is in the JSON reader's form: an object is a tuple of pairs, and a number is a string.
    """
    if isinstance(value, str):
        return value
    return "" if value is None else _format_json(value, max_depth)


def format_json_cells(values: list[Any], max_depth: int = MAX_DEPTH) -> list[str]:
    """Apply `format_json_cell` to a column. A repeated list or member of strings is formatted once."""
    value_types = set(map(type, values))
    if value_types <= {str, list}:
        element_types = {type(element) for value in values if type(value) is list for element in value}
        if element_types <= {str}:
            format_list = cache(lambda *elements: _format_json(list(elements), max_depth))
            return [value if type(value) is str else format_list(*value) for value in values]
    if value_types == {tuple} and {type(inner) for pairs in values for _, inner in pairs} == {str}:
        format_member = cache(lambda *pair: _format_json((pair,), max_depth)[1:-1])
        return [f"{{{', '.join(starmap(format_member, pairs))}}}" for pairs in values]
    return [format_json_cell(value, max_depth) for value in values]


def unwrap_singletons(values: list[Any]) -> list[Any]:
    """Turn a column of one-element lists, such as an array of shape (n, 1), into a column of scalars."""
    if all(type(value) is list and len(value) == 1 and _is_simple_scalar(value[0]) for value in values):
        return [value[0] for value in values]
    return values


def _is_simple_scalar(value: Any) -> bool:
    return isinstance(value, bool) or (isinstance(value, str) and bool(_SIMPLE_SCALAR.fullmatch(value)))


def _format_json(value: Any, max_depth: int) -> str:
    if isinstance(value, str):
        return value if "," not in value and _NUMBERS.fullmatch(value) else _ENCODER.encode(value)
    if not isinstance(value, list | tuple):
        return _ENCODER.encode(value)
    if max_depth < 1:
        raise RecursionError
    if isinstance(value, tuple):
        members = (f"{_ENCODER.encode(key)}: {_format_json(inner, max_depth - 1)}" for key, inner in value)
        return f"{{{', '.join(members)}}}"
    if set(map(type, value)) == {str}:
        joined = ", ".join(value)
        if joined.count(",") == len(value) - 1 and _NUMBERS.fullmatch(joined):
            return f"[{joined}]"
    return f"[{', '.join([_format_json(inner, max_depth - 1) for inner in value])}]"


def parse_structured_cell(cell: str) -> list[Any] | dict[str, Any] | None:
    """Return the list or map in `cell`, or None if it holds neither. Scalars in it are returned as text.

    It reads JSON, the `repr` of Python, NumPy and PyTorch values, NumPy's `[0.4 0.6]` and R's `c(1, 2)`.
    Tuples and sets become lists. A malformed cell raises a ValueError whose text completes "N rows have".
    """
    if not _START.match(cell):
        return None
    tokens = _tokenize(cell.rstrip())
    value = _parse_container(next(tokens)[1], tokens, MAX_DEPTH)
    if next(tokens, None):
        raise ValueError("text after the end of a list")
    return None if isinstance(value, str) else value


def _tokenize(cell: str) -> Iterator[tuple[str, str]]:
    for match in _TOKEN.finditer(cell):
        kind = str(match.lastgroup)
        if kind != "keyword":
            yield kind, match[kind].strip()


def _parse_container(opening: str, tokens: Iterator[tuple[str, str]], max_depth: int) -> Any:
    """Consume `tokens` up to the bracket that closes `opening`."""
    if max_depth < 1:
        raise ValueError(f"lists nested deeper than {MAX_DEPTH} levels")
    values: list[Any] = []
    separators: list[str] = []  # the one after each value
    for kind, text in tokens:
        if kind == "close" and text == _CLOSING[opening[-1]]:
            return _build_container(opening, values, separators[: max(len(values) - 1, 0)])
        if kind == "separator" and len(separators) < len(values):
            separators.append(text)
            continue
        if kind in ("close", "separator", "invalid"):
            raise ValueError(f"a list with an unexpected {text!r}")
        if kind != "string" and text.startswith("..."):
            raise ValueError("a list that was abbreviated with '...' when it was printed")
        if len(separators) < len(values):
            separators.append(" ")
        if kind == "open":
            values.append(_parse_container(text, tokens, max_depth - 1))
        else:
            values.append(_parse_string(text) if kind == "string" else text)
    raise ValueError("a list without its closing bracket")


def _build_container(opening: str, values: list[Any], separators: list[str]) -> Any:
    if opening == "{" and (":" in separators or not values):
        keys = values[::2]
        if separators != ([":", ","] * len(keys))[:-1] or not all(isinstance(key, str) for key in keys):
            raise ValueError("a map that is not of the form {key: value, ...}")
        if len(set(keys)) < len(keys):
            raise ValueError("a map with a repeated key")
        return dict(zip(keys, values[1::2], strict=True))
    # In `[0,4 0,6]` the commas are decimal marks, so guessing would change the numbers.
    if ":" in separators or len(set(separators)) > 1:
        raise ValueError("a list with inconsistent separators")
    is_conversion = len(opening) > 1 and opening != "c("
    return values[0] if is_conversion and len(values) == 1 else values


def _parse_string(literal: str) -> str:
    if "\\" not in literal:
        return literal[1:-1]
    try:
        text = (
            json.loads(literal) if literal[0] == '"' and "\\x" not in literal else ast.literal_eval(literal)
        )
    except ValueError, SyntaxError:
        raise ValueError("a string with an invalid escape sequence") from None
    return text.encode(errors="replace").decode()
