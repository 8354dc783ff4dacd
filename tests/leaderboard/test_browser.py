"""HASOC 2023's Sinhala task in Chromium, from an empty site to published results."""

import csv
import hashlib
import io
import re
import subprocess
import zipfile
from datetime import UTC, datetime, timedelta

from baselines.api import run_baseline
from data_splits.catalogue import get_task
from leaderboard.core.settings import Settings
from scorer.task.storage import zip_files
from tests import requirements
from tests.leaderboard.chromium import BrowserUser, launch_chromium
from tests.leaderboard.forked_server import wait_until
from tests.leaderboard.servers import find_free_port, start_server

TEAMS = {"xlmr": "R&D_100% #1", "bert": "=SUM(A1)", "lstm": "मराठी संघ"}
BASELINES = ("bow-svm", "naive-bayes")
DROP_FILE_SCRIPT = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


def set_up_competition(organizer, first_link, task_zip):
    organizer.open_url(first_link)
    organizer.create_account("organizer")
    organizer.click("New competition")
    organizer.fill({"Title": "HASOC 2023", "Short name": "hasoc"})
    organizer.click("Create", "Settings")
    organizer.fill({"Data agreement": "For research only.", "Registration": "By approval"})
    organizer.click("Save", "Add a task zip")
    organizer.fill({"Task zip": task_zip, "Short name": "sinhala"})
    organizer.click("Add task")
    organizer.wait_for_text("test items that are held out are exposed")
    organizer.click("Dashboard", "Add a phase")
    organizer.fill({"Closes": f"{datetime.now(UTC) + timedelta(days=7):%Y-%m-%dT%H:%M}"})
    organizer.click("Save phase", "Save and open it", "Open to the public")
    organizer.fill({"Reason to override the leak check": "The published test set is kept as it is."})
    organizer.click("Open to the public")


def register_team(user, name, team, mailbox):
    user.open_url("/")
    user.click("HASOC 2023", "Take part", "Create an account")
    user.create_account(name)
    wait_until(lambda: mailbox.get_messages(f"{name}@example.org"))
    user.open_url(mailbox.get_last_link(f"{name}@example.org"))
    user.click("Confirm", "HASOC 2023", "Team")
    user.fill({"Team name": team})
    user.click("Create team")
    user.wait_for_text("Waiting for approval")


def download_zip(user, link):
    return zipfile.ZipFile(io.BytesIO(user.download(link)))


def download_data(user):
    user.click("Data", "I accept")
    return download_zip(user, "Download sinhala.zip").namelist()


def drop_and_check_run(user, run):
    user.page.evaluate(DROP_FILE_SCRIPT, [run.name, run.read_text()])
    user.click("Check only")
    user.wait_for_text("labels all 2,500 items")


def read_official_scores(shared):
    with (shared / "runs/cases.csv").open() as cases:
        expected = {case["run"]: case["expected"] for case in csv.DictReader(cases)}
    return [f"{float(expected[f'runs/hasoc2023-sinhala/{system}.csv']):.4f}" for system in TEAMS]


def enter_baselines(organizer, task, directory):
    for name in BASELINES:
        (run := directory / f"{name}.csv").write_bytes(run_baseline(name, task).run)
        organizer.click("Manage", "Runs", "Enter a run or a baseline")
        organizer.fill({"RUN file": run})
        organizer.click("Store the run")
        organizer.wait_for_text("Receipt")


def publish_results(organizer):
    organizer.click("Manage", "Publish", "Preview the results")
    organizer.wait_for_text("This is a preview")
    previewed = read_ranking(organizer)
    organizer.click("Release these results", "Release")
    organizer.wait_for_text("Release 1 is public")
    return previewed


def read_ranking(user):
    cells = (".ranking tbody .rank", ".ranking tbody bdi", ".ranking tbody .official")
    return list(zip(*(user.page.locator(cell).all_inner_texts() for cell in cells), strict=True))


def compile_paper_kit(kit, directory):
    """Compile main.tex, and return the text of the PDF."""
    kit.extractall(directory)
    latex = [
        requirements.require_program("xelatex"),
        "-interaction=nonstopmode",
        "-halt-on-error",
        "-no-shell-escape",
    ]
    process = subprocess.run([*latex, "main.tex"], cwd=directory, capture_output=True)
    log = (directory / "main.log").read_text(errors="replace")
    assert process.returncode == 0, log[-2000:]
    assert not re.findall("Missing character.*|Overfull.*|No installed font.*", log)
    return subprocess.check_output(
        [requirements.require_program("pdftotext"), directory / "main.pdf", "-"], text=True
    )


