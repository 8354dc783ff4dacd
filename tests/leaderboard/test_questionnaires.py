"""Questions, answers, categories and the organizer's view of who has not answered."""

import csv
import io
import json

import pytest

from leaderboard.accounts import export, profile
from leaderboard.accounts.invitations import add_organizer
from leaderboard.competitions import bundles
from leaderboard.core.errors import Conflict
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Answer, Run, Team
from leaderboard.policy import answering
from leaderboard.policy.answers import load_answers
from leaderboard.policy.viewer import Viewer
from leaderboard.questionnaires import service
from leaderboard.releases import service as releases
from leaderboard.teams.service import join_team
from scorer.errors import InputError
from tests.leaderboard.factories import DAY, HOUR, build_run_csv
from tests.leaderboard.forms import confirm_prompt, submit_form
from tests.leaderboard.outbox import deliver_mail
from tests.leaderboard.question_factories import add_question, answer

API = "/api/v1/competitions/cup"
sqlite_only = pytest.mark.parametrize("new_settings", ["sqlite"], indirect=True)


def get_values(site, member, run=None):
    answers = load_answers(site.db, member.competition.id)
    values = {
        each.slug: answers.get_value(each, member.team.id, run.upload_id if run else 0)
        for each in answers.questions
    }
    return {slug: value for slug, value in values.items() if value}


def call_api(site, viewer, method, path, body=None):
    headers = {"Authorization": f"Bearer {site.create_api_token(viewer)}"}
    response = site.app.test_client().open(f"{API}/{path}", method=method, json=body, headers=headers)
    return response.status_code, response.json


@sqlite_only
def test_registration_needs_its_required_answers_and_keeps_what_was_typed(site, organizer):
    add_question(site, organizer, "country", questionnaire="registration", is_required=True)
    add_question(site, organizer, "homepage", questionnaire="registration", kind="link")
    browser = site.open_browser(site.create_user("newcomer"))
    typed = {"name": "Owls", "answer.homepage": "https://example.org/owls"}
    page = submit_form(browser, browser.get("/c/cup/team"), "Create team", **typed)
    assert (page.status, site.count_rows(Team), site.count_rows(Answer)) == (422, 0, 0)
    assert "A required answer is missing: “Country”" in page.text
    submit_form(browser, page, "Create team", **{"answer.country": "<b>Sri Lanka</b>"})
    page = browser.get("/c/cup/answers")
    assert "Country <b>Sri Lanka</b> Homepage https://example.org/owls" in page.text


@sqlite_only
def test_only_a_web_link_is_stored(site, organizer, member):
    add_question(site, organizer, "paper", questionnaire="registration", kind="link")
    invalid_links = [
        *("javascript:alert(1)", "data:text/html,x", "ftp://example.org", "example.org", "//example.org"),
        *("https://", "https://a.org https://b.org", "https://user:secret@example.org", "http://[::1"),
        *("https://example.org:port", "https:\\\\example.org", "java\nscript://example.org/%0aalert(1)"),
    ]
    for link in invalid_links:
        with pytest.raises(InputError, match="http:// or https://"):
            answer(site, member, paper=link)
    answer(site, member, paper=" HTTPS://example.org/ලිපිය?a=1#b ")
    assert get_values(site, member) == {"paper": "HTTPS://example.org/ලිපිය?a=1#b"}


@sqlite_only
def test_an_invalid_answer_never_rejects_a_run_and_the_next_form_starts_from_the_last(
    site, organizer, member
):
    service.add_standard_questions(site.db, organizer)
    site.create_phase(organizer)
    browser = site.open_browser(member)
    typed = {"answer.setting": "Constrained", "answer.external-data": "none", "answer.code": "my laptop"}
    page = submit_form(browser, browser.get("/c/cup/submit"), "Submit run", file=build_run_csv(), **typed)
    assert "must be one link" in page.text
    assert "Required answers are missing" in page.text
    assert get_values(site, member, site.db.get(Run, 1)) == {
        "setting": "Constrained",
        "external-data": "none",
    }
    submit_form(browser, browser.get("/c/cup/submit"), "Submit run", file=build_run_csv([1]))
    assert get_values(site, member, site.db.get(Run, 2)) == {
        "setting": "Constrained",
        "external-data": "none",
    }


