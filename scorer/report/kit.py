"""The paper kit: every table and figure of an overview paper, built from task results.

    archive = paper_kit("HASOC 2023", [sinhala, gujarati], names)

The output is deterministic, and contains no item's label or text.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import islice, permutations

from scorer.report.escaping import escape_markdown
from scorer.report.inputs import Names, shorten_task_name
from scorer.report.render.breakdown_tables import build_run_slices_table
from scorer.report.render.figures import render_task_figures
from scorer.report.render.latex_document import (
    render_font_preamble,
    render_latex_figure,
    render_main_document,
)
from scorer.report.render.latex_table import render_latex_table
from scorer.report.render.plotting import RenderedFigure
from scorer.report.render.ranking_tables import build_p_values_table
from scorer.report.render.summary_tables import build_summary_tables
from scorer.report.render.table import ReportTable
from scorer.report.render.task_tables import build_confusion_table, build_task_tables
from scorer.report.render.workbook import build_workbook
from scorer.report.results.task_result import TaskResult
from scorer.task.storage import zip_files

MISSING_FONTS_FILE = "missing-fonts.txt"
# The tasks of a track omit these tables, because they depend on a team's other runs or repeat the track's.
_TRACK_ONLY_TABLES = ("run-ranking", "run-scores", "public-private", "systems")
# A larger track would fill hundreds of pages, so its tasks get brief sections, as categories do.
_MAX_DETAILED_TASKS = 5
_BRIEF_TABLES = ("data", "ranking")
_CATEGORY_TABLES = ("ranking", "team-scores", "winners", "baselines")

_README = """# {title}

| Path | Contents |
|:--|:--|
| `main.tex` | Every table and figure. Compile it twice with `xelatex` or `lualatex`. |
| `fonts.tex` | Fonts for names in other scripts: `\\input{{fonts}}` in your own preamble. |
| `latex/` | One file per table or figure. They need booktabs, longtable and graphicx. |
| `figures/` | The figures as PDF and SVG. |
| `results.md`, `markdown/` | The tables as Markdown, combined and individually. |
| `results.xlsx`, `csv/` | The tables unrounded. `csv/` also has all p-values, confusions and slices. |

In a two-column paper, change `table` to `table*`.
"""


def paper_kit(title: str, results: Sequence[TaskResult], names: Names, *, note: str = "") -> bytes:
    return zip_files(build_kit_files(title, results, names, note=note))


def build_kit_files(
    title: str, results: Sequence[TaskResult], names: Names, *, note: str = ""
) -> dict[str, bytes]:
    """Return the kit's files by relative path. `note`, such as a release number, follows the title."""
    kit = _KitBuilder(title, note)
    kit.start_section("Overview")
    for table in build_summary_tables(results, names):
        kit.add_table(table)
    for result, prefix in zip(results, _make_file_prefixes([result.name for result in results]), strict=True):
        kit.add_result(result, names, prefix)
        task_prefixes = _make_file_prefixes(
            [shorten_task_name(task.name, result.name) for task in result.tasks]
        )
        for task, task_prefix in zip(result.tasks, task_prefixes, strict=True):
            title_suffix = shorten_task_name(task.title, result.name)
            task = replace(task, title=f"{result.title}: {title_suffix}")
            is_brief = len(result.tasks) > _MAX_DETAILED_TASKS
            kit.add_result(task, names, f"{prefix}-task-{task_prefix}", _TRACK_ONLY_TABLES, is_brief=is_brief)
    return kit.build_files()


def _make_file_stem(name: str) -> str:
    """Return a stem that is valid on every file system and in a LaTeX `input` command."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-") or "task"


def _make_file_prefixes(task_names: Sequence[str]) -> list[str]:
    """Return each task's file prefix, numbered if file names could collide, as for "a" and "a-run"."""
    stems = list(map(_make_file_stem, task_names))
    has_collision = any(f"{first}-".startswith(f"{second}-") for first, second in permutations(stems, 2))
    return [f"{number}-{stem}" for number, stem in enumerate(stems, start=1)] if has_collision else stems


