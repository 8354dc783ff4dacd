"""Parse real numbers as spreadsheets, NumPy and PyTorch write them."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from scorer.tables.normalization import normalize_text
from scorer.tables.table import factorize, sample_evenly
lazy from scorer.tables.cells import parse_structured_cell

_MAX_LENGTH = 200
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?")
_CONVERSION = re.compile(r"(?:(?:np|numpy|torch)\.\w+|array|tensor)\((?=[-+\d.])")
# The minus sign, the en dash and the Arabic decimal separator.
_PUNCTUATION = str.maketrans("\u2212\u2013\u066b", "--.")


def normalize_number(cell: str) -> str:
    """Return the number in `cell` without quotes or a wrapper such as `tensor([0.5])`, or "" if none."""
    if len(cell) > _MAX_LENGTH:
        return ""
    text = normalize_text(cell).translate(_PUNCTUATION)
    if text.startswith("(") and not text.endswith(",)"):
        return ""  # spreadsheets can write a negative number as (0.5)
    if text.endswith((")", "]")):
        try:
            value = parse_structured_cell(_CONVERSION.sub("(", text, count=1))
        except ValueError:
            return ""
        while isinstance(value, list) and len(value) == 1:
            value = value[0]
        text = value if isinstance(value, str) else ""
    return text if _NUMBER.fullmatch(text) else ""


def parse_number(cell: str) -> float:
    """Return the number in `cell`, or NaN. A comma is a decimal mark."""
    return float(text.replace(",", ".")) if (text := normalize_number(cell)) else math.nan


def parse_numbers(cells: Sequence[str]) -> NDArray[np.float64]:
    """Apply `parse_number` to each cell, except that `inf` is read as infinity."""
    text = "".join(cells)
    if "_" not in text:  # float() reads `1_0` as 10
        with suppress(ValueError):
            plain_cells = [cell.replace(",", ".") for cell in cells] if "," in text else cells
            return np.fromiter(map(float, plain_cells), np.float64, len(cells))
    distinct, inverse = factorize(cells)
    return np.fromiter(map(parse_number, distinct), np.float64, len(distinct))[inverse]


def is_numeric_column(cells: Sequence[str]) -> bool:
    """Return whether most nonblank cells are numbers, so that a few invalid cells never hide a column."""
    sample = sample_evenly(list(filter(str.strip, cells)))
    return 2 * sum(map(bool, map(normalize_number, sample))) > len(sample)
