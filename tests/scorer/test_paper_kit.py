import csv
import io
import os
import re
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from python_calamine import CalamineWorkbook

from benchmarks.synthetic_runs import draw_graded_runs
from scorer.report.inputs import Entry, Names, TaskData
from scorer.report.kit import MISSING_FONTS_FILE, build_kit_files, paper_kit
from scorer.report.render.figures import render_task_figures
from scorer.report.render.latex_escaping import escape_latex
from scorer.report.render.table import Column, ReportTable
from scorer.report.render.workbook import build_workbook
from scorer.report.results.task_result import analyse
from scorer.task.storage import save_files
from tests import requirements

SPECIAL_CHARACTER_NAMES = [
    "R&D_100% #1",
    "=SUM(A1)",
    r"[*] \input{nothing} $x^2$ ~ a--b",
    '<b>|`c`|</b> "q" *s* [l](u)',
    "<r><t>rich</t></r>",
    "-1+1",
    "@home",
]
NON_LATIN_NAMES = ["हिन्दी शक्ति", "ශ්‍රී ලංකා", "ٹیم اردو", "Команда Ștefan"]
TABLE = ReportTable(
    "names",
    "Names",
    [Column("team", "Team"), Column("change", "Change", "gain")],
    [(name, (-0.25, True)) for name in SPECIAL_CHARACTER_NAMES + NON_LATIN_NAMES],
)


def build_result(teams, class_count=2, name="toy"):
    gold, runs, labels = draw_graded_runs(len(teams) + 2, 200, class_count)
    entries = [
        Entry(
            f"{name}-{key}",
            team,
            run,
            f"{team} run",
            description=f"By {team}.\n\nEnd",
            is_baseline=key == "run1",
        )
        for team, (key, run) in zip([teams[0], "", *teams], runs.items(), strict=True)
    ]
    labels = tuple(f"{label} & 50%" for label in labels)
    task = TaskData(name, labels, gold, title="Task #1", parts=["public", "private"] * 100)
    return analyse(task, entries, resamples=200), entries


def build_small_kit():
    result, entries = build_result([SPECIAL_CHARACTER_NAMES[0], NON_LATIN_NAMES[0]])
    return paper_kit("Toy", [result], Names.of(entries))


@pytest.fixture(scope="module")
def kit():
    first, entries = build_result(
        [*SPECIAL_CHARACTER_NAMES, *NON_LATIN_NAMES, "a_very_long_name_" * 6, "W" * 60, "Up \U0001f680"]
    )
    second, second_entries = build_result(SPECIAL_CHARACTER_NAMES[:1], class_count=7, name="toy-run")
    return build_kit_files(
        "R&D {2027}", [first, second], Names.of(entries + second_entries), note="Moved: 100%"
    )


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers():
    header, *rows = csv.reader(io.StringIO(TABLE.to_csv()))
    assert header == ["team", "change", "change_significant"]
    assert [row[0] for row in rows if row[0][0] in "'=+-@"] == ["'=SUM(A1)", "'-1+1", "'@home"]
    assert {row[1] for row in rows} == {"-0.25"}


