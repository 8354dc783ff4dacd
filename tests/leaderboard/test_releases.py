"""Previews, releases, corrections, withdrawals and the gold."""

import csv
import io
import re

import pytest

from leaderboard.core.clock import now
from leaderboard.core.errors import Conflict, Forbidden
from leaderboard.models import Release
from leaderboard.phases.service import save_grant
from leaderboard.policy import audit_log
from leaderboard.policy.exposure.overrides import ExposureConflict
from leaderboard.releases import service, snapshot
from leaderboard.runs import service as runs
from leaderboard.teams.administration import disqualify_team
from leaderboard.teams.service import update_team
from leaderboard.teams.withdrawal import undo_withdrawal, withdraw_team
from scorer.errors import InputError
from tests.leaderboard.closed_competition import RESULTS_URL, ClosedCompetition, correct_gold, format_macro_f1
from tests.leaderboard.factories import (
    DAY,
    GOLD,
    HOUR,
    PRIVATE_INDICES,
    PUBLIC_INDICES,
    build_run_csv,
    create_clean_task,
    create_toy_task,
)

MANAGE_URL = "/c/cup/manage/results"
EXPECTED_ROWS = [
    ["1", "Owls", format_macro_f1([1])],
    ["2", "Larks", format_macro_f1([2, 4])],
    ["–", "bow-svm", format_macro_f1([1, 2, 4, 5])],
    ["3", "Wrens", format_macro_f1(range(18))],
]


@pytest.fixture
def contest(site, organizer, clock):
    return ClosedCompetition(site, organizer, clock)


def test_a_previewed_and_released_ranking_equals_the_board(site, contest):
    organizer = site.open_browser(contest.organizer)
    preview = organizer.post(f"{MANAGE_URL}/blind/preview")
    assert "This is a preview" in preview.text
    assert site.open_browser().get(f"{RESULTS_URL}/1").status == 404
    assert "No results have been released" in site.open_browser().get(RESULTS_URL).text

    form = organizer.get(preview.html.find("a", string="Release these results")["href"])
    checksum = form.html.select_one("[name=checksum]")["value"]
    assert (
        "Release 1 is public"
        in organizer.post(f"{MANAGE_URL}/blind/release", checksum=checksum, zone="UTC").text
    )
    assert contest.get_result_rows() == contest.get_board_rows() == EXPECTED_ROWS
    page = site.open_browser().get("/c/cup/results")
    assert "Owls ranks first. Larks is not significantly different from the best." in page.text
    assert [bar["class"][1] for bar in page.html.select("tbody .interval")] == [
        "tied",
        "tied",
        "baseline",
        "worse",
    ]
    assert len(contest.get_result_rows("?runs=all")) == 5
    assert "public to the private" not in page.text
    assert [entry.action for entry in audit_log.list_entries(site.db, contest.organizer)][:2] == [
        "Published release 1 of blind",
        "Previewed release 1 of blind",
    ]


def test_results_wait_for_the_last_extension(site, clock, organizer, member):
    phase = site.create_phase(organizer)
    save_grant(site.db, organizer, phase, member.team, closes_at=phase.closes_at + 2 * DAY)
    clock.shift(2 * DAY)
    with pytest.raises(Conflict, match=r"With extensions, it closes at .*2030"):
        service.create_preview(site.db, organizer, phase)
    clock.shift(2 * DAY)
    service.publish_results(site.db, organizer, phase)
    assert "No run counted" in site.open_browser().get(RESULTS_URL).text


def test_only_what_was_previewed_can_be_released(site, contest):
    arguments = (site.db, contest.organizer, contest.phase)
    previewed_sha256 = service.create_preview(*arguments).sha256
    runs.exclude_run(site.db, contest.organizer, contest.runs[1], "Trained on the test set")
    with pytest.raises(Conflict, match="changed since the preview"):
        service.release_preview(*arguments, previewed_sha256)
    newer_sha256 = service.create_preview(*arguments).sha256
    with pytest.raises(Conflict, match="Another preview"):
        service.release_preview(*arguments, previewed_sha256)
    update_team(site.db, contest.teams["Larks"], "Larks", "", "Written meanwhile.", anonymous=False)
    service.release_preview(*arguments, newer_sha256)
    assert contest.get_result_rows()[0][:2] == ["1", "Larks"]
    assert "Written meanwhile." in site.open_browser().get(RESULTS_URL).text