@sqlite_only
def test_copying_fills_only_the_empty_answers_of_the_same_phase(site, organizer, member):
    for slug in ("data", "models"):
        add_question(site, organizer, slug, is_required=True)
    phase = site.create_phase(organizer)
    first, second, third = (site.submit_run(member, phase, build_run_csv([index])) for index in range(3))
    answer(site, member, first, data="OLID")
    browser = site.open_browser(member)
    page = browser.get(f"/c/cup/runs/{third.id}/answers")
    assert "answers of another run" in page.text
    submit_form(browser, page, "Save and copy to 2 more", **{"answer.data": "none", "answer.models": "XLM-R"})
    assert [get_values(site, member, run)["data"] for run in (first, second, third)] == [
        "OLID",
        "none",
        "none",
    ]
    assert get_values(site, member, first)["models"] == "XLM-R"


@sqlite_only
def test_a_stale_form_does_not_overwrite_a_teammates_answer(site, organizer, member):
    add_question(site, organizer, "country", questionnaire="registration")
    browser = site.open_browser(member)
    page = browser.get("/c/cup/answers/registration")
    answer(site, member, country="India")
    assert "Nothing was stored" in submit_form(browser, page, "Save", **{"answer.country": "Nepal"}).text
    assert get_values(site, member) == {"country": "India"}


def test_editing_a_question_loses_and_reassigns_nothing_without_a_confirmation(site, organizer, member):
    add_question(
        site, organizer, "size", questionnaire="registration", choices=("S", "M", "L"), is_public=False
    )
    other = site.create_team(organizer, "Larks")
    answer(site, member, size="s")
    answer(site, other, size="M")
    browser = site.open_browser(organizer)

    def edit(**fields):
        return submit_form(browser, browser.get("/c/cup/manage/questions/size"), "Save", **fields)

    def get_sizes():
        return [get_values(site, each).get("size") for each in (member, other)]

    assert "“S” is the choice in 1 answer" in edit(choices="Small\nM\nL").text
    assert "its kind and its questionnaire are fixed" in edit(questionnaire="run").text
    assert "cannot be published" in edit(is_public="y").text
    assert "The question is saved" in edit(choices="XL\nM\nS").text
    prompt = edit(choices="S => M\nM => S", label="Model size")
    assert "“S” becomes “M” in 1 answer" in prompt.text
    assert "The 2 answers to “Size” will be shown under “Model size”" in prompt.text
    assert get_sizes() == ["S", "M"]
    confirm_prompt(browser, prompt)
    assert get_sizes() == ["M", "S"]
    confirm_prompt(browser, edit(choices="S => M\nM\nL"))
    assert get_sizes() == ["M", "M"]

    prompt = submit_form(browser, browser.get("/c/cup/manage/questions"), "Delete")
    assert "deletes 2 answers" in prompt.text
    answer(site, site.create_team(organizer, "Wrens"), size="L")
    prompt = confirm_prompt(browser, prompt)
    assert "deletes 3 answers" in prompt.text
    confirm_prompt(browser, prompt)
    add_question(site, organizer, "size", questionnaire="registration")
    assert (site.count_rows(Answer), get_sizes()) == (0, [None, None])


@sqlite_only
@pytest.mark.parametrize("questionnaire", ["run", "registration"])
def test_results_fix_the_category_and_who_is_ranked(site, organizer, member, clock, questionnaire):
    choices = ("Constrained", "Unconstrained")
    add_question(site, organizer, "setting", questionnaire=questionnaire, choices=choices, is_category=True)
    add_question(site, organizer, "data", questionnaire=questionnaire, is_required=True)
    phase = site.create_phase(organizer, requires_answers=True)
    late, undecided = site.create_team(organizer, "Larks"), site.create_team(organizer, "Wrens")
    runs = {each.team: site.submit_run(each, phase, build_run_csv([1])) for each in (member, late, undecided)}

    def save(viewer, team, **values):
        answering.save_answers(site.db, viewer, team, values, runs[team] if questionnaire == "run" else None)

    def list_complete():
        answers = load_answers(site.db, organizer.competition.id, phase)
        return [team.name for team, run in runs.items() if answers.is_complete(team.id, run.upload_id)]

    save(member, member.team, setting="Unconstrained", data="none")
    save(late, late.team, setting="Constrained")
    clock.shift(2 * DAY)
    save(member, member.team, setting="Constrained")
    releases.publish_results(site.db, organizer, phase)
    clock.shift(HOUR)
    for viewer in (member, undecided):
        with pytest.raises(Conflict, match="only the organizers can set the category"):
            save(viewer, viewer.team, setting="Unconstrained")
    with pytest.raises(InputError, match="not removed"):
        save(member, member.team, data="")
    save(member, member.team, setting="constrained", data="OLID")
    save(late, late.team, data="none")
    assert list_complete() == ["Owls"]
    rows = site.open_browser(organizer).get("/c/cup/manage/answers").rows
    assert [row[0] for row in rows if "Late" in row[2]] == ["Larks"]
    save(organizer, late.team, data="none")
    add_question(site, organizer, "paper", questionnaire=questionnaire, is_required=True)
    assert list_complete() == ["Owls", "Larks"]