def test_xlsx_stores_names_as_text():
    data = build_workbook([TABLE])
    rows = (
        CalamineWorkbook.from_filelike(io.BytesIO(data))
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert [(row[0].strip(), *row[1:]) for row in rows[1:-2]] == [
        (name, -0.25, True) for name in SPECIAL_CHARACTER_NAMES + NON_LATIN_NAMES
    ]
    assert b"<f>" not in zipfile.ZipFile(io.BytesIO(data)).read("xl/worksheets/sheet1.xml")


def test_markdown_shows_names_as_they_are_written():
    page = ElementTree.fromstring(f"<page>{MarkdownIt().enable('table').render(TABLE.to_markdown())}</page>")
    assert [row[0].text for row in page.find("table/tbody")] == SPECIAL_CHARACTER_NAMES + NON_LATIN_NAMES


def test_text_keeps_every_name_and_strips_terminal_escapes():
    assert all(name in TABLE.to_text() for name in SPECIAL_CHARACTER_NAMES + NON_LATIN_NAMES)
    assert "a [2J b" in ReportTable("t", "T", [Column("team", "Team")], [("a\x1b[2J\nb",)]).to_text()


def test_latex_escapes_every_special_character():
    assert escape_latex("R&D_100% #1") == r"R\&D\_100\% \#1"
    assert escape_latex(r"\x{$}") == r"\textbackslash{}x\{\$\}"


def test_the_kit_has_every_table_and_figure_in_every_format(kit):
    per_task = (
        "data ranking team-scores run-ranking run-scores per-class baselines gains public-private systems"
    )
    tables = ["participation", "score-summary", "overall", *(f"1-toy-{name}" for name in per_task.split())]
    sheets = CalamineWorkbook.from_filelike(io.BytesIO(kit["results.xlsx"])).sheet_names
    for name in tables:
        assert {f"latex/{name}.tex", f"markdown/{name}.md", f"csv/{name}.csv"} <= kit.keys()
        assert name in sheets
    for name in ("intervals", "run-intervals", "significance", "confusion"):
        assert kit[f"figures/1-toy-{name}.pdf"].startswith(b"%PDF")
        assert ElementTree.fromstring(kit[f"figures/1-toy-{name}.svg"]).tag.endswith("svg")
    included = re.findall(r"\\input\{(latex/.*)\}", kit["main.tex"].decode())
    assert sorted(f"{name}.tex" for name in included) == [path for path in kit if path.startswith("latex/")]


def test_the_score_summary_is_that_of_the_ranking(kit):
    def read_rows(name):
        return list(csv.DictReader(io.StringIO(kit[f"csv/{name}.csv"].decode("utf-8-sig"))))

    scores = [float(row["macro_f1"]) for row in read_rows("1-toy-ranking") if row["rank"]]
    summary = read_rows("score-summary")[0]
    assert [float(summary[key]) for key in ("count", "minimum", "mean", "maximum")] == pytest.approx(
        [14, min(scores), sum(scores) / 14, max(scores)]
    )


@pytest.mark.parametrize("engine", ["xelatex", "lualatex"])
def test_the_kit_compiles_with_every_name_inside_the_margins(kit, engine, tmp_path):
    if set(kit.get(MISSING_FONTS_FILE, b"").decode()) & set(NON_LATIN_NAMES[0].replace(" ", "")):
        requirements.skip_or_fail("the Noto fonts are not installed")
    save_files(kit, tmp_path / "kit")
    command = [
        requirements.require_program(engine),
        "-interaction=nonstopmode",
        "-halt-on-error",
        "-no-shell-escape",
        "main.tex",
    ]
    process = subprocess.run(command, cwd=tmp_path / "kit", capture_output=True)
    log = (tmp_path / "kit/main.log").read_text(errors="replace")
    assert process.returncode == 0, log[-2000:]
    assert not re.findall(r"Missing character.*|Overfull.*|No installed font has (?!\U0001f680).*", log)
    text = subprocess.check_output(
        [requirements.require_program("pdftotext"), tmp_path / "kit/main.pdf", "-"], text=True
    )
    for name in ("R&D_100% #1", "=SUM(A1)", r"\input{nothing}", "a--b", "Команда"):
        assert name in text


def test_a_character_with_no_font_is_reported():
    result, entries = build_result(["Team \U0010fffd"])
    assert next(render_task_figures(result, Names.of(entries))).missing_glyphs == "\U0010fffd"


def test_the_kit_is_the_same_bytes_in_other_threads_and_processes():
    script = "import sys, tests.scorer.test_paper_kit as t; sys.stdout.buffer.write(t.build_small_kit())"
    environment = os.environ | {"PYTHONHASHSEED": "7", "TZ": "Asia/Colombo"}
    other = subprocess.check_output(
        [sys.executable, "-c", script], env=environment, cwd=Path(__file__).parents[2]
    )
    with ThreadPoolExecutor(2) as pool:
        assert [job.result() == other for job in [pool.submit(build_small_kit) for _ in range(2)]] == [
            True,
            True,
        ]


def test_a_masked_team_is_named_nowhere_in_the_kit():
    result, entries = build_result(["Zebrafish", "Other"])
    files = build_kit_files("Toy", [result], Names.of(entries).mask_teams({"Zebrafish": "Withdrawn"}))
    strings = zipfile.ZipFile(io.BytesIO(files["results.xlsx"])).read("xl/sharedStrings.xml")
    assert b"Withdrawn" in strings and b"Withdrawn" in files["figures/toy-intervals.svg"]
    assert not [path for path, content in {**files, "strings": strings}.items() if b"Zebrafish" in content]


@pytest.mark.parametrize("baselines", [0, 1])
def test_a_task_that_no_team_entered_still_gets_a_kit(baselines):
    gold, runs, labels = draw_graded_runs(1, 50, 2)
    entries = [Entry("svm", "", runs["run0"], is_baseline=True)][:baselines]
    result = analyse(TaskData("toy", tuple(labels), gold), entries, resamples=200)
    assert (
        f"toy,,0,0,{baselines}"
        in build_kit_files("Toy", [result], Names.of(entries))["csv/participation.csv"].decode()
    )
