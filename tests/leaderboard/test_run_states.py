"""Pages, exports and the log agree with the board on which runs count."""

import csv
import io
import zipfile

import pytest

from leaderboard.database.transactions import write_transaction
from leaderboard.models import Part, TeamStatus
from leaderboard.phases.service import save_grant
from leaderboard.releases import service as releases
from leaderboard.runs import service
from leaderboard.teams.service import update_team
from leaderboard.teams.withdrawal import withdraw_team
from tests.leaderboard.closed_competition import ClosedCompetition
from tests.leaderboard.factories import DAY, HOUR, build_run_csv
from tests.leaderboard.forms import confirm_prompt, submit_form


def download_rows(site, organizer):
    content = site.open_browser(organizer).get("/c/cup/manage/runs.csv").response.data
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def list_chosen_numbers(site, member):
    return sorted(
        int(row[0][0]) for row in site.open_browser(member).get("/c/cup/runs").rows if "Chosen" in row[0]
    )


@pytest.mark.parametrize("cause, expected", [("reinstated", [2, 3]), ("lowered limit", [1])])
def test_only_the_runs_that_count_show_as_chosen(site, organizer, member, cause, expected):
    phase = site.create_phase(organizer, "live", chosen_runs=2)
    runs = [site.submit_run(member, phase, build_run_csv([index])) for index in range(3)]
    for run in runs[:2]:
        service.set_run_chosen(site.db, member, run, True)
    if cause == "reinstated":
        service.exclude_run(site.db, organizer, runs[0], "Under review")
        service.set_run_chosen(site.db, member, runs[2], True)
        service.reinstate_run(site.db, organizer, runs[0])
    else:
        with write_transaction(site.db):
            phase.chosen_runs = 1
    assert list_chosen_numbers(site, member) == expected
    assert [
        int(row["number"]) for row in download_rows(site, organizer) if row["counts"] == "yes"
    ] == expected
    service.set_run_chosen(site.db, member, runs[expected[0] - 1], False)
    assert list_chosen_numbers(site, member) == expected[1:]


def test_a_run_entered_for_a_pending_team_says_that_it_does_not_count(site, clock, organizer, member):
    site.create_phase(organizer)
    with write_transaction(site.db):
        member.team.status = TeamStatus.PENDING
    browser = site.open_browser(organizer)
    assert "Owls (pending: its runs do not count)" in browser.get("/c/cup/manage/new-run").text
    receipt = browser.post(
        "/c/cup/manage/new-run", file=build_run_csv(), task_and_phase="toy/blind", team=member.team.id
    )
    assert "It does not count while the team is pending" in receipt.text
    assert "Not counted" in browser.get("/c/cup/manage/runs").rows[0][0]
    assert "The runs of Owls do not count" in browser.get("/c/cup/manage/results").text
    assert [(row["team_status"], row["counts"]) for row in download_rows(site, organizer)] == [
        ("pending", "no")
    ]


def test_the_csv_has_every_run_with_unrounded_scores_and_no_formula(site, organizer, member):
    phase = site.create_phase(organizer)
    first = site.submit_run(
        member, phase, build_run_csv([1]), name="=1+1", description='Two\nlines, "quoted"'
    )
    site.submit_run(member, phase, build_run_csv([2, 20]), replaces=1)
    site.submit_baseline(organizer, phase, build_run_csv([3]))
    rows = download_rows(site, organizer)
    assert [(row["team"], row["name"], row["state"], row["counts"]) for row in rows] == [
        ("Owls", "'=1+1", "replaced", "no"),
        ("Owls", "run", "stands", "yes"),
        ("Baseline", "bow-svm", "stands", "yes"),
    ]
    assert float(rows[0]["all_macro_f1"]) == next(
        each.values["macro_f1"] for each in first.scores if each.part is Part.ALL
    )
    assert (rows[0]["sha256"], float(rows[1]["all_accuracy"])) == (first.sha256, 0.95)
    assert site.open_browser(member).get("/c/cup/manage/runs.csv").status == 403