@sqlite_only
def test_resending_a_file_only_fills_empty_answers_and_never_a_fixed_category(site, organizer, member, clock):
    add_question(site, organizer, "setting", choices=("A", "B"), is_category=True)
    add_question(site, organizer, "data")
    add_question(site, organizer, "models")
    phase = site.create_phase(organizer)
    run = site.submit_run(member, phase, build_run_csv(), answers={"data": "none"})
    clock.shift(2 * DAY)
    releases.publish_results(site.db, organizer, phase)
    answers = {"setting": "B", "data": "OLID", "models": "XLM-R"}
    assert site.submit_run(member, phase, build_run_csv(), answers=answers) is run
    assert get_values(site, member, run) == {"data": "none", "models": "XLM-R"}


@sqlite_only
def test_an_answer_moves_a_team_on_a_cached_board(site, organizer, member):
    add_question(site, organizer, "setting", choices=("Closed data", "Open data"), is_category=True)
    phase = site.create_phase(organizer, "live")
    run = site.submit_run(member, phase, build_run_csv(), answers={"setting": "Closed data"})
    url = f"{API}/tasks/toy/board"
    client = site.app.test_client()
    assert [row["category"] for row in client.get(f"{url}?category=Closed data").json["rows"]] == [
        "Closed data"
    ]
    answer(site, member, run, setting="Open data")
    assert client.get(f"{url}?category=Closed data").json["rows"] == []


def test_a_rolled_back_answer_is_not_cached(site, organizer, member):
    add_question(site, organizer, "country", questionnaire="registration")
    with pytest.raises(ZeroDivisionError), write_transaction(site.db):
        answer(site, member, country="India")
        assert get_values(site, member) == {"country": "India"}
        raise ZeroDivisionError
    assert get_values(site, member) == {}


@sqlite_only
def test_the_organizer_sees_reminds_and_exports(new_site, mailbox, clock):
    site = new_site(**mailbox.build_smtp_settings())
    organizer = site.create_competition()
    add_question(site, organizer, "data", is_required=True)
    phase = site.create_phase(organizer, requires_answers=True)
    owls, larks, _ = (site.create_team(organizer, name) for name in ("Owls", "Larks", "Wrens"))
    answer(site, owls, site.submit_run(owls, phase, build_run_csv()), data="=1+1")
    site.submit_run(larks, phase, build_run_csv(), name="svm")
    browser = site.open_browser(organizer)
    page = browser.get("/c/cup/manage/answers")
    assert [[row[0], row[2]] for row in page.rows] == [
        ["Larks", "Missing in 1 of 1"],
        ["Owls", "Complete"],
        ["Wrens", "No runs"],
    ]
    submit_form(browser, page, "Remind them by mail")
    deliver_mail(site)
    ((recipients, message),) = mailbox.messages
    assert recipients == [larks.user.email]
    assert "Run 1 (svm) in toy, Blind: Data" in message.get_content()
    assert "left out of the official ranking of Blind" in message.get_content()
    text = browser.get("/c/cup/manage/answers.csv").response.data.decode("utf-8-sig")
    rows = [(row["team"], row["missing"], row["run.data"]) for row in csv.DictReader(io.StringIO(text))]
    assert rows == [("Larks", "data", ""), ("Owls", "", "'=1+1"), ("Wrens", "", "")]


