import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.synthetic_runs import draw_graded_runs
from scorer.errors import InputError
from scorer.report.inputs import Entry, Names, SplitCounts, TaskData
from scorer.report.render.task_tables import build_task_tables
from scorer.report.results.error_analysis import (
    analyse_errors,
    find_hardest_items,
    find_similar_runs,
    score_ensembles,
)
from scorer.report.results.overall_ranking import compute_overall_ranking
from scorer.report.results.task_result import TaskResult, analyse
from scorer.report.side_by_side import side_by_side
from scorer.stats.comparison import compare_predictions
from scorer.task import Split, Task, TaskInfo

GOLD = np.arange(20) % 2
TASK = TaskData("toy", ("NOT", "OFF"), GOLD, "accuracy")
TASK_WITH_PARTS = replace(TASK, parts=["public"] * 10 + ["private"] * 10)


def build_entry(key, error_indices=(), **fields):
    """Build a run that is incorrect at `error_indices`. Its team is the first letter of `key`."""
    return Entry(key, key[0], np.where(np.isin(np.arange(20), error_indices), 1 - GOLD, GOLD), **fields)


def analyse_entries(task, *entries):
    return analyse(task, entries, resamples=200)


def test_teams_are_ranked_by_their_best_run_and_baselines_are_unranked():
    runs = (
        build_entry("a1", range(6)),
        build_entry("a2", [0, 1]),
        build_entry("b1", range(4)),
        build_entry("svm", [5], is_baseline=True),
    )
    result = analyse_entries(TASK, *runs)
    assert [(run.name, run.rank) for run in result.by_team.runs] == [("svm", None), ("a2", 1), ("b1", 2)]
    assert [run.rank for run in result.all_runs.runs] == [None, 1, 2, 3]
    assert result.compute_gain("a1", "svm").difference == pytest.approx(-0.25)


def test_only_the_official_runs_are_tested_and_all_runs_repeats_their_p_values():
    gold, runs, labels = draw_graded_runs(6, 400, 3)
    entries = [Entry(key, f"team{number % 3}", run) for number, (key, run) in enumerate(runs.items())]
    result = analyse_entries(TaskData("toy", tuple(labels), gold), *entries)
    best = {run.name: runs[run.name] for run in result.by_team.runs}
    assert len(best) == 3
    assert result.by_team == compare_predictions(gold, best, labels, resamples=200)
    assert [(run.name, run.rank, run.score, run.interval) for run in result.all_runs.runs] == [
        (run.name, run.rank, run.score, run.interval)
        for run in compare_predictions(gold, runs, labels, resamples=200).runs
    ]
    assert {run.name: run.p_value_vs_best for run in result.all_runs.runs} == dict.fromkeys(runs) | {
        run.name: run.p_value_vs_best for run in result.by_team.runs
    }


def test_a_teams_other_runs_do_not_change_significance_against_a_baseline():
    official = build_entry("a1", [0]), build_entry("svm", range(8), is_baseline=True)
    other_runs = [build_entry(f"a{number}", range(number, 2 * number)) for number in range(2, 10)]
    result = analyse_entries(TASK, *official, *other_runs)
    assert result.compute_gain("a1", "svm") == analyse_entries(TASK, *official).compute_gain("a1", "svm")
    assert (
        result.compute_gain("a1", "svm").is_significant,
        result.compute_gain("a2", "svm").is_significant,
    ) == (True, None)


def test_the_limit_on_compared_runs_does_not_count_untested_runs(monkeypatch):
    monkeypatch.setattr("scorer.stats.comparison.MAX_RUNS", 2)
    result = analyse_entries(
        TASK, build_entry("a1"), build_entry("a2", [0]), build_entry("a3", [0, 1]), build_entry("b1", [5])
    )
    assert [run.rank for run in result.all_runs.runs] == [1, 2, 2, 4]


def test_notes_are_stored_and_printed_under_both_rankings():
    runs = build_entry("a1"), build_entry("a2", [0])
    result = analyse(TASK, runs, resamples=200, notes=["Override: a published test set."])
    tables = build_task_tables(TaskResult.from_dict(result.as_dict()), Names.of(runs))
    noted_tables = [table.name for table in tables if "Override: a published test set." in table.notes]
    assert noted_tables == ["ranking", "run-ranking"]


