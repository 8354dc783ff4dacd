"""The organizers' error analysis, and each team's own errors."""

import csv
import io
import zipfile

import pytest

from leaderboard.releases import service
from tests.leaderboard.closed_competition import ClosedCompetition, format_macro_f1
from tests.leaderboard.factories import build_run_csv
from tests.leaderboard.forms import submit_form

ERRORS_URL = "/c/cup/manage/errors/blind/toy"


@pytest.fixture
def contest(site, organizer, clock):
    return ClosedCompetition(site, organizer, clock)


def list_item_ids(page):
    return [field["value"] for field in page.html.select("[name=item]")]


def test_organizers_see_the_hardest_items_the_ensembles_and_similar_runs(site, contest):
    site.submit_baseline(contest.organizer, contest.phase, build_run_csv([2, 4]), "copied")
    browser = site.open_browser(contest.organizer)
    page = browser.get(ERRORS_URL)
    assert list_item_ids(page) == ["t02", "t04", "t01"]
    assert "toy unseen words 2" in page.text
    assert f"Majority vote {format_macro_f1([1, 2, 4])} Oracle 1.0000" in page.text
    assert ["Larks Larks 2", "Baseline copied", "Identical", "100%"] in page.rows
    assert list_item_ids(browser.get(f"{ERRORS_URL}?run={contest.runs[1].id}")) == ["t01"]


def test_errors_are_tagged_by_type_and_exported(site, contest):
    browser = site.open_browser(contest.organizer)
    rows = {"item": ["t01", "t02", "t04"], "old_type": [""] * 3, "label": [""] * 3}
    browser.post(ERRORS_URL, type=["typo", "Typo ", ""], **rows)
    page = browser.post(ERRORS_URL, type=["", "", "=Irony"], **rows)  # a colleague, whose page was older
    assert page.rows[:2] == [["Typo", "2", "66.7%"], ["=Irony", "1", "33.3%"]]
    browser.post(ERRORS_URL, item="t01", old_type="Typo", type="", label="")
    export = zipfile.ZipFile(io.BytesIO(browser.get(f"{ERRORS_URL}/errors.zip").response.data))
    exported = csv.DictReader(io.StringIO(export.read("errors.csv").decode("utf-8-sig")))
    assert {row["id"]: row["type"] for row in exported} == {"t01": "", "t02": "Typo", "t04": "'=Irony"}
    assert browser.post(ERRORS_URL, item="nothing", old_type="", type="Typo", label="").status == 404


def test_chosen_corrections_lead_to_the_form_that_corrects_the_gold(site, contest):
    rows = {"item": ["t01", "t02", "t04"], "old_type": [""] * 3, "type": [""] * 3}
    form = site.open_browser(contest.organizer).post(ERRORS_URL, label=["HOF", "", "unscored"], **rows)
    assert form.path == "/c/cup/manage/tasks/toy/corrections"
    assert form.html.select_one("textarea").text.split() == ["t01,HOF", "t04,unscored"]


def test_a_team_gets_its_own_errors_with_the_gold_and_behind_a_warning(site, contest):
    owls, url = site.open_browser(contest.teams["Owls"]), f"/c/cup/runs/{contest.runs[0].id}/errors"
    contest.publish()
    assert [owls.get(url + suffix).status for suffix in ("", ".csv")] == [403, 403]
    service.release_gold(site.db, contest.organizer, contest.phase)
    page_without_texts = owls.get(url)
    assert "Content warning" in page_without_texts.text
    assert page_without_texts.rows == [[item, "NOT", "HOF"] for item in ("t01", "t02", "t04")]
    assert owls.get(f"{url}?texts=1").rows[0][3] == "toy unseen words 1"
    assert "t04,NOT,HOF,toy unseen words 4" in owls.get(f"{url}.csv").response.text
    assert site.open_browser(contest.teams["Larks"]).get(url).status == 404


def test_own_errors_need_the_data_agreement(site, clock):
    contest = ClosedCompetition(site, site.create_competition(agreement="Research only."), clock)
    contest.publish()
    service.release_gold(site.db, contest.organizer, contest.phase)
    page = site.open_browser(contest.teams["Owls"]).get(f"/c/cup/runs/{contest.runs[0].id}/errors")
    assert "Accept the data agreement" in page.text


def test_a_type_that_a_colleague_changed_is_a_conflict_that_keeps_what_was_typed(site, contest):
    browser = site.open_browser(contest.organizer)
    page = browser.get(ERRORS_URL)
    submit_form(browser, page, "Save", type=["Typo", "", ""])
    conflict = submit_form(browser, page, "Save", type=["Irony", "Slang", ""], label=["", "", "unscored"])
    assert (conflict.status, "is now 'Typo'" in conflict.text) == (409, True)
    assert [field["value"] for field in conflict.html.select("[name=type]")] == ["Irony", "Slang", ""]
    assert [option["value"] for option in conflict.html.select("option[selected]")] == ["unscored"]
    saved = submit_form(browser, conflict, "Save", label=["", "", ""])
    assert sorted(row[0] for row in saved.rows[:2]) == ["Irony", "Slang"]
