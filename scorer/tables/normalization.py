"""Normalize cells, so that equivalent spellings compare equal."""

import re
import unicodedata

# Unicode normalization takes quadratic time on a long sequence of combining marks.
_MAX_NORMALIZED_LENGTH = 300
_INVISIBLE_CHARACTERS = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))
# A float holds 15 digits exactly, so up to that length `17.0` can only come from 17.
_INTEGRAL_FLOAT = re.compile(r"(-?\d{1,15})\.0+")
# R writes 100000 as `1e+05`, and numpy.savetxt 1 as `1.000000000000000000e+00`. Neither loses a digit.
SHORT_EXPONENT = re.compile(r"-?\d(\.\d{1,18})?e\+0\d")


def normalize_id(value: str) -> str:
    """Remove what serializers add: surrounding spaces and quotes, `.0`, and Unicode decomposition."""
    if not value.isascii() and len(value) <= _MAX_NORMALIZED_LENGTH:
        value = unicodedata.normalize("NFC", value.translate(_INVISIBLE_CHARACTERS))
    value = value.strip()
    if value.endswith(('"', "'")) and (quoted_match := re.fullmatch(r"""=?"([^"]*)"|'([^']*)'""", value)):
        value = (quoted_match[1] or quoted_match[2] or "").strip()
    if value.endswith("0") and (float_match := _INTEGRAL_FLOAT.fullmatch(value)):
        return float_match[1]
    if "e+" in value and SHORT_EXPONENT.fullmatch(value) and float(value).is_integer():
        return str(int(float(value)))
    return value


def normalize_text(value: str) -> str:
    """Apply `normalize_id`, and also fold case, full-width forms and repeated spaces."""
    if not value.isascii() and len(value) <= _MAX_NORMALIZED_LENGTH:
        value = unicodedata.normalize("NFKC", value)
    return " ".join(normalize_id(value.casefold()).split())
