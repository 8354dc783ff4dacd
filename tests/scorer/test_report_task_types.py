"""Rankings, the paper kit and the error analysis for each task type, for slices and for tracks."""

import csv
import io
import json
import re
import shlex
import subprocess
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import scorer
from scorer.errors import InputError
from scorer.report.inputs import Entry, Names, TaskData, TrackData
from scorer.report.kit import build_kit_files
from scorer.report.render.error_tables import build_error_tables
from scorer.report.render.highlights import HighlightedText
from scorer.report.render.run_archive import build_archive_files
from scorer.report.render.summary_tables import build_overall_table
from scorer.report.render.table import Column, ReportTable
from scorer.report.render.task_tables import build_task_tables
from scorer.report.render.workbook import build_workbook
from scorer.report.results.diagnostics import compute_diagnostics
from scorer.report.results.error_analysis import analyse_errors, find_hardest_items, find_similar_runs
from scorer.report.results.overall_ranking import compute_overall_ranking
from scorer.report.results.task_result import TaskResult, analyse
from scorer.report.roster import list_runs, read_entries
from scorer.report.side_by_side import side_by_side
from scorer.task import Split, Task, TaskInfo, Track
from scorer.task.storage import save_files
from scorer.task_types.metric import AdditiveMetric
from scorer.task_types.registry import TASK_TYPE_NAMES, get_task_type
from tests import requirements
from tests.scorer.ranking_commands import parse_csv, run_scorer

ITEM_COUNT = 60
IDS = [f"item-{index}" for index in range(ITEM_COUNT)]
TEXTS = [f"secret text {index}" for index in range(ITEM_COUNT)]
GROUPS = ["R&D", "women"] * 30
PARTS = ["public"] * 20 + ["private"] * 40
CELLS = {
    "single-label": ["a", "b", "c"],
    "multi-label": ['["a"]', '["b", "c"]', "[]"],
    "regression": ["1.5", "20", "-3"],
    "distribution": ["[0.8, 0.1, 0.1]", "[0.2, 0.5, 0.3]", "[0.1, 0.2, 0.7]"],
    "spans": ['[[0, 6, "a"]]', '[[0, 3, "b"], [7, 11, "c"]]', "[]"],
}
ERROR_COUNTS = {"alpha/good": 3, "alpha/bad": 45, "beta/run": 30}


def build_cells(type_name, error_count=0):
    """The first `error_count` items get the target of the next item."""
    return [CELLS[type_name][(index + (index < error_count)) % 3] for index in range(ITEM_COUNT)]


def get_labels(type_name):
    return () if type_name == "regression" else ("a", "b", "c")


def build_task(type_name, name="toy", metric=""):
    info = TaskInfo(name, get_labels(type_name), metric=metric, task_type=type_name, slices=("group",))
    return Task.build(info, {"test": Split(IDS, TEXTS, build_cells(type_name), PARTS, {"group": GROUPS})})


def build_data(type_name, cells, metric=""):
    task_type = get_task_type(type_name)(get_labels(type_name))
    texts = TEXTS[: len(cells)]
    gold = task_type.parse_cells(cells, texts)
    return TaskData("toy", task_type.labels, gold, metric, texts=texts, declared_type=task_type)


def build_entry(data, key, cells, **fields):
    return Entry(key, key.split("/")[0], data.task_type.parse_cells(cells, data.texts), **fields)


def build_entries(data, error_counts=ERROR_COUNTS):
    return [
        build_entry(data, key, build_cells(data.task_type.name, count), is_baseline=key == "svm")
        for key, count in error_counts.items()
    ]


def analyse_error_counts(type_name, metric, **error_counts):
    data = build_data(type_name, build_cells(type_name), metric)
    return analyse(data, build_entries(data, error_counts), resamples=300)


