"""Render Matplotlib figures thread-safely and deterministically, with fonts for user-supplied text."""

import functools
import io
import threading
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style
import regex
from matplotlib import font_manager, patheffects
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from scorer.report.escaping import to_single_line
from scorer.report.render.writing_systems import get_font_families, split_by_script
from scorer.task_types.metric import Metric

BLUE, ORANGE, GREY, PALE_GREY = "#17507f", "#d9822b", "#6b6b6b", "#ececec"
_STYLE: dict[str, Any] = {
    "font.size": 8,
    "text.parse_math": False,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers reject Type 3 fonts
    "svg.hashsalt": "podium",
}
_TEXT_FONT = "DejaVu Sans"  # ships with Matplotlib
_MAX_GRAPHEME_LENGTH = 12  # code points; no script needs more
# Matplotlib's settings and font objects are shared by the whole process.
_LOCK = threading.Lock()


@dataclass(frozen=True)
class RenderedFigure:
    name: str
    caption: str
    pdf: bytes
    svg: bytes
    missing_glyphs: str  # characters that no installed font has


class FontResolver:
    """Prepares user-supplied text for one figure, and registers the fonts that it needs."""

    def __init__(self) -> None:
        self.missing_glyphs: set[str] = set()

    def prepare_text(self, text: str, max_length: int) -> str:
        """Shorten `text` to `max_length` graphemes, and replace characters without a font by a box."""
        text = to_single_line(text)
        graphemes = [grapheme[:_MAX_GRAPHEME_LENGTH] for grapheme in regex.findall(r"\X", text)]
        if len(graphemes) > max_length:
            # Keep the suffix, where the names of a team's runs differ.
            graphemes[max_length * 2 // 3 : 1 - max_length // 3] = "…"
        text = "".join(graphemes)
        characters = []
        for script, segment in split_by_script(text):
            for character in segment:
                has_glyph = character in "\u200c\u200d" or self._register_font(character, script)
                characters.append(character if has_glyph else "□")
                if not has_glyph:
                    self.missing_glyphs.add(character)
        # Left-to-right marks stop a right-to-left name from reordering an adjacent number.
        is_right_to_left = any(
            unicodedata.bidirectional(character) in ("R", "AL") for character in characters
        )
        mark = "\u200e" * is_right_to_left
        return mark + "".join(characters) + mark

    def _register_font(self, character: str, script: str) -> bool:
        for family in [_TEXT_FONT, *(get_font_families(script, "Sans") if script else [])]:
            if ord(character) in _get_code_points(family):
                if family not in matplotlib.rcParams["font.family"]:
                    matplotlib.rcParams["font.family"] = [*matplotlib.rcParams["font.family"], family]
                return True
        return False


def create_axes(width: float, height: float) -> tuple[Figure, Axes]:
    """Create axes of this size in inches. The saved figure expands to include the labels."""
    figure = Figure(figsize=(width, height))
    return figure, figure.add_axes((0, 0, 1, 1))


def format_axis_label(metric: Metric) -> str:
    return metric.title if metric.higher_is_better else f"{metric.title} (lower is better)"


def render_figure(name: str, caption: str, draw: Callable[[FontResolver], Figure]) -> RenderedFigure:
    """`draw` must pass all user-supplied text through the font resolver before it creates its figure."""
    with _LOCK, matplotlib.style.context(["default", _STYLE | {"font.family": [_TEXT_FONT]}]):
        fonts = FontResolver()
        figure = draw(fonts)
        for text in figure.findobj(Text):
            # In PDF text, zero-width characters displace the following ones, so draw outlines instead.
            if not text.get_text().isascii():
                text.set_path_effects([patheffects.Normal()])
        box = figure.get_tightbbox().padded(0.03)
        pdf, svg = io.BytesIO(), io.BytesIO()
        figure.savefig(pdf, format="pdf", bbox_inches=box, metadata={"CreationDate": None})
        figure.savefig(svg, format="svg", bbox_inches=box, metadata={"Date": None})
    return RenderedFigure(
        name, caption, pdf.getvalue(), svg.getvalue(), "".join(sorted(fonts.missing_glyphs))
    )


@functools.cache
def _get_code_points(family: str) -> frozenset[int]:
    manager = font_manager.fontManager
    if family not in manager.get_font_names():
        # Matplotlib caches its font list permanently, so it misses fonts installed later.
        for path in _find_system_fonts():
            if Path(path).stem == family.replace(" ", "") + "-Regular":
                manager.addfont(path)
    if family not in manager.get_font_names():
        return frozenset()
    path = manager.findfont(font_manager.FontProperties(family=[family]))
    return frozenset(font_manager.get_font(path).get_charmap())


@functools.cache
def _find_system_fonts() -> list[str]:
    return sorted(font_manager.findSystemFonts())