def test_a_preview_is_not_stored_if_a_run_arrives_meanwhile(site, contest, monkeypatch):
    def add_run_then_build_snapshot(*arguments):
        site.submit_baseline(contest.organizer, contest.phase, build_run_csv([3]), "late")
        return snapshot.build_snapshot(*arguments)

    monkeypatch.setattr(service, "build_snapshot", add_run_then_build_snapshot)
    with pytest.raises(Conflict, match="while the preview was being made"):
        service.create_preview(site.db, contest.organizer, contest.phase)
    assert site.count_rows(Release) == 0


def test_a_scheduled_release_is_published_on_time_and_opens_the_next_phase(site, clock, contest):
    practice = site.create_phase(contest.organizer, "open", closes=None)
    with pytest.raises(InputError, match="has passed"):
        contest.publish(publish_at=now() - HOUR)
    contest.publish(publish_at=now() + DAY)
    assert "will be here from" in site.open_browser().get(RESULTS_URL).text
    assert contest.get_board_rows() == []
    with pytest.raises(Conflict, match="opens when the results"):
        site.submit_run(contest.teams["Wrens"], practice, build_run_csv())
    clock.shift(DAY)
    site.submit_run(contest.teams["Wrens"], practice, build_run_csv())
    assert contest.get_result_rows() == EXPECTED_ROWS
    assert contest.get_board_rows("open") == [["1", "Wrens", "1.0000"]]
    with pytest.raises(Conflict, match="Published releases are permanent"):
        service.cancel_release(site.db, contest.organizer, contest.phase)


def test_cancelling_a_release_also_cancels_its_gold(site, clock, contest):
    contest.publish(publish_at=now() + DAY)
    assert service.release_gold(site.db, contest.organizer, contest.phase) == now() + DAY
    with pytest.raises(Conflict, match="Cancel it first"):
        contest.publish()
    site.open_browser(contest.organizer).post(f"{MANAGE_URL}/blind/cancel")
    clock.shift(2 * DAY)
    assert contest.get_result_rows() == contest.get_board_rows() == []
    site.db.expire_all()
    assert contest.publish().number == 1
    assert site.open_browser(contest.teams["Owls"]).get(f"{RESULTS_URL}/1/tasks/toy/gold.csv").status == 403


def test_a_correction_lists_its_changes_and_keeps_the_old_release(site, contest):
    contest.publish()
    correct_gold(site, contest.organizer, {"t02": "HOF", "t04": "HOF"})
    disqualify_team(site.db, contest.organizer, contest.teams["Wrens"].team, "Two accounts")
    assert contest.get_result_rows() == EXPECTED_ROWS
    assert "until you release a correction" in site.open_browser(contest.organizer).get(MANAGE_URL).text
    with pytest.raises(InputError, match="needs a public note"):
        contest.publish()
    contest.publish("Two labels were wrong.")

    assert [row[1] for row in contest.get_result_rows()] == ["Larks", "Owls", "bow-svm"]
    assert contest.get_result_rows() == contest.get_board_rows()
    assert contest.get_result_rows("/1") == EXPECTED_ROWS
    assert "has been corrected" in site.open_browser().get(f"{RESULTS_URL}/1").text
    changes = site.open_browser().get(f"{RESULTS_URL}/2/changes")
    assert (
        "Two labels were wrong. In the official tables, 2 ranks changed, 3 scores changed, 1 row removed."
        in changes.text
    )
    assert changes.rows[0][1:] == ["Larks", "2", "1", format_macro_f1([2, 4]), "1.0000"]
    assert changes.rows[-1][1:4] == ["Wrens", "3", "–"]


def test_a_renamed_team_has_its_new_name_in_the_release(site, contest):
    contest.publish()
    assert contest.get_result_rows() == EXPECTED_ROWS
    update_team(site.db, contest.teams["Owls"], "Eagles", "", "", anonymous=False)
    assert contest.get_result_rows() == [["1", "Eagles", format_macro_f1([1])], *EXPECTED_ROWS[1:]]