def test_the_order_of_entries_does_not_break_a_tie_within_a_team():
    runs = build_entry("a1", [0]), build_entry("a2", [3]), build_entry("b1", [0, 1])
    assert analyse_entries(TASK, *runs) == analyse_entries(TASK, *reversed(runs))


@pytest.mark.parametrize("preferred_key", ["a1", "a2"])
def test_the_preferred_run_wins_a_tie_but_not_against_a_higher_score(preferred_key):
    runs = [build_entry("a1", [0]), build_entry("a2", [3]), build_entry("b1", [0, 1]), build_entry("b2", [5])]
    runs = [replace(run, is_preferred=run.key in (preferred_key, "b1")) for run in runs]
    assert {run.name for run in analyse_entries(TASK, *runs).by_team.runs} == {preferred_key, "b2"}


def test_a_result_round_trips_through_json_without_names_texts_or_fingerprint():
    task = replace(TASK_WITH_PARTS, ids=["SECRET"] * 20, texts=["SECRET"] * 20)
    result = analyse_entries(
        task, build_entry("a1", [1], name="SECRET", team_name="SECRET", description="SECRET")
    )
    serialized = json.dumps(result.as_dict(), allow_nan=False)
    assert TaskResult.from_dict(json.loads(serialized)) == result
    assert "SECRET" not in serialized and "gold:" not in serialized


def test_a_result_on_the_public_part_does_not_depend_on_private_labels():
    public, runs = (
        replace(TASK_WITH_PARTS, part="public"),
        (build_entry("a1", [1, 12]), build_entry("b1", [2, 3])),
    )
    changed_private_gold = replace(public, gold=np.r_[GOLD[:10], [1] * 10])
    assert analyse_entries(public, *runs).as_dict() == analyse_entries(changed_private_gold, *runs).as_dict()


def test_another_hidden_split_gives_its_size_but_no_count_of_labels():
    splits = {
        name: Split([f"{name}{n}" for n in range(3)], ["one", "two", "three"], ["NOT", "OFF", "OFF"])
        for name in ("train", "dev", "test")
    }
    task = Task.build(TaskInfo("toy", ("NOT", "OFF")), splits, hidden=("dev", "test"))
    others = TaskData.from_task(task, split="dev").other_splits
    assert others == (SplitCounts("train", 3, (1, 2)), SplitCounts("test", 3))


def test_unscored_items_are_excluded():
    task = replace(TASK, parts=["unscored"] * 2 + ["private"] * 18)
    result = analyse_entries(task, build_entry("a1", [0, 1]))
    assert (result.by_team.item_count, result.by_team.best.score) == (18, 1)


def test_an_unselected_run_affects_only_the_public_score():
    runs = build_entry("a1", is_counted=False), build_entry("a2", [0, 1, 10, 11]), build_entry("b1", [0, 10])
    result = analyse_entries(replace(TASK_WITH_PARTS, part="private"), *runs)
    assert [run.name for run in result.all_runs.runs] == ["b1", "a2"]
    moves = [
        (move.team, move.public_score, move.private_score, move.ranks_gained) for move in result.rank_changes
    ]
    assert moves == [("b", 0.9, 0.9, 1), ("a", 1.0, 0.8, -1)]


def test_ranking_a_missing_part_is_rejected():
    with pytest.raises(InputError, match="no private items"):
        analyse_entries(replace(TASK, part="private"), build_entry("a1"))