@sqlite_only
def test_the_api_defines_and_answers(site, organizer, member):
    question = {"slug": "size", "label": "Size", "kind": "choice", "choices": ["S", "L"], "is_required": True}
    assert call_api(site, member, "POST", "questions", question)[0] == 403
    assert call_api(site, organizer, "POST", "questions", question | {"public": False})[0] == 422
    assert call_api(site, organizer, "POST", "questions", question)[0] == 200
    run, other = (
        site.submit_run(member, site.create_phase(organizer), build_run_csv()),
        site.create_team(organizer, "Larks"),
    )
    path = f"runs/{run.id}/answers"
    assert [each["id"] for each in call_api(site, member, "GET", "team/answers")[1]["unanswered_runs"]] == [
        run.id
    ]
    assert call_api(site, member, "PATCH", path, {"answers": {"size": "S", "sise": "L"}})[0] == 422
    assert call_api(site, member, "GET", path) == (200, {"answers": {"size": ""}, "missing": ["size"]})
    assert call_api(site, member, "PATCH", path, {"answers": {"size": "s"}})[1]["missing"] == []
    assert (
        call_api(site, other, "GET", path)[0]
        == call_api(site, other, "PATCH", path, {"answers": {}})[0]
        == 404
    )
    assert call_api(site, member, "GET", "answers.csv")[0] == 403
    renaming = {"choices": ["S => Small", "L"]}
    assert call_api(site, organizer, "PATCH", "questions/size", renaming)[0] == 409
    assert call_api(site, organizer, "PATCH", "questions/size?confirm=true", renaming)[0] == 200
    assert call_api(site, member, "GET", "team/answers")[1]["previous_run_answers"] == {"size": "Small"}
    assert call_api(site, organizer, "DELETE", "questions/size")[0] == 409
    assert call_api(site, organizer, "DELETE", "questions/size?confirm=true")[0] == 204


@pytest.mark.parametrize("text", ["[1]", "{", '"a"', "[" * 100_000, '{"size": 1}'])
def test_unreadable_upload_answers_are_a_problem_and_not_an_error(text):
    values, problems = answering.parse_answers_json(text)
    assert (values, len(problems)) == ({}, 1)


def test_an_account_exports_its_answers_and_its_deletion_erases_the_unpublished(site, organizer, member):
    add_question(site, organizer, "phone", is_public=False, is_required=True)
    add_question(site, organizer, "data")
    teammate = Viewer(member.competition, site.create_user("teammate"), member.team)
    join_team(site.db, teammate, member.team.invitation)
    phase = site.create_phase(organizer)
    runs = [site.submit_run(member, phase, build_run_csv([index])) for index in range(3)]
    answer(site, member, runs[0], phone="555 0100", data="OLID")
    answer(site, teammate, runs[1], phone="555 0100")
    answer(site, teammate, runs[2], phone="555 0199")
    site.submit_run(member, phase, build_run_csv(), answers={"phone": "555 0100", "data": "newest"})
    exported = json.loads(export.export_account(site.db, member.user))["answers"]
    assert [(each["run"], each["answer"]) for each in exported[:2]] == [(1, "555 0100"), (1, "OLID")]
    profile.delete_account(site.db, member.user)
    erased = {"phone": "(erased with an account)"}
    assert [get_values(site, teammate, run) for run in runs] == [
        erased | {"data": "OLID"},
        erased,
        {"phone": "555 0199"},
    ]
    assert answering.get_previous_answers(site.db, teammate.team) == {"phone": "", "data": "newest"}


@sqlite_only
def test_an_organizers_account_does_not_own_the_answers_that_it_entered(site, organizer, member):
    for slug in ("phone", "address"):
        add_question(site, organizer, slug, questionnaire="registration", is_public=False)
    answer(site, member, phone="555 010")
    answering.save_answers(site.db, organizer, member.team, {"phone": "555 0100", "address": "Colombo"})
    assert json.loads(export.export_account(site.db, organizer.user))["answers"] == []
    add_organizer(site.db, organizer, site.create_user("successor"))
    profile.delete_account(site.db, organizer.user)
    assert get_values(site, member) == {"phone": "555 0100", "address": "Colombo"}
    profile.delete_account(site.db, member.user)
    assert get_values(site, member)["phone"] == answering.ERASED_ANSWER


@sqlite_only
def test_a_bundle_carries_the_questions(site, organizer):
    service.add_standard_questions(site.db, organizer)
    service.move_question(site.db, organizer, "code", 1)
    copy = bundles.import_bundle(site.db, None, bundles.export_bundle(site.db, organizer), "next")
    settings = service.list_question_settings(site.db, copy.competition.id)
    assert settings == service.list_question_settings(site.db, organizer.competition.id)
    assert [each.slug for each in settings] == [
        "paper",
        "code",
        "setting",
        "external-data",
        "pretrained-models",
    ]
