import json
import re
import shlex
import subprocess
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from benchmarks.synthetic_runs import draw_graded_runs
from scorer.cli import main
from scorer.comparison_api import compare
from scorer.report.inputs import Entry, Names, TaskData
from scorer.report.render.run_archive import build_archive_files
from scorer.report.results.task_result import analyse
from scorer.runs import write_run
from scorer.task import Split, Task, TaskInfo
from scorer.task.storage import save_files
from tests import requirements
from tests.scorer.ranking_commands import parse_csv, run_scorer

GOLD, RUNS, LABELS = draw_graded_runs(5, 300, 3)
IDS = [f"item-{number}" for number in range(300)]
PATHS = ["R&D_1/run.csv", "R&D_1/second.csv", "beta/run.csv", "gamma/run.csv", "svm.csv"]


def build_run_csv(label_indices):
    return write_run(IDS, [LABELS[index] for index in label_indices])


@pytest.fixture(autouse=True)
def task(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = [f"secret text {number}" for number in range(300)]
    split = Split(IDS, texts, [LABELS[index] for index in GOLD], ["public", "private", "private"] * 100)
    task = Task.build(TaskInfo("toy", tuple(LABELS), metric="weighted_f1"), {"test": split})
    task.save("task")
    for path, label_indices in zip(PATHS, RUNS.values(), strict=True):
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_bytes(build_run_csv(label_indices))
    return task


def test_runs_with_the_same_file_name_get_unique_names():
    table = parse_csv(run_scorer("compare", "task", *PATHS, "--format", "csv"))
    assert {row["run"] for row in table} == {"R&D_1/run", "second", "beta/run", "gamma/run", "svm"}
    assert len({row["weighted_f1"] for row in table}) == 5


def test_a_file_compared_with_itself_has_p_value_1():
    result = json.loads(run_scorer("compare", "task", "svm.csv", "svm.csv", "--format", "json"))
    assert [(run["name"], run["rank"]) for run in result["runs"]] == [("svm", 1), ("svm (2)", 1)]
    assert result["p_values"] == [[1, 1], [1, 1]]


def test_compare_and_score_agree_on_score_interval_and_signature():
    score_output = json.loads(run_scorer("score", "task", "svm.csv", "--json", "--part", "private"))
    result = json.loads(run_scorer("compare", "task", *PATHS, "--format", "json", "--part", "private"))
    run = next(run for run in result["runs"] if run["file"] == "svm.csv")
    assert (run["score"], run["interval"]) == (
        score_output["weighted_f1"],
        score_output["intervals"]["weighted_f1"],
    )
    assert result["signature"] == score_output["signature"]


def test_the_python_api_matches_the_command():
    stdout = json.loads(run_scorer("compare", "task", *PATHS, "--format", "json"))
    comparison = compare("task", PATHS, resamples=300)
    assert [run["name"] for run in stdout["runs"]] == [run.name for run in comparison.runs]
    assert stdout["p_values"] == comparison.as_dict()["p_values"]
    assert compare(["x", "y", "y"], {"a": ["x", "y", "x"], "b": ["x", "y", "y"]}).best.name == "b"


@pytest.mark.parametrize("output", ["text", "markdown", "latex"])
def test_tables_name_the_family_and_those_for_publishing_have_no_fingerprint(task, output):
    stdout = run_scorer("compare", "task", *PATHS, "--format", output)
    assert "all 10 pairs of the 5 runs" in stdout
    assert (task.gold("test").compute_fingerprint() in stdout) == (output == "text")


def test_the_latex_table_compiles_with_booktabs_alone():
    table = run_scorer("compare", "task", *PATHS, "--format", "latex")
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{table}\end{{document}}"
    )
    process = subprocess.run(
        [requirements.require_program("pdflatex"), "-interaction=nonstopmode", "paper.tex"],
        capture_output=True,
    )
    assert process.returncode == 0, process.stdout[-2000:]


