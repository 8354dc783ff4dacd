"""Which run ranks a team, and what the team is told about it."""

from dataclasses import replace

import pytest

from leaderboard.core.clock import now
from leaderboard.core.errors import Conflict
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Part, RankedRun
from leaderboard.phases.service import PhaseSettings, save_grant, save_phase
from leaderboard.runs import service as runs
from leaderboard.runs import standings, uploads
from leaderboard.runs.counted_runs import get_counted_runs
from tests.leaderboard.factories import DAY, HOUR, build_run_csv
from tests.leaderboard.manage.conftest import ManageRunner
from tests.leaderboard.question_factories import add_question, answer
from tests.leaderboard.task_factories import build_track_zip, create_toy_track

pytestmark = pytest.mark.parametrize("new_settings", ["sqlite"], indirect=True)


def list_ranked_names(site, phase, subject=None):
    site.db.expire_all()
    rows = standings.get_final_standings(site.db, phase, subject or phase.tasks[0]).by_team
    return [row.entry.run_name for row in rows]


def get_summary(site, member, phase):
    return get_counted_runs(site.db, member, phase, phase.tasks[0].entry, member.team.id).summary


def test_a_run_that_counts_only_in_its_category_is_named_apart(site, organizer, member):
    add_question(site, organizer, "setting", choices=("Closed", "Open"), is_category=True)
    phase = site.create_phase(organizer, ranked_run="last", max_runs=None)
    for index, setting in enumerate(("Closed", "Closed", "Open")):
        site.submit_run(member, phase, build_run_csv([index]), answers={"setting": setting})
    assert get_summary(site, member, phase) == "Run 3 counts. Run 2 counts only in the category Closed."


def test_the_last_active_run_counts_whoever_sent_it_and_whenever(site, clock, organizer, member):
    phase = site.create_phase(organizer, ranked_run="last", max_runs=None)
    site.submit_run(member, phase, build_run_csv(), name="perfect")
    clock.shift(HOUR)
    worse = site.submit_run(member, phase, build_run_csv([1]), name="worse")
    site.submit_run(member, phase, build_run_csv([2]), name="slow", arrived_at=now() - HOUR / 60)
    assert (list_ranked_names(site, phase), get_summary(site, member, phase)) == (["worse"], "Run 2 counts.")
    runs.exclude_run(site.db, organizer, worse, "A reason")
    assert list_ranked_names(site, phase) == ["slow"]
    site.submit_run(member, phase, build_run_csv([3]), name="replacement", replaces=1)
    assert list_ranked_names(site, phase) == ["replacement"]
    save_grant(site.db, organizer, phase, member.team, closes_at=phase.closes_at + DAY)
    clock.shift(DAY)
    site.submit_run(member, phase, build_run_csv([4]), name="extended")
    assert list_ranked_names(site, phase) == ["extended"]
    clock.shift(2 * DAY)
    upload = uploads.Upload(build_run_csv([5]), "mailed.csv")
    uploads.enter_run(site.db, organizer, phase.tasks[0], phase, upload, team=member.team)
    assert list_ranked_names(site, phase) == ["mailed"]


def test_a_team_learns_its_best_run_only_with_the_results(site, clock, organizer, member):
    phase = site.create_phase(organizer)
    for wrong_indices in ([1], [], [2]):
        site.submit_run(member, phase, build_run_csv(wrong_indices))
    clock.shift(2 * DAY)
    assert get_summary(site, member, phase) == "Of runs 1, 2 and 3, the best counts."
    with write_transaction(site.db):
        phase.results_at = now()
    assert get_summary(site, member, phase) == "Run 2 counts."


def test_a_live_board_shows_the_last_run_under_that_rule(site, organizer, member):
    phase = site.create_phase(organizer, "live", ranked_run="last")
    for name, wrong_indices in {"perfect": [], "latest": [1]}.items():
        site.submit_run(member, phase, build_run_csv(wrong_indices), name=name)
    browser = site.open_browser()
    assert [row[1] for row in browser.get("/c/cup/board").rows] == ["Owls latest"]
    assert [row[1] for row in browser.get("/c/cup/board?runs=all").rows] == ["Owls perfect", "Owls latest"]
    assert len(browser.get("/c/cup/board/toy/progress").html.select("g.series circle")) == 2