@pytest.mark.parametrize("wrong_indices", [(1, 2), (2, 1)])
def test_the_first_uploaded_of_a_teams_tied_runs_is_its_best(site, clock, organizer, member, wrong_indices):
    phase = site.create_phase(organizer)
    for name, wrong_index in zip(("first", "second"), wrong_indices, strict=True):
        site.submit_run(member, phase, build_run_csv([wrong_index]), name=name)
    clock.shift(2 * DAY)
    service.publish_results(site.db, organizer, phase)
    assert [site.open_browser().get(page).rows[0][1] for page in (RESULTS_URL, "/c/cup/board")] == [
        "Owls first"
    ] * 2


def test_a_baseline_swapped_after_the_preview_is_noticed(site, contest):
    arguments = (site.db, contest.organizer, contest.phase)
    mistaken = site.submit_baseline(contest.organizer, contest.phase, build_run_csv([3]), "mistaken")
    previewed_sha256 = service.create_preview(*arguments).sha256
    runs.delete_baseline(site.db, contest.organizer, mistaken)
    site.submit_baseline(contest.organizer, contest.phase, build_run_csv([3, 5]), "right")
    with pytest.raises(Conflict, match="changed since the preview"):
        service.release_preview(*arguments, previewed_sha256)


def test_a_team_that_withdraws_before_the_release_is_not_in_it(site, clock, contest):
    owls = site.open_browser(contest.teams["Owls"])
    assert "will not be in the results" in owls.get("/c/cup/team/withdraw").text
    owls.post("/c/cup/team/withdraw")
    clock.shift(HOUR)
    site.db.expire_all()
    contest.publish()
    assert [row[:2] for row in contest.get_result_rows()] == [
        ["1", "Larks"],
        ["–", "bow-svm"],
        ["2", "Wrens"],
    ]
    assert contest.get_result_rows() == contest.get_board_rows()
    with pytest.raises(Forbidden):
        undo_withdrawal(site.db, contest.teams["Owls"], contest.teams["Owls"].team)


def test_a_team_that_withdraws_after_the_freeze_keeps_a_masked_row(site, clock, contest):
    contest.publish(publish_at=now() + DAY)
    clock.shift(HOUR)
    withdraw_team(site.db, contest.teams["Owls"])
    assert "since this release was frozen: Owls." in site.open_browser(contest.organizer).get(MANAGE_URL).text
    clock.shift(DAY)
    masked = [["1", "Withdrawn team 1", format_macro_f1([1])], *EXPECTED_ROWS[1:]]
    assert contest.get_result_rows() == contest.get_board_rows() == masked
    assert contest.get_result_rows("/1?q=owl") == []
    assert not service.get_release_status(site.db, contest.organizer, contest.phase).is_outdated
    contest.publish("Nothing but a note.")
    assert contest.get_result_rows() == masked


def test_a_live_phase_is_ranked_on_the_private_part_and_shows_rank_changes(site, clock, organizer):
    phase = site.create_phase(organizer, "live", chosen_runs=1)
    owls, larks = (site.create_team(organizer, name) for name in ("Owls", "Larks"))
    site.submit_run(owls, phase, build_run_csv([20, 21, 22, 23]))
    runs.set_run_chosen(site.db, owls, site.submit_run(owls, phase, build_run_csv([1, 2, 4, 20, 21])), True)
    site.submit_run(larks, phase, build_run_csv([1, 20]))
    clock.shift(2 * DAY)
    service.publish_results(site.db, organizer, phase)
    page = site.open_browser().get("/c/cup/results")
    assert [cell.text for cell in page.html.select(".official")] == [
        format_macro_f1([20], PRIVATE_INDICES),
        format_macro_f1([20, 21], PRIVATE_INDICES),
    ]
    assert [row[-1] for row in page.rows] == ["▲ 1", "▼ 1"]
    public = page.html.select(".slopes ol")[0]
    assert public.get_text(" ").split() == [
        "Owls",
        "1.0000",
        "1",
        "Larks",
        format_macro_f1([1], PUBLIC_INDICES),
        "2",
    ]