def test_every_rejected_run_is_named_and_nothing_is_ranked():
    Path("short.csv").write_bytes(write_run(IDS[1:], LABELS[:1] * 299))
    message = run_scorer("compare", "task", "svm.csv", "short.csv", "absent.csv", status=1)
    assert all(part in message for part in ("2 of 3 runs", "short.csv", "item-0", "absent.csv"))


def test_directories_name_teams_and_a_baseline_matched_by_a_glob_is_not_ranked():
    options = ["--team-folders", "--baseline", "./svm.csv", "--by-team", "--format", "csv"]
    table = parse_csv(run_scorer("compare", "task", *PATHS, *options))
    assert [(row["rank"], row["team"]) for row in table] == [
        ("1", "R&D_1"),
        ("2", "beta"),
        ("3", "gamma"),
        ("", "Baseline"),
    ]


def test_a_teams_file_from_a_spreadsheet_normalizes_team_names():
    Path("teams.csv").write_text(
        "File;Team;Received\r\nbeta\\run.csv;Team A;Monday\r\nsvm.csv; team a ;Friday\r\n", "utf-8-sig"
    )
    table = parse_csv(run_scorer("compare", "task", "--teams", "teams.csv", "--by-team", "--format", "csv"))
    assert [(row["team"], row["run"]) for row in table] == [("Team A", "run")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("file,team,baselines\nsvm.csv,A,yes\n", "It has: file, team, baselines"),
        ("file,team,baseline\nsvm.csv,A,maybe\n", "line 2: baseline must be yes or no"),
        ("file,team\nsvm.csv,A\nbeta/run.csv,\n", "line 3"),
        ("file,team\nsvm.csv,A\n./svm.csv,B\n", "svm.csv 2 times"),
        ("file,team\nbeta/run.csv,A\n", "does not list every"),
        ("file,team,sha256\nsvm.csv,A,00ff\n", "SHA-256"),
    ],
)
def test_an_invalid_teams_file_is_rejected_with_its_cause(content, cause):
    Path("teams.csv").write_text(content)
    assert cause in run_scorer("compare", "task", "svm.csv", "--teams", "teams.csv", status=1)


def test_the_archive_of_runs_reproduces_the_official_tables_exactly(task):
    predictions = [*RUNS.values(), RUNS["run1"], RUNS["run1"]]
    teams = ["=SUM(A1)", "=SUM(A1)", "left", "also left", "", "हिन्दी", "copier"]
    entries = [
        Entry(str(20 - 3 * number), team, label_indices, f"-v{number}", is_baseline=not team)
        for number, (team, label_indices) in enumerate(zip(teams, predictions, strict=True))
    ]
    result = analyse(TaskData.from_task(task, part="private"), entries, resamples=300, seed=4)
    names = Names.of(entries).mask_teams({"left": "Withdrawn", "also left": "Withdrawn"})
    files = build_archive_files(
        result, names, {entry.key: ("left.csv", build_run_csv(entry.predictions)) for entry in entries}
    )
    save_files(files, Path("archive"))
    command = re.search(r"scorer (compare .*) --by-team", files["README.md"].decode())[1]
    arguments = shlex.split(command.replace("TASK", "task").replace("runs.csv", "archive/runs.csv"))
    assert run_scorer(*arguments, "--by-team").splitlines() == files["ranking.csv"].decode().splitlines()
    assert (
        run_scorer(*arguments, "--by-team", "--all-runs").splitlines()
        == files["run-ranking.csv"].decode().splitlines()
    )
    assert "left" not in repr(files)


def test_report_writes_the_table_of_compare_and_keeps_the_gold_out_of_the_kit(task):
    run_options = [*PATHS, "--team-folders", "--baseline", "svm.csv"]
    run_scorer("report", "task", *run_options, "--out", "kit", "--errors", "errors.xlsx")
    official = parse_csv(Path("kit/csv/toy-ranking.csv").read_text("utf-8-sig"))
    assert official == parse_csv(run_scorer("compare", "task", *run_options, "--by-team", "--format", "csv"))
    kit = b"".join(path.read_bytes() for path in Path("kit").rglob("*.*"))
    kit += zipfile.ZipFile("kit/results.xlsx").read("xl/sharedStrings.xml")
    assert not re.search(rb"secret text|item-\d|" + task.gold("test").compute_fingerprint().encode(), kit)
    assert b"secret text" in zipfile.ZipFile("errors.xlsx").read("xl/sharedStrings.xml")