def test_the_rule_defaults_by_feedback_and_is_fixed_by_the_results(site, clock, organizer, member):
    phase = site.create_phase(organizer, "live")
    assert phase.ranked_run is RankedRun.CHOSEN

    def edit_phase(**changes):
        settings = replace(PhaseSettings.from_phase(phase).unset_default_rule(), **changes)
        return save_phase(site.db, organizer, settings, phase)

    assert edit_phase(feedback="blind").ranked_run is RankedRun.BEST
    for name, wrong_indices in {"perfect": [], "latest": [1]}.items():
        site.submit_run(member, phase, build_run_csv(wrong_indices), name=name)
    assert list_ranked_names(site, phase) == ["perfect"]
    assert list_ranked_names(site, edit_phase(ranked_run="last")) == ["latest"]
    assert (
        "Changed the ranked run of live from best to last"
        in site.open_browser(organizer).get("/c/cup/manage/log").text
    )
    clock.shift(2 * DAY)
    with write_transaction(site.db):
        phase.results_at = now()
    assert edit_phase(title="Renamed").ranked_run is RankedRun.LAST
    with pytest.raises(Conflict, match="rule for the ranked run is fixed"):
        edit_phase(ranked_run="best")


def test_the_commands_set_and_keep_the_rule(site, organizer):
    manage = ManageRunner(site)

    def get_rule(line):
        manage(f"phases {line}")
        (phase,) = manage.run_json("phases list cup")
        return phase["ranked_run"], phase["requires_answers"]

    assert get_rule("add cup final --closes '2030-06-01 12:00'") == ("best", False)
    assert get_rule("edit cup final --feedback live") == ("chosen", False)
    assert get_rule("edit cup final --ranked-run last --requires-answers") == ("last", True)
    assert get_rule("edit cup final --feedback blind") == ("last", True)


def test_the_form_asks_before_it_changes_the_rule_for_existing_runs(site, organizer, member):
    phase = site.create_phase(organizer)
    site.submit_run(member, phase, build_run_csv())
    fields = {"title": "Blind", "slug": "blind", "tasks": "toy", "split": "test", "feedback": "blind"}
    fields |= {"opens_at": f"{phase.opens_at:%Y-%m-%dT%H:%M}", "closes_at": "2030-06-01T00:00", "zone": "UTC"}
    page = site.open_browser(organizer).post(
        "/c/cup/manage/phases/blind", **fields, chosen_runs=2, ranked_run="last"
    )
    assert "The new rule applies to them too: Each team is ranked by its last run." in page.text
    site.db.expire_all()
    assert phase.ranked_run is RankedRun.BEST


def test_an_unanswered_last_run_leaves_the_team_visibly_unranked(site, organizer, member):
    add_question(site, organizer, "data", choices=("own", "any"), is_category=True, is_required=True)
    phase = site.create_phase(organizer, "open", ranked_run="last", requires_answers=True)
    answer(site, member, site.submit_run(member, phase, build_run_csv(), name="first"), data="own")
    second = site.submit_run(member, phase, build_run_csv([1]), name="second")

    def get_rows(query=""):
        return [row[:2] for row in site.open_browser().get(f"/c/cup/board/toy?{query}").rows]

    assert get_rows() == [["–", "Owls No answers No category · second"]]
    assert "Run 2 cannot count until" in get_summary(site, member, phase)
    answer(site, member, second, data="any")
    assert get_rows() == [["1", "Owls any · second"]]
    assert get_rows("category=own") == [["1", "Owls first"]]
    assert site.open_browser().get("/c/cup/board/toy?category=other").status == 404


def test_a_mean_never_mixes_uploads_and_a_correction_can_select_another(site, clock):
    organizer, directory = site.create_competition(tasks=[]), create_toy_track(names=("mar", "ron"))
    track = site.add_track(organizer, directory, allows_skipping=True)
    (mar, ron), member = track.tasks, site.create_team(organizer, "Owls")
    phase = site.create_phase(organizer)
    for name, wrong_indices in {
        "balanced": {"mar": [1], "ron": [1]},
        "uneven": {"mar": [], "ron": range(9)},
        "partial": {"ron": []},
    }.items():
        site.submit_run(member, phase, build_track_zip(directory, wrong_indices), name=name)
    assert [list_ranked_names(site, phase, each) for each in (track, mar, ron)] == [["balanced"]] * 3

    entries = standings.get_standings(site.db, phase, ron, Part.ALL).entries
    values = {entry.run_id: {Part.ALL: {"macro_f1": 0.5}} for entry in entries}
    simulated = standings.simulate_final_standings(site.db, phase, mar, {ron.id: ron.official_metric}, values)
    assert [entry.run_name for entry in simulated.best_entries] == ["uneven"]

    save_phase(site.db, organizer, replace(PhaseSettings.from_phase(phase), ranked_run="last"), phase)
    assert [list_ranked_names(site, phase, each) for each in (track, mar, ron)] == [
        [],
        ["uneven"],
        ["partial"],
    ]
    assert get_summary(site, member, phase) == (
        "Run 3 counts. Run 2 counts only in some of its tasks. "
        "No run that counts has every task, so the team is not ranked on the mean."
    )
