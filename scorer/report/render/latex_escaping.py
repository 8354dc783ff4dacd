r"""Escape user-supplied text so that LaTeX prints it literally.

escape_latex("R&D_100% #1") == r"R\&D\_100\% \#1"
"""

import re
import unicodedata

from scorer.report.escaping import to_single_line
lazy from scorer.report.render.writing_systems import split_by_script

# Text in another script is wrapped in this command. The kit's fonts.tex gives it the right fonts.
SCRIPT_COMMAND = r"\podiumscript"
SCRIPT_FALLBACK = rf"\providecommand{{{SCRIPT_COMMAND}}}[2]{{#2}}"

_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        # After a row's \\, a bracket or a star would be read as its argument.
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "–": r"\textendash{}",
    }
)
_LIGATURE = re.compile(r"([-',])(?=\1)")
_LONG_WORD = re.compile(r"[!-~]{16,}")
_BREAK_POINT = re.compile(r"[^_/|.-]{0,14}[_/|.-]|.{10}")


def escape_latex(text: str, *, breakable: bool = False) -> str:
    """With `breakable`, long words such as file names may break at the end of a line."""
    text = unicodedata.normalize("NFC", to_single_line(text))
    if breakable:
        text = _LONG_WORD.sub(lambda word: _BREAK_POINT.sub("\\g<0>\u200b", word[0]).rstrip("\u200b"), text)
    return r"\allowbreak{}".join(
        map(_escape_characters if text.isascii() else _escape_by_script, text.split("\u200b"))
    )


def _escape_by_script(text: str) -> str:
    return "".join(
        f"{SCRIPT_COMMAND}{{{script}}}{{{_escape_characters(segment)}}}"
        if script
        else _escape_characters(segment)
        for script, segment in split_by_script(text)
    )


def _escape_characters(text: str) -> str:
    return _LIGATURE.sub(r"\1\\kern0pt{}", text.translate(_ESCAPES))