@pytest.mark.parametrize(
    "options",
    [["--out", "beta"], ["--out", "kit", "--errors", "svm.csv"], ["--out", "kit", "--errors", "kit/e.xlsx"]],
)
def test_report_overwrites_nothing_and_puts_no_labels_in_the_kit(options):
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    run_scorer("report", "task", "svm.csv", *options, status=1)
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_the_documented_python_example_writes_a_kit(task):
    page = (Path(__file__).parents[2] / "docs/paper-kit.md").read_text("utf-8")
    task.save("tasks/sinhala")
    save_files({"sinhala.csv": b"file,team\n../svm.csv,Alpha\n"}, Path("runs"))
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert b"Alpha" in zipfile.ZipFile("kit.zip").read("csv/toy-ranking.csv")


def test_the_real_sinhala_runs_get_their_official_order(shared):
    runs = sorted((shared / "runs/hasoc2023-sinhala").glob("*.csv"))
    table = parse_csv(
        run_scorer("compare", shared / "data/hasoc2023-sinhala/gold.csv", *runs, "--format", "csv")
    )
    assert [(row["run"], round(float(row["macro_f1"]), 6), row["rank_interval_high"]) for row in table] == [
        ("xlmr", 0.834932, "1"),
        ("bert", 0.809512, "2"),
        ("lstm", 0.753019, "3"),
    ]


def test_report_on_several_tasks_ranks_teams_overall():
    Path("other.csv").write_bytes(build_run_csv(RUNS[next(iter(RUNS))]))
    Path("teams.csv").write_text("file,team\nbeta/run.csv,BETA\nR&D_1/run.csv,delta\n")
    first = ["task", *PATHS[2:4], "--team-folders"]
    run_scorer(
        "report", *first, "--also", "other.csv", "teams.csv", "--out", "kit", "--errors", "errors.xlsx"
    )
    overall, toy_ranking, other_ranking = (
        {row["team"].lower(): row for row in parse_csv(Path(f"kit/csv/{name}.csv").read_text("utf-8-sig"))}
        for name in ("overall", "toy-ranking", "other-ranking")
    )
    score_sum = float(toy_ranking["beta"]["weighted_f1"]) + float(other_ranking["beta"]["macro_f1"])
    assert set(overall) == {"beta", "gamma", "delta"}
    assert (float(overall["beta"]["mean"]), float(overall["delta"]["mean"])) == (
        pytest.approx(score_sum / 2),
        0.5,
    )
    assert "Two tasks" in run_scorer(
        "report", *first, "--also", "task", "teams.csv", "--out", "new", status=1
    )


def test_report_accepts_the_labels_option_that_its_error_suggests():
    Path("gold.csv").write_bytes(build_run_csv([0, 1] * 150))
    Path("rare.csv").write_bytes(build_run_csv([2, 1] + [0, 1] * 149))
    assert "--labels" in run_scorer("report", "gold.csv", "rare.csv", "--out", "kit", status=1)
    run_scorer("report", "gold.csv", "rare.csv", "--out", "kit", "--labels", ",".join(LABELS))
    assert LABELS[2] in Path("kit/csv/gold-confusion.csv").read_text("utf-8-sig")


def test_a_singleton_label_in_a_gold_file_causes_a_warning():
    Path("gold.csv").write_bytes(write_run(IDS, ["SPAM", *["HOF", "NOT"] * 149, "HOF"]))
    result = CliRunner().invoke(main, ["score", "gold.csv", "gold.csv", "--json"])
    assert json.loads(result.stdout)["labels"] == ["HOF", "NOT", "SPAM"]
    assert "only one item labelled 'SPAM'" in result.stderr