def write_columns(path, **columns):
    Path(path).parent.mkdir(exist_ok=True)
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows([["id", *columns], *zip(IDS, *columns.values(), strict=True)])


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def track():
    """Run alpha/1 is the best on `first` but not on the mean. The tasks have different metrics."""
    track = Track.build(
        "toy", [build_task("single-label", "first", "accuracy"), build_task("spans", "second")]
    )
    track.save("track")
    for path, (first, second) in {"alpha/1": (0, 60), "alpha/2": (6, 6), "beta/1": (30, 0)}.items():
        write_columns(
            f"{path}.csv", second=build_cells("spans", second), first=build_cells("single-label", first)
        )
    return track


TRACK_RUNS = ["alpha/1.csv", "alpha/2.csv", "beta/1.csv"]


@pytest.mark.parametrize("type_name", TASK_TYPE_NAMES)
def test_compare_agrees_with_score_and_with_the_python_api(type_name):
    build_task(type_name).save("task")
    paths = [f"{key}.csv" for key in ERROR_COUNTS]
    for path, count in zip(paths, ERROR_COUNTS.values(), strict=True):
        write_columns(path, label=build_cells(type_name, count))
    result = json.loads(run_scorer("compare", "task", *paths, "--part", "private", "--format", "json"))
    scores = json.loads(run_scorer("score", "task", "beta/run.csv", "--part", "private", "--json"))
    metric, run = result["metric"], result["runs"][1]
    assert [run["name"] for run in result["runs"]] == ["good", "run", "bad"]
    assert (run["score"], run["interval"]) == (scores[metric], scores["intervals"][metric])
    assert result["signature"] == scores["signature"]
    assert run["scores"]["slices"]["women"][metric] == scores["slices"]["women"][metric]
    comparison = scorer.compare("task", paths, part="private", resamples=300)
    assert comparison.as_dict()["p_values"] == result["p_values"]


def test_a_metric_of_another_task_type_is_rejected_with_the_choices():
    build_task("regression").save("task")
    write_columns("run.csv", label=build_cells("regression"))
    assert "spearman, pearson" in run_scorer("compare", "task", "run.csv", "--metric", "macro_f1", status=1)


@pytest.mark.parametrize("type_name", TASK_TYPE_NAMES)
def test_a_result_round_trips_through_json_and_ignores_private_targets(type_name):
    data = TaskData.from_task(build_task(type_name), part="public")
    entries = build_entries(data)
    result = analyse(data, entries, resamples=300)
    assert TaskResult.from_dict(json.loads(json.dumps(result.as_dict(), allow_nan=False))) == result
    changed = replace(data, gold=data.gold[np.r_[0:20, [0] * 40]], slices={"group": GROUPS[:20] + ["x"] * 40})
    assert analyse(changed, entries, resamples=300).as_dict() == result.as_dict()


def test_lower_is_better_selects_ranks_and_gains_in_that_direction():
    data = TaskData.from_task(build_task("regression", metric="mae"))
    entries = build_entries(data, ERROR_COUNTS | {"svm": 60})
    result = analyse(data, entries, resamples=300)
    assert [run.name for run in result.by_team.runs] == ["alpha/good", "beta/run", "svm"]
    assert [run.name for run in result.all_runs.runs] == ["alpha/good", "beta/run", "alpha/bad", "svm"]
    assert [(change.team, change.public_rank, change.private_rank) for change in result.rank_changes] == [
        ("alpha", 1, 1),
        ("beta", 2, 2),
    ]
    # Three consecutive errors add up to 18.5 + 23 + 4.5.
    assert result.compute_gain("beta/run", "svm").difference == pytest.approx(46 * 10 / 60)
    tables = {table.name: table for table in build_task_tables(result, Names.of(entries))}
    assert tables["baselines"].rows[0][-2:] == (2, 2)
    assert "Lower is better." in tables["ranking"].notes and "per-class" not in tables