def test_a_withdrawal_is_logged_and_ends_the_teams_extension(site, clock, organizer, member):
    phase = site.create_phase(organizer)
    save_grant(site.db, organizer, phase, member.team, closes_at=phase.closes_at + 9 * DAY)
    clock.shift(2 * DAY)
    site.open_browser(member).post("/c/cup/team/withdraw")
    assert [row[2] for row in site.open_browser(organizer).get("/c/cup/manage/log").rows[:2]] == [
        "Ended the extension of the team Owls in blind",
        "The team Owls withdrew",
    ]
    site.db.expire_all()
    assert releases.publish_results(site.db, organizer, phase).number == 1


def test_the_error_analysis_export_masks_withdrawn_and_anonymous_teams(site, clock, organizer):
    contest = ClosedCompetition(site, organizer, clock)
    for wrong in ([1], [2, 4]):
        site.submit_baseline(organizer, contest.phase, build_run_csv(wrong), f"copy of {len(wrong)}")
    contest.publish()
    clock.shift(HOUR)
    withdraw_team(site.db, contest.teams["Owls"])
    update_team(site.db, contest.teams["Larks"], "Larks", "", "", anonymous=True)
    content = site.open_browser(organizer).get("/c/cup/manage/errors/blind/toy/errors.zip").response.data
    archive = zipfile.ZipFile(io.BytesIO(content))
    workbook = zipfile.ZipFile(archive.open("errors.xlsx"))
    exported = b"".join(file.read(name) for file in (archive, workbook) for name in file.namelist())
    names = (b"Owls", b"Larks", b"Withdrawn team 1", b"Anonymous team 2")
    assert [name in exported for name in names] == [False, False, True, True]


def test_a_stale_description_keeps_what_was_typed_and_overwrites_nothing(site, organizer, member):
    run = site.submit_run(member, site.create_phase(organizer), build_run_csv())
    browser = site.open_browser(member)
    form = browser.get(f"/c/cup/runs/{run.id}/description")
    service.update_run_description(site.db, member, run, "run", "A teammate's text")
    conflict = submit_form(browser, form, "Save", name="renamed")
    assert conflict.status == 409
    receipt = submit_form(browser, conflict, "Save")
    assert ("Run 1: renamed" in receipt.text, "A teammate's text" in receipt.text) == (True, True)


def test_a_stale_button_does_not_undo_a_newer_decision(site, clock, organizer):
    contest, browser = ClosedCompetition(site, organizer, clock), site.open_browser(organizer)
    run = contest.runs[0]
    service.exclude_run(site.db, organizer, run, "Under review")
    page = browser.get(f"/c/cup/runs/{run.id}")
    service.exclude_run(site.db, organizer, run, "Copied from another team")
    assert "is now: Copied from another team" in submit_form(browser, page, "Reinstate").text

    releases.create_preview(site.db, organizer, contest.phase)
    page = browser.get("/c/cup/manage/results")
    service.reinstate_run(site.db, organizer, run)
    releases.create_preview(site.db, organizer, contest.phase)
    page = submit_form(browser, page, "Discard")
    assert "out of date" in page.text
    assert "The preview is discarded" in confirm_prompt(browser, submit_form(browser, page, "Discard")).text


def test_a_baseline_is_deleted_only_after_a_confirmation(site, organizer):
    url = f"/c/cup/runs/{site.submit_baseline(organizer, site.create_phase(organizer), build_run_csv()).id}"
    browser = site.open_browser(organizer)
    prompt = submit_form(browser, browser.get(url), "Delete")
    assert ("Delete the baseline bow-svm?" in prompt.text, browser.get(url).status) == (True, 200)
    confirm_prompt(browser, prompt)
    assert browser.get(url).status == 404
