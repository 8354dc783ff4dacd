"""Intervals and progress on boards."""

import math

import pytest

from leaderboard.teams.service import update_team
from leaderboard.web.charts import Axis
from scorer.stats.intervals import compute_confidence_intervals
from tests.leaderboard.closed_competition import format_macro_f1
from tests.leaderboard.factories import HOUR, PUBLIC_INDICES, build_run_csv


@pytest.mark.parametrize("scores", [[0.0], [1.0], [0.5], [0.0, 1.0], [0.7012, 0.7013], [0.61, 0.93], []])
def test_an_axis_covers_its_scores_and_stays_between_0_and_1(scores):
    axis = Axis.from_scores(scores)
    assert all(0 <= axis.to_percent(score) <= 100 for score in scores)
    assert (axis.ticks[0][0], axis.ticks[-1][0]) == (0, 100)
    assert 0 <= float(axis.ticks[0][1]) < float(axis.ticks[-1][1]) <= 1


@pytest.mark.parametrize(
    "scores",
    [[-1.0], [-0.31, 0.2], [-0.0004, -0.0003], [0.0], [27.6], [3e-7, 5e-7], [120.5, 950], [1e29, 3e29]],
)
def test_an_axis_labels_negative_tiny_and_huge_scores(scores):
    axis = Axis.from_scores(scores, (-1, math.inf))
    labels = [float(label) for _, label in axis.ticks]
    assert labels == sorted(set(labels))
    assert max(len(label) for _, label in axis.ticks) <= 8
    assert -1 <= labels[0] <= min(scores) <= max(scores) <= labels[-1]
    for score in scores:
        assert axis.to_percent(score) == pytest.approx(
            100 * (score - labels[0]) / (labels[-1] - labels[0]), abs=0.01
        )


def test_one_outlier_does_not_flatten_an_unbounded_axis():
    axis = Axis.from_scores([0.3, 0.4, 0.5, 1e30], (0, math.inf))
    assert (axis.to_percent(0.3), axis.to_percent(0.5), axis.is_beyond(1e30)) == (0, 100, True)


def test_a_live_board_shows_the_interval_of_the_public_part(site, organizer, member):
    site.submit_run(member, site.create_phase(organizer, "live"), build_run_csv([0, 1, 20, 21, 22]))
    low, high = compute_confidence_intervals([[5, 1], [1, 9]])["macro_f1"]
    bar = site.open_browser().get("/c/cup/board").html.select_one("tbody .interval")
    assert bar["aria-label"] == f"{low:.4f} to {high:.4f}"


def test_progress_follows_each_teams_best_public_score(site, clock, organizer, member):
    phase, larks = site.create_phase(organizer, "live"), site.create_team(organizer, "Larks")
    for team, wrong_indices in (
        (member, [1, 2, 4]),
        (larks, [1, 2]),
        (member, [1, 2, 4, 5]),
        (member, [1, 20, 21]),
    ):
        site.submit_run(team, phase, build_run_csv(wrong_indices))
        clock.shift(HOUR)
    update_team(site.db, larks, "Larks", "", "", anonymous=True)
    page = site.open_browser().get("/c/cup/board/toy/progress")
    assert [row[:2] for row in page.rows] == [
        ["Owls run", format_macro_f1([1], PUBLIC_INDICES)],
        ["Anonymous team 2", format_macro_f1([1, 2], PUBLIC_INDICES)],
        ["Owls run", format_macro_f1([1, 2, 4], PUBLIC_INDICES)],
    ]
    assert [dot["cx"] for dot in page.html.select("g.series-1 circle")] == ["20.0%", "80.0%"]
    assert "Larks" not in page.text


def test_a_blind_phase_has_no_progress(site, organizer, member):
    site.submit_run(member, site.create_phase(organizer), build_run_csv([1]))
    assert (
        "No team has a score that can be shown"
        in site.open_browser(member).get("/c/cup/board/toy/progress").text
    )