@pytest.mark.parametrize(
    ("first", "second", "mean", "note"),
    [
        (("regression", "pearson"), ("regression", "pearson"), 0, "counts as -1"),
        (("distribution", "manhattan"), ("distribution", "manhattan"), 1, "counts as 2"),
        (("multi-label", "jaccard"), ("regression", "pearson"), 0, "-1 for Pearson"),
        (("regression", "rmse"), ("regression", "rmse"), None, "no worst score for RMSE"),
        (("single-label", "accuracy"), ("regression", "mae"), 2.5, "mean rank"),
    ],
)
def test_skipping_a_task_is_worse_than_its_worst_run(first, second, mean, note):
    results = [
        analyse_error_counts(*first, entered=0, skipped=0, other=30),
        analyse_error_counts(*second, entered=60, other=3),
    ]
    rows = {row.team: row for row in compute_overall_ranking(results)}
    assert rows["skipped"].rank > rows["entered"].rank
    assert rows["skipped"].mean == pytest.approx(mean)
    assert note in build_overall_table(results, Names()).notes[0]


def test_the_overall_ranking_puts_the_lowest_mean_error_first():
    results = [
        analyse_error_counts("regression", "mae", high=60, low=3, partial=0),
        analyse_error_counts("regression", "mae", high=30, low=3),
    ]
    rows = [(row.rank, row.team, row.mean) for row in compute_overall_ranking(results)]
    assert rows == [
        (1, "low", pytest.approx(46 / 60)),
        (2, "high", pytest.approx(11.5)),
        (3, "partial", None),
    ]


def test_teams_without_a_mean_are_ordered_by_their_ranks():
    results = [
        analyse_error_counts("regression", "rmse", complete=30, high=60, low=0),
        analyse_error_counts("regression", "mae", complete=30),
    ]
    rows = [(row.rank, row.team) for row in compute_overall_ranking(results)]
    assert rows == [(1, "complete"), (2, "low"), (3, "high")]


@pytest.mark.parametrize(("metric", "has_warning"), [("macro_f1", True), ("accuracy", False)])
def test_a_slice_without_some_class_gets_a_warning_for_macro_averages(metric, has_warning):
    cells = build_cells("single-label")
    data = replace(build_data("single-label", cells, metric), slices={"group": cells})
    result = analyse(data, build_entries(data, {"run": 3}), resamples=300)
    (table,) = (table for table in build_task_tables(result, Names()) if table.name == "slices")
    assert any("lacks a class" in note for note in table.notes) == has_warning


def test_a_metric_that_is_undefined_on_a_slice_leaves_only_that_cell_empty():
    class WithRecall(get_task_type("single-label")):
        metrics = (
            AdditiveMetric(
                "recall", "Recall", compute=lambda t: np.where(t[6], t[0] / t[6].clip(1e-9), np.nan)
            ),
        )

    cells = build_cells("single-label")
    data = build_data("single-label", cells)
    data = replace(data, declared_type=WithRecall(data.labels), slices={"group": cells})
    result = analyse(data, build_entries(data, {"run": 3}), resamples=300)
    table = parse_csv(build_kit_files("Toy", [result], Names())["csv/toy-slices.csv"].decode("utf-8-sig"))
    assert [row["system_1_run"] for row in table] == ["0.95", "", ""]


def test_a_track_counts_an_id_once_only_if_its_text_is_the_same():
    data = TaskData.from_task(build_task("single-label"))
    track = TrackData("toy", {"first": data, "second": replace(data, texts=TEXTS[:50] + ["other"] * 10)})
    result = analyse(track, [Entry("run", "team", dict.fromkeys(track.tasks, data.gold))], resamples=300)
    assert (result.by_team.item_count, result.by_team.best.scores.slices["women"].item_count) == (70, 35)


def test_a_track_ranks_whole_uploads_by_their_mean(track):
    options = [*TRACK_RUNS, "--team-folders", "--by-team"]
    table = parse_csv(run_scorer("compare", "track", *options, "--format", "csv"))
    keys = ("mean", "task_first", "task_second", "slice_women")
    assert [(row["team"], row["run"]) for row in table] == [("alpha", "2"), ("beta", "1")]
    assert [float(table[1][key]) for key in keys] == [0.75, 0.5, 1, 0.75]
    text = run_scorer("compare", "track", *options)
    assert "first (accuracy)" in text and "Mean score on each slice" in text
    assert scorer.compare("track", TRACK_RUNS, resamples=300).best.name == "2"


