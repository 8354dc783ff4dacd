"""Boards, and what each kind of feedback shows."""

import pytest

from leaderboard.core.errors import Conflict
from leaderboard.database.transactions import write_transaction
from leaderboard.runs import service as runs
from leaderboard.runs import standings
from leaderboard.teams import administration
from leaderboard.teams.service import update_team
from tests.leaderboard.closed_competition import format_macro_f1
from tests.leaderboard.factories import DAY, HOUR, PRIVATE_INDICES, PUBLIC_INDICES, build_run_csv


def get_board_rows(site, viewer=None, query=""):
    return [row[:3] for row in site.open_browser(viewer).get(f"/c/cup/board/toy?{query}").rows]


def test_teams_rank_by_their_best_run_ties_share_and_baselines_take_no_rank(site, organizer):
    phase = site.create_phase(organizer, "open")
    for name, attempts in {"A": [[1, 2, 4], [1]], "B": [[2]], "C": [[1, 2, 4, 5]]}.items():
        member = site.create_team(organizer, name)
        for wrong_indices in attempts:
            site.submit_run(member, phase, build_run_csv(wrong_indices), name=f"wrong{len(wrong_indices)}")
    site.submit_baseline(organizer, phase, build_run_csv([1, 2]))
    assert get_board_rows(site) == [
        ["1", "A wrong1", format_macro_f1([1])],
        ["1", "B wrong1", format_macro_f1([2])],
        ["–", "bow-svm Baseline", format_macro_f1([1, 2])],
        ["3", "C wrong4", format_macro_f1([1, 2, 4, 5])],
    ]
    assert [row[0] for row in get_board_rows(site, query="runs=all")] == ["1", "1", "–", "3", "4"]
    assert [row[1] for row in get_board_rows(site, query="sort=team&reverse=1")][:2] == [
        "C wrong4",
        "bow-svm Baseline",
    ]
    assert get_board_rows(site, query="q=WRONG4") == [["3", "C wrong4", format_macro_f1([1, 2, 4, 5])]]


def test_ranks_continue_across_pages(site, organizer, member):
    phase = site.create_phase(organizer, "open", max_runs=None)
    for number in range(52):
        site.submit_run(member, phase, build_run_csv([1] if number < 50 else [1, 2]) + b"\n" * number)
    assert len(get_board_rows(site, query="runs=all")) == 50
    assert [row[0] for row in get_board_rows(site, query="runs=all&page=2")] == ["51", "51"]


def test_a_blind_phase_shows_no_score_until_its_results(site, clock, organizer, member):
    phase = site.create_phase(organizer)
    run = site.submit_run(member, phase, build_run_csv([1]))
    clock.shift(2 * DAY)
    browser = site.open_browser(member)
    urls = ("/c/cup/board", "/c/cup/runs", f"/c/cup/runs/{run.id}")
    assert not any(format_macro_f1([1]) in browser.get(url).text for url in urls)
    assert browser.get("/c/cup/board?part=all").status == 403
    with write_transaction(site.db):
        phase.results_at = phase.closes_at
    assert all(format_macro_f1([1]) in browser.get(url).text for url in urls)


def test_a_live_phase_shows_the_public_part_only(site, organizer, member):
    run = site.submit_run(member, site.create_phase(organizer, "live"), build_run_csv([1, 20, 21]))
    assert get_board_rows(site) == [["1", "Owls run", format_macro_f1([1], PUBLIC_INDICES)]]
    assert site.open_browser(member).get("/c/cup/board?part=private").status == 403
    run_page = site.open_browser(member).get(f"/c/cup/runs/{run.id}").text
    assert "private part" not in run_page
    assert "Confusion matrix" not in run_page
    assert get_board_rows(site, organizer, "part=private")[0][2] == format_macro_f1([20, 21], PRIVATE_INDICES)


def test_a_live_team_counts_its_chosen_runs_or_else_its_best_on_the_public_part(
    site, clock, organizer, member
):
    phase = site.create_phase(organizer, "live", chosen_runs=1)
    overfit = site.submit_run(member, phase, build_run_csv([20, 21, 22]))
    robust = site.submit_run(member, phase, build_run_csv([1, 2]))

    def list_counted_ids():
        return [
            entry.run_id for entry in standings.get_final_standings(site.db, phase, phase.tasks[0]).entries
        ]

    assert list_counted_ids() == [overfit.id]
    runs.set_run_chosen(site.db, member, robust, True)
    site.db.expire_all()
    assert list_counted_ids() == [robust.id]
    runs.exclude_run(site.db, organizer, robust, "A mistake of the organizers")
    runs.reinstate_run(site.db, organizer, robust)
    site.db.expire_all()
    assert list_counted_ids() == [robust.id]
    with pytest.raises(Conflict, match="At most 1"):
        runs.set_run_chosen(site.db, member, overfit, True)
    clock.shift(2 * DAY)
    with pytest.raises(Conflict, match="only while Live is open"):
        runs.set_run_chosen(site.db, member, robust, False)


def test_a_blind_phase_after_a_live_one_ranks_on_the_private_part(site, organizer, member):
    site.create_phase(organizer, "live", opens=-2 * DAY, closes=-DAY)
    site.submit_run(member, site.create_phase(organizer, opens=-HOUR), build_run_csv([1, 2, 20]))
    assert get_board_rows(site, organizer, "phase=blind")[0][2] == format_macro_f1([20], PRIVATE_INDICES)


def test_the_board_reflects_every_change_immediately(site, organizer, member):
    phase = site.create_phase(organizer, "open")
    site.submit_run(member, phase, build_run_csv([1, 2]), name="first")
    assert get_board_rows(site)[0][1] == "Owls first"
    second = site.submit_run(member, phase, build_run_csv([1]), name="second")
    assert get_board_rows(site)[0][1] == "Owls second"
    runs.exclude_run(site.db, organizer, second, "Trained on the test set")
    assert get_board_rows(site)[0][1] == "Owls first"
    assert "Trained on the test set" in site.open_browser(member).get(f"/c/cup/runs/{second.id}").text
    runs.reinstate_run(site.db, organizer, second)
    update_team(site.db, member, "Larks", "", "", anonymous=False)
    assert get_board_rows(site)[0][1] == "Larks second"
    administration.disqualify_team(site.db, organizer, member.team, "Two accounts")
    assert get_board_rows(site) == []


def test_an_anonymous_team_cannot_be_found_by_its_name(site, organizer, member):
    site.submit_run(member, site.create_phase(organizer, "open"), build_run_csv(), name="owl-svm")
    update_team(site.db, member, "Owls", "", "", anonymous=True)
    assert "owl" not in site.open_browser().get("/c/cup/board").text.lower()
    assert get_board_rows(site, query="q=owl") == []
    assert get_board_rows(site, member)[0][1] == "Owls You owl-svm"


def test_names_are_html_escaped(site, organizer):
    name = "<script>x</script> {{7*7}}"
    site.submit_run(
        site.create_team(organizer, name),
        site.create_phase(organizer, "open"),
        build_run_csv(),
        name='"><img src=x>',
    )
    page = site.open_browser().get("/c/cup/board")
    assert page.rows[0][1] == f'{name} "><img src=x>'
    assert not page.html.select("main script, main img")
