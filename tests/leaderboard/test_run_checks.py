"""Checking a run applies every rule of a submission, and both report the columns that they read."""

import io
import zipfile
from dataclasses import replace

import pytest

from leaderboard.models import Run
from scorer.tables import write_csv
from scorer.task import Task
from tests.leaderboard.factories import (
    DAY,
    GOLD,
    HOUR,
    IDS,
    PASSWORD,
    build_run_csv,
    create_toy_task,
    flip_labels,
)
from tests.leaderboard.forms import submit_form

SUBMIT_URL = "/c/cup/submit/toy"
API_URL = "/api/v1/competitions/cup/tasks/toy"


def post_api(site, member, route, content, **fields):
    headers = {"Authorization": f"Bearer {site.create_api_token(member)}"}
    data = fields | {"file": (io.BytesIO(content), "run.csv")}
    return site.open_browser().client.post(f"{API_URL}/{route}", data=data, headers=headers)


def test_the_check_the_receipt_and_the_api_state_the_member_and_the_columns(site, organizer, member):
    site.create_phase(organizer)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("out/svm.csv", write_csv(["pred", "post_id"], zip(GOLD, IDS, strict=True)))
    sentence = "Read ids from column 2 ('post_id') and predictions from column 1 ('pred') of 'out/svm.csv'."
    read = {"table": "out/svm.csv", "id_column": "post_id", "id_position": 2}
    read |= {
        "prediction_column": "pred",
        "prediction_position": 1,
        "class_positions": [],
    }

    browser = site.open_browser(member)
    check = browser.post(SUBMIT_URL, file=content.getvalue(), action="check")
    assert f"run.csv is valid: it labels all 40 items. {sentence}" in check.text
    assert post_api(site, member, "checks", content.getvalue()).json["read"] == read
    assert sentence in browser.post(SUBMIT_URL, file=content.getvalue()).text
    assert post_api(site, member, "runs", content.getvalue()).json["run"]["read"] == read
    assert "already stored as run 1" in browser.post(SUBMIT_URL, file=content.getvalue(), action="check").text


@pytest.mark.parametrize(
    "phase_settings, fields, cause",
    [
        ({"max_runs": 1}, {}, "no runs left"),
        ({"daily_runs": 1}, {}, "today's runs"),
        ({"closes": HOUR}, {}, "closed on"),
        ({}, {"name": "n" * 81}, "the limit is 80"),
        ({}, {"description": "d" * 2001}, "the limit is 2,000"),
        ({}, {"replaces": 7}, "no run 7"),
        ({"feedback": "live"}, {"replaces": 1}, "only in a blind phase"),
    ],
)
def test_a_check_rejects_what_submit_rejects(site, clock, organizer, member, phase_settings, fields, cause):
    site.submit_run(member, site.create_phase(organizer, **phase_settings), build_run_csv([1]))
    clock.shift(2 * HOUR)
    check, submission = (
        post_api(site, member, route, build_run_csv(), **fields) for route in ("checks", "runs")
    )
    assert check.status_code == submission.status_code >= 400
    assert cause in submission.json["message"]
    assert check.json["message"].startswith("run.csv is valid, but Submit would reject it.")
    assert submission.json["message"] in check.json["message"]
    assert site.count_rows(Run) == 1


def test_a_full_blind_quota_points_to_replace(site, organizer, member):
    run = site.submit_run(member, site.create_phase(organizer, max_runs=1), build_run_csv([1]))
    assert post_api(site, member, "checks", build_run_csv(), replaces=1).status_code == 200
    browser = site.open_browser(member)
    assert "use Replace" in browser.post(SUBMIT_URL, file=build_run_csv()).text
    url = browser.get(SUBMIT_URL).html.find("a", string="Replace run 1")["href"]
    assert url == f"/c/cup/runs/{run.id}/replacement"
    assert (
        "valid and stored"
        in submit_form(browser, browser.get(url), "Replace the run", file=build_run_csv()).text
    )
    log = site.open_browser(organizer).get("/c/cup/manage/log")
    assert log.rows[0][1:] == [
        member.user.name,
        "The team Owls replaced its run 1 with run 2 (run) in toy, blind",
    ]


def test_a_tasks_column_name_selects_its_predictions_and_another_subtasks_run_is_rejected(site, clock):
    task = create_toy_task()
    info = replace(task.info, label_column="Sub1_Toxic", sibling_columns=("Sub2_Engaging",))
    splits = {name: task.labelled(name) for name in task.split_names}
    organizer = site.create_competition(tasks=[Task.build(info, splits)])
    site.create_phase(organizer, "open")
    member, engaging = site.create_team(organizer, "Owls"), flip_labels(GOLD, range(20))
    both = write_csv(["comment_id", "Sub2_Engaging", "Sub1_Toxic"], zip(IDS, engaging, GOLD, strict=True))
    run = post_api(site, member, "runs", both).json["run"]
    assert (run["score"], run["read"]["prediction_column"]) == (1, "Sub1_Toxic")
    other = write_csv(["comment_id", "Sub2_Engaging"], zip(IDS, engaging, strict=True))
    rejection = post_api(site, member, "runs", other)
    assert (rejection.status_code, "Sub2_Engaging" in rejection.text) == (422, True)


def test_submit_and_board_default_to_an_open_task(site, clock):
    organizer = site.create_competition(
        tasks=[create_toy_task(name) for name in ("closed", "future", "running")]
    )
    site.create_phase(organizer, slug="first", tasks=["closed"], opens=-DAY, closes=-HOUR)
    site.create_phase(organizer, slug="last", tasks=["future"], opens=HOUR)
    site.create_phase(organizer, slug="now", tasks=["running"])
    browser = site.open_browser(site.create_team(organizer, "Owls"))
    for url, expected in (("submit", "running"), ("board", "running"), ("board?phase=last", "future")):
        assert (
            browser.get(f"/c/cup/{url}").html.select_one("[aria-label=Task] [aria-current]").text == expected
        )


def test_an_upload_after_the_login_expired_says_so_and_returns_to_the_form(site, clock, organizer, member):
    site.create_phase(organizer, closes=90 * DAY)
    browser = site.open_browser(member)
    form = browser.get(SUBMIT_URL)
    clock.shift(40 * DAY)
    login = submit_form(browser, form, "Submit run", file=build_run_csv(), description="An SVM")
    assert (login.status, "nothing was stored" in login.text, site.count_rows(Run)) == (401, True, 0)
    form = submit_form(browser, login, "Log in", email=member.user.email, password=PASSWORD)
    assert form.html.select_one("textarea").text.strip() == "An SVM"
    assert "valid and stored" in submit_form(browser, form, "Submit run", file=build_run_csv()).text