def test_skipping_a_task_counts_as_zero_overall():
    first, second = (
        analyse_entries(TASK, build_entry("a1"), build_entry("b1", range(8))),
        analyse_entries(TASK, build_entry("b2", range(8))),
    )
    rows = [(row.rank, row.team, row.mean, row.scores) for row in compute_overall_ranking([first, second])]
    assert rows == [(1, "b", 0.6, (0.6, 0.6)), (2, "a", 0.5, (1.0, None))]


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        (
            "bow-svm: c=1, steps=lower/urls; seed 3; podium 0.1.0, numpy 2.3.0; 1.5 s",
            "Podium's bow-svm reference system, run with seed 3.",
        ),
        ("A linear SVM; seed 3.", "A linear SVM; seed 3."),
    ],
)
def test_the_systems_table_describes_a_baseline_in_a_sentence(description, expected):
    labels = np.arange(10) % 2
    entries = [Entry("svm", "", labels, description=description, is_baseline=True)]
    result = analyse(TaskData("toy", ("a", "b"), labels), entries, resamples=100)
    assert build_task_tables(result, Names.of(entries))[-1].rows == [["Baseline", "svm", expected]]


def test_masking_a_team_removes_its_names_and_descriptions():
    names = Names.of(
        [build_entry("a1", name="ACME-1", team_name="ACME", description="by ACME"), build_entry("b1")]
    )
    masked = replace(names, team_descriptions={"a": "We are ACME"}).mask_teams({"a": "Withdrawn"})
    assert "ACME" not in repr(masked)
    assert (masked.get_team_name("a"), masked.get_run_name("a1"), masked.get_run_name("b1")) == (
        "Withdrawn",
        "run 1",
        "b1",
    )


OVERLAPPING_RUNS = [build_entry("a1", [3, 4, 5]), build_entry("b1", [3, 4, 6]), build_entry("c1", [4, 7])]


def test_the_most_misclassified_items_come_first_with_their_text():
    task = replace(TASK, texts=[f"text {n}" for n in range(20)], parts=["unscored"] + ["public"] * 19)
    items = [
        (item.index, item.text, item.gold, item.predicted, item.error_count)
        for item in find_hardest_items(task, OVERLAPPING_RUNS)
    ]
    assert items == [(4, "text 4", "NOT", "OFF", 3), (3, "text 3", "OFF", "NOT", 2)]
    assert [item.index for item in find_hardest_items(task, OVERLAPPING_RUNS[2:])] == [4, 7]


def test_majority_vote_and_oracle_scores():
    scores = score_ensembles(TASK, OVERLAPPING_RUNS)
    assert (scores["Majority vote"].accuracy, scores["Oracle"].accuracy) == (0.9, 0.95)


def test_error_analysis_gives_each_team_one_vote_and_can_search_all_parts():
    task = replace(TASK_WITH_PARTS, part="private")
    runs = [build_entry(f"a{number}", [2, 15]) for number in range(3)]
    runs += [build_entry("b1", [2]), build_entry("c1")]
    analysis = analyse_errors(task, runs)
    assert (analysis.system_count, analysis.hardest_items) == (3, [])
    assert analysis.ensemble_scores["Majority vote"].accuracy == 1
    assert [item.id for item in analyse_errors(task, runs, include_all_parts=True).hardest_items] == ["3"]


def test_copied_runs_are_found_across_teams_only():
    runs = [
        build_entry("a1", range(10)),
        build_entry("a2", range(10)),
        build_entry("b1", range(11)),
        build_entry("c1", range(5, 15)),
    ]
    pairs = find_similar_runs(TASK, [*runs, build_entry("d1", range(5, 15))])
    actual = [(pair.first_key, pair.second_key, pair.disagreement_count) for pair in pairs]
    assert actual == [("c1", "d1", 0), ("a1", "b1", 1), ("a2", "b1", 1)]


def test_agreement_on_correct_labels_does_not_make_runs_similar():
    assert find_similar_runs(TASK, [build_entry("a1", [0]), build_entry("b1", [1]), build_entry("c1")]) == []


def test_side_by_side_counts_where_two_runs_disagree():
    pair = side_by_side(TASK, OVERLAPPING_RUNS[0], OVERLAPPING_RUNS[2], resamples=200)
    assert (
        pair.both_correct_count,
        pair.only_first_correct_count,
        pair.only_second_correct_count,
        pair.both_incorrect_count,
    ) == (16, 1, 2, 1)
    assert (pair.disagreement_count, pair.difference) == (3, pytest.approx(-0.05))
    assert pair.p_value > 0.5