def test_the_overall_table_states_its_rule_and_counts_a_skipped_task_as_zero(site, clock):
    organizer = site.create_competition(tasks=[create_toy_task(), create_toy_task("second")])
    phase = site.create_phase(organizer)
    owls, larks = (site.create_team(organizer, name) for name in ("Owls", "Larks"))
    site.submit_run(owls, phase, build_run_csv())
    for task in phase.tasks:
        site.submit_run(larks, phase, build_run_csv([1]), task)
    clock.shift(2 * DAY)
    service.publish_results(site.db, organizer, phase)
    page = site.open_browser().get(f"{RESULTS_URL}/1/overall")
    assert "skipped counts as 0" in page.text
    assert page.rows == [
        ["1", "Larks", *[format_macro_f1([1])] * 3],
        ["2", "Owls", "0.5000", "1.0000", "Skipped"],
    ]


def test_any_two_runs_compare_and_item_counts_wait_for_the_gold(site, contest):
    contest.publish()
    url = f"{RESULTS_URL}/1/tasks/toy/compare?a={contest.runs[0].id}&b={contest.runs[3].id}"
    page = site.open_browser().get(url)
    assert ["Accuracy", "0.9250", "0.5500", "+0.3750"] in page.rows
    assert "This pair has no verdict" in page.text
    official = f"{RESULTS_URL}/1/tasks/toy/compare?a={contest.runs[1].id}&b={contest.runs[3].id}"
    assert "The difference is significant" in site.open_browser().get(official).text
    assert "A correct" not in page.text
    service.release_gold(site.db, contest.organizer, contest.phase)
    assert ["A correct", "22", "15"] in site.open_browser().get(url).rows
    assert site.open_browser().get(f"{RESULTS_URL}/1/tasks/toy/compare?a=99").status == 404


def test_the_gold_is_a_separate_choice_and_needs_the_agreement(site, clock):
    contest = ClosedCompetition(site, site.create_competition(agreement="Research only."), clock)
    arguments, url = (site.db, contest.organizer, contest.phase), f"{RESULTS_URL}/1/tasks/toy/gold.csv"
    owls = site.open_browser(contest.teams["Owls"])
    with pytest.raises(Conflict, match="results of Blind first"):
        service.release_gold(*arguments)
    contest.publish()
    service.release_gold(*arguments, now() + HOUR)
    assert "have not been released" in owls.get(url).text
    clock.shift(HOUR)
    assert "Accept the data agreement" in owls.get(url).text
    assert site.open_browser().get(url).path == "/login"
    owls.post(
        "/c/cup/agreement",
        checksum=re.search(r'checksum" value="(\w+)', owls.get("/c/cup/data").response.text)[1],
    )
    correct_gold(site, contest.organizer, {"t02": "HOF"})
    assert [row["label"] for row in csv.DictReader(io.StringIO(owls.get(url).response.text))] == GOLD
    with pytest.raises(Conflict, match="gold release is permanent"):
        service.cancel_gold(*arguments)


def test_the_gold_is_blocked_until_a_child_task_is_ranked(site, clock):
    parent = create_clean_task()
    child = create_clean_task("child", parent="toy", test=parent.labelled("test"))
    organizer = site.create_competition(tasks=[parent, child])
    contest = ClosedCompetition(site, organizer, clock)
    site.create_phase(organizer, slug="later", tasks=["child"])
    contest.publish()
    with pytest.raises(ExposureConflict, match="child"):
        service.release_gold(site.db, organizer, contest.phase)


def test_the_api_gives_the_same_results(site, contest):
    url, client = "/api/v1/competitions/cup/tasks/toy/results", site.open_browser().client
    service.create_preview(site.db, contest.organizer, contest.phase)
    assert [client.get(url + query).status_code for query in ("", "?phase=blind&release=1")] == [404, 404]
    contest.publish("Thank you all.")
    response = client.get(url).json
    assert (response["release"], response["note"], response["part"]) == (1, "Thank you all.", "all")
    assert [f"{row['score']:.4f}" for row in response["rows"]] == [row[2] for row in EXPECTED_ROWS]
    assert [row["rank_interval"] for row in response["rows"]] == [[1, 2], [1, 2], None, [3, 3]]
    assert "gold:" not in response["signature"]
    token = {"Authorization": f"Bearer {site.create_api_token(contest.teams['Owls'])}"}
    assert client.get(f"{url}/gold", headers=token).status_code == 403
    service.release_gold(site.db, contest.organizer, contest.phase)
    assert client.get(f"{url}/gold", headers=token).data.startswith(b"PK")