def test_a_tracks_tasks_and_archive_use_each_teams_official_run(track):
    files = list_runs(list(map(Path, TRACK_RUNS)), [], None, team_folders=True)
    entries, data = read_entries(files, track.items("test")), TrackData.from_track(track)
    result, names = analyse(data, entries, resamples=300), Names.of(entries)
    assert [run.score for run in result.tasks[0].by_team.runs] == [0.9, 0.5]
    assert TaskResult.from_dict(json.loads(json.dumps(result.as_dict()))) == result
    tables = {table.name: table for table in build_error_tables(data, entries, names)}
    assert [row[:2] for row in tables["first-errors-by-gold"].rows] == [("alpha", "2"), ("beta", "1")]
    uploads = {
        entry.key: ("run.csv", file.path.read_bytes()) for entry, file in zip(entries, files, strict=True)
    }
    archive = build_archive_files(result, names, uploads)
    save_files(archive, Path("archive"))
    command = re.search(r"scorer (compare .*)", archive["README.md"].decode())[1]
    output = run_scorer(
        *shlex.split(command.replace("TASK", "track").replace("runs.csv", "archive/runs.csv"))
    )
    assert output.splitlines() == archive["ranking.csv"].decode().splitlines()


def test_a_run_that_skips_a_task_of_a_track_is_rejected(track):
    write_columns("partial.csv", first=build_cells("single-label"))
    assert "second" in run_scorer("compare", "track", "beta/1.csv", "partial.csv", status=1)
    data = TrackData.from_track(track)
    with pytest.raises(InputError, match="no predictions for the track's task 'second'"):
        analyse(data, [Entry("run", "team", {"first": data.tasks["first"].gold})])


def test_scatter_points_count_the_items_on_a_grid():
    data = build_data("regression", ["1", "1", "3.01", "5"])
    entries = [build_entry(data, "run", ["0", "0", "10", "40"]), build_entry(data, "constant", ["2"] * 4)]
    diagnostics = compute_diagnostics(data, entries)
    assert diagnostics["run"].scatter == ((1, 0, 2), (3, 10, 1), (5, 40, 1))
    assert diagnostics["constant"].scatter == ((1, 2, 2), (3, 2, 1), (5, 2, 1))


def test_calibration_bins_hold_the_mean_probabilities():
    data = build_data("distribution", ["[1, 0, 0]", "[0.5, 0.5, 0]"])
    (run,) = compute_diagnostics(data, [build_entry(data, "run", ["[1, 0, 0]"] * 2)]).values()
    assert run.calibration == ((0.125, 0, 4), (0.75, 1, 2))
    assert run.calibration_error == pytest.approx(1 / 6)


def test_span_outcomes_count_each_gold_span_once():
    data = build_data("spans", ['[[0, 6, "a"], [7, 11, "b"]]', '[[0, 6, "a"]]', '[[0, 6, "a"]]'])
    cells = ['[[0, 6, "a"], [7, 11, "c"]]', '[[0, 2, "a"], [3, 5, "a"]]', '[[6, 8, "b"]]']
    (run,) = compute_diagnostics(data, [build_entry(data, "run", cells)]).values()
    assert run.span_outcomes == dict.fromkeys(
        ("exact", "wrong_class", "wrong_boundaries", "missed", "spurious"), 1
    )


def test_regression_errors_are_sorted_and_the_oracle_takes_the_closest_prediction():
    data = build_data("regression", ["0", "10", "20"])
    runs = [build_entry(data, "first", ["1", "10", "26"]), build_entry(data, "second", ["3", "10", "30"])]
    analysis = analyse_errors(data, runs)
    errors = [(e.id, e.gold, e.predicted, e.mean_error, e.min_error) for e in analysis.hardest_items]
    assert errors == [("3", 20, 28, 8, 6), ("1", 0, 2, 2, 1)]
    assert {name: scores.mae for name, scores in analysis.ensemble_scores.items()} == pytest.approx(
        {"Mean": 10 / 3, "Oracle": 7 / 3}
    )
    pair = side_by_side(data, *runs, resamples=300)
    assert (pair.first_better_count, pair.second_better_count, pair.both_correct_count) == (2, 0, 1)


