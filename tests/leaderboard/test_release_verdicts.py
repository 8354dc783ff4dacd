"""One pair of runs has one verdict, on every page and in every file of a release."""

import csv
import io
import re
from dataclasses import replace

import pytest

from leaderboard.releases import service
from leaderboard.releases.changes import build_changes_table, diff_results, summarize_changes
from leaderboard.releases.snapshot import load_snapshot
from scorer.report.inputs import Names
from tests.leaderboard.closed_competition import RESULTS_URL, ClosedCompetition
from tests.leaderboard.factories import DAY, build_run_csv

TASK_URL = f"{RESULTS_URL}/1/tasks/toy"
API_URL = "/api/v1/competitions/cup/tasks/toy/results"


@pytest.fixture
def release(site, organizer, clock):
    """Each team has several runs, so a second family of all runs would correct for many more pairs."""
    phase = site.create_phase(organizer)
    for name, error_count in (("Owls", 1), ("Larks", 8), ("Wrens", 11)):
        member = site.create_team(organizer, name)
        for extra in range(4):
            site.submit_run(
                member, phase, build_run_csv(range(extra, error_count + 2 * extra)), name=f"{name} {extra}"
            )
    site.submit_baseline(organizer, phase, build_run_csv(range(20, 29)))
    clock.shift(2 * DAY)
    return service.publish_results(site.db, organizer, phase)


def test_all_runs_their_links_and_the_downloads_repeat_the_official_verdicts(site, release):
    browser = site.open_browser()
    official, all_rows = (browser.client.get(API_URL + query).json["rows"] for query in ("", "?runs=all"))
    expected = {row["run"]: row["p_value_vs_best"] for row in official}
    assert (len(official), len(all_rows)) == (4, 13)
    assert {row["run"]: row["p_value_vs_best"] for row in all_rows if row["p_value_vs_best"]} == expected
    assert all(row["interval"][0] <= row["score"] <= row["interval"][1] for row in all_rows)
    content = browser.get(f"{TASK_URL}/ranking.csv?runs=all").response.data.decode("utf-8-sig")
    tested = [row for row in csv.DictReader(io.StringIO(content)) if row["p_value_vs_best"]]
    assert [float(row["p_value_vs_best"]) for row in tested] == list(expected.values())[1:]

    links = browser.get(f"{TASK_URL}?runs=all").html.select("td.wide a")
    assert [link.text for link in links].count("Not tested") == 9
    for link in links:
        page = browser.get(link["href"]).text
        assert re.search(r"Uncorrected p-value of this pair alone: <?[01]\.\d{3}", page)
        if link.text == "Not tested":
            assert ("has no verdict" in page, "significant" in page) == (True, False)
        else:
            assert f"p-value: {link.text}, corrected for all 6 pairs" in page
            assert ("is not significant" in page) == ("Not significant" in link.parent.text)


def test_the_limit_on_tested_runs_does_not_bound_the_runs_that_count(site, organizer, clock, monkeypatch):
    monkeypatch.setattr("scorer.stats.comparison.MAX_RUNS", 4)
    contest = ClosedCompetition(site, organizer, clock)
    contest.publish()
    assert len(contest.get_result_rows("?runs=all")) == 5


def test_a_changed_verdict_is_listed_even_if_ranks_and_scores_are_equal(site, organizer, clock):
    (before,) = load_snapshot(site.db, ClosedCompetition(site, organizer, clock).publish()).results
    official = before.by_team
    winner, second, *others = official.runs
    p_values = [list(row) for row in official.p_values]
    p_values[0][1] = p_values[1][0] = 0.01
    second = replace(second, p_value_vs_best=0.01, indistinguishable_from_best=False)
    after = replace(before, by_team=replace(official, runs=(winner, second, *others), p_values=p_values))

    assert list(diff_results([before], [before])) == []
    changes = list(diff_results([before], [after]))
    assert summarize_changes(changes) == (
        "In the official tables, no rank and no score changed. "
        "The verdict against the best changed for 1 row. The verdict changed for 1 pair of rows."
    )
    assert [row[-3:] for row in build_changes_table(changes, [after], Names()).format_cells()] == [
        ["no", "no", "1"],
        ["no", "yes", "1"],
    ]