def check_error_analysis(organizer, user):
    organizer.click("Release the gold", "Release the gold")
    user.click("Our runs", "1. lstm", "See its errors")
    user.wait_for_text("Content warning")
    assert not re.search("[\u0d80-\u0dff]", user.text)
    user.click("Show the texts")
    assert re.search("[\u0d80-\u0dff]", user.text)


def test_a_competition_runs_from_an_empty_site_to_its_published_results(shared, tmp_path, mailbox):
    task, task_zip = get_task("hasoc2023-sinhala", shared / "data/hasoc2023-sinhala"), tmp_path / "task.zip"
    task_zip.write_bytes(zip_files(task.files))
    port = find_free_port()
    settings = Settings.model_construct(
        home=tmp_path / "home", **mailbox.build_smtp_settings(f"http://127.0.0.1:{port}")
    )
    with start_server(settings, port=port) as server, launch_chromium() as browser:
        organizer = BrowserUser(browser, server.url)
        set_up_competition(organizer, re.search(r"http\S+/invitation/\w+", server.output)[0], task_zip)
        teams = {
            system: BrowserUser(
                browser, server.url, timezone_id="Asia/Colombo", java_script_enabled=system != "lstm"
            )
            for system in TEAMS
        }
        for system, user in teams.items():
            register_team(user, system, TEAMS[system], mailbox)
            organizer.click("Teams", "Approve")
            files = download_data(user)
            assert any(name.endswith("test.csv") for name in files)
            assert not any("hidden" in name for name in files)

            run = shared / f"runs/hasoc2023-sinhala/{system}.csv"
            user.click("Submit")
            assert "AoE" in user.text
            if system == "xlmr":
                assert "GMT+5:30" in user.text
                drop_and_check_run(user, run)
            else:
                user.fill({"RUN file": run})
            user.click("Submit run")
            user.wait_for_text(hashlib.sha256(run.read_bytes()).hexdigest())
            assert not re.search(r"0\.\d{4}", user.text)

        organizer.click("Mail all teams")
        organizer.fill({"Subject": "Closing now", "Message": "Thank you."})
        organizer.click("Send", "Dashboard", "Close now", "Close the phase", "Leaderboard")
        wait_until(
            lambda: mailbox.get_messages("lstm@example.org")[-1]["Subject"] == "[HASOC 2023] Closing now"
        )
        assert organizer.page.locator("td.official").all_inner_texts() == read_official_scores(shared)
        assert organizer.page.locator("tbody th > bdi").all_inner_texts() == list(TEAMS.values())

        teams["bert"].click("Submit")
        teams["bert"].wait_for_text("Evaluation closed on")
        teams["bert"].click("Leaderboard")
        teams["bert"].wait_for_text("This phase is blind")

        enter_baselines(organizer, task, tmp_path)
        previewed = publish_results(organizer)
        official = list(zip("123", TEAMS.values(), read_official_scores(shared), strict=True))
        assert [row for row in previewed if row[1] not in BASELINES] == official
        assert len(previewed) == len(TEAMS) + len(BASELINES)
        user_without_javascript = teams["lstm"]
        user_without_javascript.click("Overview", "Results")
        assert read_ranking(user_without_javascript) == previewed
        kit = download_zip(user_without_javascript, "Paper kit")
        user_without_javascript.click("Compare two runs")
        user_without_javascript.wait_for_text("Run A is ahead")
        check_error_analysis(organizer, user_without_javascript)
        download_zip(organizer, "Download the static archive").extractall(tmp_path / "archive")
        assert [error for user in (organizer, *teams.values()) for error in user.script_errors] == []

        server.kill()
        user_without_javascript.open_url((tmp_path / "archive/index.html").as_uri())
        user_without_javascript.click("Results")
        assert read_ranking(user_without_javascript) == previewed

    paper = compile_paper_kit(kit, tmp_path / "kit")
    assert all(
        expected_text in paper
        for expected_text in (TEAMS["xlmr"], TEAMS["bert"], *BASELINES, *read_official_scores(shared))
    )
    assert re.search("[\u0900-\u097f]", paper)