@pytest.mark.parametrize("type_name", TASK_TYPE_NAMES)
def test_copies_are_found_and_a_perfect_run_makes_a_perfect_oracle(type_name):
    data = TaskData.from_task(build_task(type_name))
    entries = build_entries(data, {"original": 30, "copy": 31, "perfect": 0})
    (pair,) = find_similar_runs(data, entries)
    assert (pair.first_key, pair.second_key, pair.disagreement_count) == ("original", "copy", 1)
    assert analyse_errors(data, entries).ensemble_scores["Oracle"] == data.evaluator.score(data.gold)
    items_table, *_, strata_table = build_error_tables(data, entries, Names.of(entries))
    assert {(row[0], row[-1]) for row in items_table.rows} == set(zip(IDS[:30], GROUPS, strict=False))
    assert not any(next(row[2:] for row in strata_table.rows if row[0] == "perfect"))


def test_any_accepted_label_is_not_a_misclassification():
    data = build_data("single-label", ['["a", "b"]', '["a", "b"]', "c"])
    (item,) = find_hardest_items(data, [build_entry(data, "run", ["b", "c", "c"])])
    assert (item.index, item.gold, item.predicted) == (1, '["a", "b"]', "c")


@pytest.mark.parametrize(
    ("text", "highlights", "expected", "coloured_count"),
    [
        ("ही बातमी <r>", [(3, 8, "")], "ही ⟦बातमी⟧ <r>", 1),
        ("New York Times", [(0, 14, "org"), (0, 8, "loc")], "⟦⟦New York|loc⟧ Times|org⟧", 2),
        ("idiot", [(0, 5, "")], "⟦idiot⟧", 1),
        ("=1+1", [], "=1+1", 0),
        ("", [], "", 0),
    ],
)
def test_highlights_are_bracketed_and_coloured(text, highlights, expected, coloured_count):
    cell = HighlightedText.from_highlights(text, highlights)
    workbook = build_workbook([ReportTable("items", "Items", [Column("gold", "Gold")], [(cell,)])])
    strings = zipfile.ZipFile(io.BytesIO(workbook)).read("xl/sharedStrings.xml").decode()
    assert str(cell) == expected
    assert expected.replace("<r>", "&lt;r&gt;") in re.sub(r"<[^>]*>", "", strings)
    assert strings.count("B3261E") == coloured_count


def test_the_kit_of_every_task_type_and_a_track_compiles():
    tasks = {name: TaskData.from_task(build_task(name, name)) for name in TASK_TYPE_NAMES}
    tasks["regression"] = tasks["regression"].select_metric("rmse")
    runs = {name: build_entries(data, {"alpha": 9})[0] for name, data in tasks.items()}
    track_tasks = {name: replace(tasks.pop(name), slices={}) for name in ("multi-label", "spans")}
    del tasks["single-label"]
    results = [analyse(data, [runs[name]], resamples=300) for name, data in tasks.items()]
    track_run = Entry("alpha", "alpha", {name: runs[name].predictions for name in track_tasks})
    results.append(analyse(TrackData("track", track_tasks), [track_run], resamples=300))
    kit = build_kit_files("Toy", results, Names.of([track_run]))
    assert kit.keys() >= {
        "figures/regression-scatter.pdf",
        "figures/regression-slices.pdf",
        "figures/distribution-calibration.pdf",
        "figures/track-tasks.pdf",
        "figures/track-task-multi-label-per-class.pdf",
        "csv/regression-run-slices.csv",
        "latex/track-task-spans-span-errors.tex",
    }
    assert b"match exactly" in kit["markdown/track-task-spans-per-class.md"]
    assert "figures/regression-confusion.pdf" not in kit
    assert not re.search(rb"secret text|item-\d", b"".join(kit.values()))
    save_files(kit, Path("kit"))
    command = [requirements.require_program("xelatex"), "-interaction=nonstopmode", "-no-pdf", "main.tex"]
    process = subprocess.run(command, cwd="kit", capture_output=True)
    log = Path("kit/main.log").read_text(errors="replace")
    assert process.returncode == 0, log[-2000:]
    assert not re.findall(r"Missing character.*|Overfull.*", log)