class _KitBuilder:
    def __init__(self, title: str, note: str) -> None:
        self.title, self.note = title, note
        self.files: dict[str, bytes] = {}
        self.latex: dict[str, str] = {}
        self.sections: list[tuple[str, list[str]]] = []
        self.markdown = [f"# {escape_markdown(title)}\n", *([f"{escape_markdown(note)}\n"] if note else [])]
        self.tables: list[ReportTable] = []
        self.missing_glyphs: set[str] = set()

    def start_section(self, heading: str) -> None:
        self.sections.append((heading, []))
        self.markdown.append(f"## {escape_markdown(heading)}\n")

    def add_result(
        self,
        result: TaskResult,
        names: Names,
        prefix: str,
        omitted_tables: Collection[str] = (),
        *,
        is_brief: bool = False,
    ) -> None:
        """Add a section for `result`. With `is_brief`, it has no figure, and most tables only as CSV."""
        self.start_section(result.title)
        for table in build_task_tables(result, names):
            if table.name not in omitted_tables:
                add = self.add_csv if is_brief and table.name not in _BRIEF_TABLES else self.add_table
                add(replace(table, name=f"{prefix}-{table.name}"))
        self.add_figures(
            islice(render_task_figures(result.rankings[""], names), 0 if is_brief else None), prefix
        )
        for number, ranking in enumerate(result.rankings.values()):
            if ranking.category and ranking.teams:
                category_prefix = f"{prefix}-category-{number}"
                for table in build_task_tables(result, names, ranking.category):
                    if table.name in _CATEGORY_TABLES:
                        add = self.add_csv if is_brief else self.add_table
                        add(replace(table, name=f"{category_prefix}-{table.name}"))
                self.add_figures(
                    islice(render_task_figures(ranking, names), 0 if is_brief else 1), category_prefix
                )
        breakdowns = [build_confusion_table(result, names), build_run_slices_table(result, names)]
        csv_tables = [build_p_values_table(result.by_team, names, "p-values")]
        csv_tables += [table for table in breakdowns if table.rows]
        if result.all_runs.p_values:
            csv_tables.append(build_p_values_table(result.all_runs, names, "run-p-values"))
        for table in csv_tables:
            self.add_csv(replace(table, name=f"{prefix}-{table.name}"))

    def add_csv(self, table: ReportTable) -> None:
        self.files[f"csv/{table.name}.csv"] = table.to_excel_csv()

    def add_table(self, table: ReportTable) -> None:
        self.tables.append(table)
        self.add_csv(table)
        self.markdown.append(table.to_markdown())
        self.files[f"markdown/{table.name}.md"] = self.markdown[-1].encode()
        self._add_latex(table.name, render_latex_table(table, break_pages=True))

    def add_figures(self, figures: Iterable[RenderedFigure], prefix: str) -> None:
        for figure in figures:
            name = f"{prefix}-{figure.name}"
            self.files |= {f"figures/{name}.pdf": figure.pdf, f"figures/{name}.svg": figure.svg}
            self._add_latex(
                f"{name}-figure", render_latex_figure(name, f"figures/{name}.pdf", figure.caption)
            )
            self.markdown.append(
                f"![{figure.name}](figures/{name}.svg)\n\n{escape_markdown(figure.caption)}\n"
            )
            self.missing_glyphs.update(figure.missing_glyphs)

    def _add_latex(self, name: str, source: str) -> None:
        self.latex[f"latex/{name}.tex"] = source
        self.sections[-1][1].append(f"latex/{name}")

    def build_files(self) -> dict[str, bytes]:
        texts = self.latex | {"main.tex": render_main_document(self.title, self.note, self.sections)}
        texts["fonts.tex"] = render_font_preamble(texts.values())
        texts["results.md"] = "\n".join(self.markdown)
        texts["README.md"] = _README.format(title=escape_markdown(self.title))
        if self.missing_glyphs:
            texts[MISSING_FONTS_FILE] = (
                f"The figures show a box for these characters: {' '.join(sorted(self.missing_glyphs))}\n"
                "No installed font has them. Install the Noto fonts for their scripts (on Debian, "
                "fonts-noto-core and fonts-noto-cjk) and generate the kit again.\n"
            )
        files = self.files | {path: text.encode() for path, text in texts.items()}
        return dict(sorted((files | {"results.xlsx": build_workbook(self.tables)}).items()))
