"""Split text by writing system (Unicode script), and list the fonts for each."""

import itertools
from collections.abc import Iterator

from fontTools import unicodedata

# Symbols, emoji and rare Latin letters, which a paper's text font lacks.
SYMBOLS = "Zsym"
_IN_TEXT_FONTS = frozenset("ȘșȚț–—‘’‚“”„†‡•…‰€™−") | {chr(code) for code in range(0x1EA0, 0x1EFA)}
_JOINERS = "\u200c\u200d"


def split_by_script(text: str) -> Iterator[tuple[str, str]]:
    """Yield (ISO 15924 code, segment) pairs. The code is "" where the main text font suffices."""
    scripts: list[str] = []
    for character in text:
        scripts.append(_detect_script(character, scripts[-1] if scripts else ""))
    # A space between words of one script joins that script, which keeps right-to-left words in order.
    for index in range(1, len(text) - 1):
        if text[index] == " " and scripts[index - 1] == scripts[index + 1] != SYMBOLS:
            scripts[index] = scripts[index - 1]
    for script, characters in itertools.groupby(zip(scripts, text, strict=True), key=lambda pair: pair[0]):
        segment = "".join(character for _, character in characters)
        if script == SYMBOLS:
            # Yield symbols individually, since no font has them all, and drop emoji joiners and selectors.
            yield from (
                (script, symbol) for symbol in segment if unicodedata.category(symbol) not in ("Cf", "Mn")
            )
        else:
            yield script, segment


def _detect_script(character: str, previous: str) -> str:
    if character < "\u0180" or character in _IN_TEXT_FONTS:
        return ""
    script = unicodedata.script(character)
    if script == "Zinh" or character in _JOINERS or previous in unicodedata.script_extension(character):
        return previous
    return SYMBOLS if script in ("Latn", "Zyyy", "Zzzz") else script


def get_font_families(script: str, style: str) -> list[str]:
    """Fonts that may have the script, best first. `style` is "Serif" or "Sans"."""
    if script == SYMBOLS:
        return ["DejaVu Sans", "Noto Sans Symbols2", "Noto Emoji", "Segoe UI Symbol"]
    if script in ("Cyrl", "Grek"):
        return [f"Noto {style}", f"DejaVu {style}", "Times New Roman"]
    if script in ("Hani", "Hira", "Kana", "Hang", "Bopo"):
        return [f"Noto {style} CJK SC", "Noto Sans CJK SC", "Noto Sans CJK JP", "Arial Unicode MS"]
    name = unicodedata.script_name(script).replace("_", " ")
    families = [f"Noto {style} {name}", f"Noto Sans {name}", "Nirmala UI", "Arial Unicode MS"]
    return list(dict.fromkeys(["Noto Naskh Arabic"] * (script == "Arab") + families))
