"""Render the paper kit's main.tex, fonts.tex and figure environments."""

import re
from collections.abc import Iterable, Sequence

from fontTools import unicodedata

from scorer.report.render.latex_escaping import SCRIPT_COMMAND, escape_latex
from scorer.report.render.writing_systems import SYMBOLS, get_font_families

_MAIN = r"""% !TeX program = xelatex
% Compile with XeLaTeX or LuaLaTeX, twice, so that long tables line up.
\documentclass[a4paper]{article}
\usepackage[margin=2.5cm]{geometry}
\usepackage{booktabs,longtable,graphicx}
\usepackage[font=small,labelfont=bf,skip=4pt]{caption}
\input{fonts}
\setlength{\emergencystretch}{3em}
% Tables and figures stay in their order here, with no text to float past.
\usepackage{float}
\makeatletter
\renewenvironment{table}[1][]{\@float{table}[H]}{\end@float}
\renewenvironment{figure}[1][]{\@float{figure}[H]}{\end@float}
\makeatother
\raggedbottom
"""

_FONTS = r"""% Fonts for names in other scripts.
% Put \input{fonts} in the preamble of a paper that uses the tables.
\usepackage{iftex,fontspec}
\ifluatex
  \def\podiumrenderer{Renderer=HarfBuzz}
  \newcommand{\podiumrtl}[1]{{\textdir TRT #1}}
\else
  \def\podiumrenderer{}
  \TeXXeTstate=1
  \newcommand{\podiumrtl}[1]{\beginR #1\endR}
\fi
% \podiumfont{script}{features}{family} takes the family if it is installed and the script has none yet.
\newcommand{\podiumfont}[3]{\ifcsname podium#1\endcsname\else\IfFontExistsTF{#3}{%
  \expandafter\podiumfamily\expandafter{\podiumrenderer}{#1}{#2}{#3}}{}\fi}
\newcommand{\podiumfamily}[4]{\expandafter\newfontfamily\csname podium#2\endcsname{#4}[Scale=0.9,#3,#1]}
% Text that the font lacks becomes a box: LuaTeX stops at a font from which nothing was used.
\def\podiumfirst#1#2\podiumend{`#1 }
\DeclareRobustCommand{\podiumscript}[2]{\leavevmode{%
  \ifcsname podium#1\endcsname\csname podium#1\endcsname\fi
  \iffontchar\font\podiumfirst#2\podiumend
    \ifcsname podiumrtl#1\endcsname\podiumrtl{#2}\else#2\fi
  \else
    \PackageWarning{podium}{No installed font has #2}\fboxsep=0pt\fbox{\phantom{\rule{1ex}{1.2ex}}}%
  \fi}}
"""


def render_main_document(title: str, note: str, sections: Sequence[tuple[str, Sequence[str]]]) -> str:
    """Each of `sections` is a heading and the paths that it includes."""
    lines = [
        _MAIN,
        r"\begin{document}",
        rf"\begin{{center}}\LARGE {escape_latex(title, breakable=True)}\end{{center}}",
    ]
    if note:
        lines.append(rf"\noindent {escape_latex(note, breakable=True)}")
    for heading, paths in sections:
        lines += ["", rf"\section{{{escape_latex(heading, breakable=True)}}}"]
        lines += [rf"\input{{{path}}}" for path in paths]
    return "\n".join([*lines, r"\end{document}", ""])


def render_latex_figure(name: str, path: str, caption: str) -> str:
    width = r"\ifdim\width>\linewidth\linewidth\else\width\fi"
    label = re.sub(r"[^A-Za-z0-9]+", "-", name)
    return "\n".join(
        [
            r"\begin{figure}[htbp]",
            r"\centering",
            rf"\resizebox{{{width}}}{{!}}{{\includegraphics{{{path}}}}}",
            rf"\caption{{{escape_latex(caption, breakable=True)}}}\label{{fig:{label}}}",
            "\\end{figure}\n",
        ]
    )


def render_font_preamble(sources: Iterable[str]) -> str:
    """Return the preamble that declares a font for each script used in `sources`."""
    used = re.findall(re.escape(SCRIPT_COMMAND) + r"\{([A-Z][a-z]{3})\}", "".join(sources))
    lines = [_FONTS]
    for script in sorted(set(used)):
        features = ""
        if script != SYMBOLS:
            tags = [tag.strip() for tag in unicodedata.ot_tags_from_script(script)]
            lines.append(rf"\newfontscript{{Podium{script}}}{{{','.join(tags)}}}")
            features = f"Script=Podium{script}"
        if unicodedata.script_horizontal_direction(script, "LTR") == "RTL":
            lines.append(rf"\def\podiumrtl{script}{{}}")
        lines += [
            rf"\podiumfont{{{script}}}{{{features}}}{{{name}}}" for name in get_font_families(script, "Serif")
        ]
    return "\n".join(lines) + "\n"
