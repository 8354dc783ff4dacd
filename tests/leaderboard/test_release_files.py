"""The paper kit, the static archive and the archive of runs, from the site and from its commands."""

import io
import shlex
import zipfile

import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner

from leaderboard.cli import main as leaderboard
from leaderboard.competitions.service import save_page
from leaderboard.core.clock import now
from leaderboard.core.settings import Settings
from leaderboard.releases import service
from leaderboard.runs import service as runs
from leaderboard.teams.service import update_team
from leaderboard.teams.withdrawal import withdraw_team
from scorer.cli import main as scorer
from tests.leaderboard.closed_competition import RESULTS_URL, ClosedCompetition, correct_gold, format_macro_f1
from tests.leaderboard.factories import (
    DAY,
    HOUR,
    IDS,
    Site,
    build_run_csv,
    create_clean_task,
    create_toy_task,
)
from tests.leaderboard.forms import submit_form
from tests.leaderboard.servers import build_environment


@pytest.fixture
def site(tmp_path):
    """On SQLite only: rendering a kit is slow, and does not depend on the database."""
    sqlite_site = Site(Settings.model_construct(home=tmp_path / "home"))
    yield sqlite_site
    sqlite_site.close()


def unzip_recursively(content, prefix=""):
    """Every file, and those of any zip or workbook among them."""
    files = {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            files[prefix + name] = data = archive.read(name)
            if data.startswith(b"PK\x03\x04"):
                files |= unzip_recursively(data, f"{prefix}{name}/")
    return files


def build_zipped_run(name, wrong_indices):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(name, build_run_csv(wrong_indices))
    return content.getvalue()


@pytest.mark.parametrize("feedback", ["blind", "live"])
def test_scorer_compare_rebuilds_the_official_tables_from_the_runs_and_the_gold(
    site, clock, organizer, feedback, tmp_path, monkeypatch
):
    phase = site.create_phase(organizer, feedback)
    teams = [site.create_team(organizer, name) for name in ("R&D_100% #1", "=SUM(A1)", "मराठी संघ", "Shy")]
    for number, team in enumerate(teams):
        for wrong_indices in ([1, 20 + number], [2, 22, 23][: number + 1], [4, 25]):
            run = site.submit_run(team, phase, build_run_csv(wrong_indices), name="same name")
        if feedback == "live" and number % 2:
            runs.set_run_chosen(site.db, team, run, True)
    for team, error_indices in ((teams[0], (19, 20)), (teams[1], (20, 19))):  # a tie, sent in either order
        for wrong_indices in error_indices:
            site.submit_run(team, phase, build_run_csv([wrong_indices]), name=f"wrong on {wrong_indices}")
    site.submit_run(teams[3], phase, build_zipped_run("Shy.csv", []))
    site.submit_baseline(organizer, phase, build_run_csv([1, 2, 30, 31]))
    update_team(site.db, teams[3], "Shy", "", "", anonymous=True)
    correct_gold(site, organizer, {"t39": "unscored"})
    clock.shift(2 * DAY)
    service.publish_results(site.db, organizer, phase)
    service.release_gold(site.db, organizer, phase)
    correct_gold(site, organizer, {"t22": "HOF"})

    archive = site.open_browser(organizer).post(f"/c/cup/manage/results/{feedback}/1/runs.zip").response.data
    assert not [name for name, data in unzip_recursively(archive).items() if b"Shy" in data]
    zipfile.ZipFile(io.BytesIO(archive)).extractall(tmp_path)
    monkeypatch.chdir(tmp_path / "toy")
    team, task = site.open_browser(teams[0]), f"/c/cup/results/{feedback}/1/tasks/toy"
    (tmp_path / "gold.zip").write_bytes(team.get(f"{task}/gold.zip").response.data)
    assert set(unzip_recursively((tmp_path / "gold.zip").read_bytes())) == {
        "task.toml",
        "test.csv",
        "hidden/test.csv",
    }
    readme = (tmp_path / "toy/README.md").read_text()
    command = next(line for line in readme.splitlines() if line.strip().startswith("scorer compare"))
    command_arguments = shlex.split(command.replace("TASK", "../gold.zip"))[1:]
    for arguments, query in ((command_arguments, ""), ([*command_arguments, "--all-runs"], "?runs=all")):
        rebuilt = CliRunner().invoke(scorer, arguments, catch_exceptions=False)
        official = team.get(f"{task}/ranking.csv{query}").response.data.decode("utf-8-sig")
        assert rebuilt.stdout_bytes.decode() == official
        assert official.count("\n") >= 6


def test_the_static_archive_is_self_contained_and_has_no_private_data(site, clock, organizer):
    contest = ClosedCompetition(site, organizer, clock)
    body = "Write to chair@example.org or [us](mailto:all@example.org). "
    body += "Or to {a,b}@uni.example.org. See the [rules](/c/cup/pages/rules) and the [data](/c/cup/data)."
    save_page(site.db, organizer, "rules", "Rules", body)
    update_team(site.db, contest.teams["Owls"], "Owls", "Owl Institute", "Owl secrets.", anonymous=False)
    update_team(
        site.db,
        contest.teams["Larks"],
        "Larks@IIT.BHU",
        "IIT, me@example.org",
        "An SVM. Ask lark@example.org.",
        anonymous=False,
    )
    runs.update_run_description(site.db, contest.teams["Owls"], contest.runs[1], "owl-bert", "Owl settings.")
    contest.publish()
    assert (
        b"Owl secrets"
        in unzip_recursively(site.open_browser().get(f"{RESULTS_URL}/1/kit.zip").response.data)["results.md"]
    )
    site.submit_run(
        contest.teams["Larks"], site.create_phase(organizer, "open", closes=None), build_run_csv([7])
    )
    clock.shift(HOUR)
    withdraw_team(site.db, contest.teams["Owls"])
    correct_gold(site, organizer, {"t02": "HOF"})
    contest.publish("One label was wrong.")
    service.release_gold(site.db, organizer, contest.phase)
    service.create_preview(site.db, organizer, contest.phase)

    files = unzip_recursively(
        site.open_browser(organizer).post("/c/cup/manage/static-site.zip").response.data
    )
    pages = {
        name: BeautifulSoup(data, "html.parser") for name, data in files.items() if name.endswith(".html")
    }
    links = {tag.get("href") or tag["src"] for page in pages.values() for tag in page.select("[href], [src]")}
    assert links == {name for name in files if "/" not in name} - {".nojekyll"}
    assert not [page for page in pages.values() if page.select("form, script")]
    readable = {name: data for name, data in files.items() if not name.endswith((".zip", ".xlsx", ".pdf"))}
    for secret in (
        "Owl",
        "owl-bert",
        "example.org",
        "unseen words",
        IDS[25] + ",",
        organizer.get_task("toy").sha256,
    ):
        assert [name for name, data in readable.items() if secret.encode() in data] == []
    assert not [name for name in files if ".3." in name]
    first = pages["task.blind.1.toy.html"]
    assert first.select_one("tbody bdi").text == "Withdrawn team 1"
    assert first.select_one(".official").text == format_macro_f1([1])
    assert "An SVM." in first.text
    for name in (
        "board.open.toy.html",
        "task.blind.1.toy.html",
        "table.blind.1.toy.csv",
        "kit.blind.2.zip/results.md",
    ):
        assert b"Larks@IIT.BHU" in files[name].replace(b"\\", b""), name
    assert b"One label was wrong" in files["kit.blind.2.zip/main.tex"]
    assert b"Withdrawn team 1" in files["kit.blind.2.zip/csv/changes.blind.csv"]


def test_levels_that_ran_in_different_phases_share_an_overall_table_and_a_kit(site, clock):
    organizer = site.create_competition(tasks=[create_toy_task(), create_toy_task("child", parent="toy")])
    contest = ClosedCompetition(site, organizer, clock)
    contest.publish()
    later = site.create_phase(organizer, slug="later", tasks=["child"])
    site.submit_run(contest.teams["Wrens"], later, build_run_csv())
    clock.shift(2 * DAY)
    service.publish_results(site.db, organizer, later, publish_at=now() + HOUR)
    assert [row[1] for row in site.open_browser(organizer).get("/c/cup/overall").rows] == [
        "Owls",
        "Larks",
        "Wrens",
    ]
    clock.shift(HOUR)
    link = site.open_browser().get(RESULTS_URL).html.find("a", string="All phases")["href"]
    rows = site.open_browser().get(link).rows
    assert [[row[1], *row[3:]] for row in rows[:2]] == [
        ["Wrens", format_macro_f1(range(18)), "1.0000"],
        ["Owls", format_macro_f1([1]), "Skipped"],
    ]
    files = unzip_recursively(
        site.open_browser(organizer).post("/c/cup/manage/static-site.zip").response.data
    )
    assert b'href="whole_kit.zip"' in files["across_phases.html"]
    assert files["whole_kit.zip"] == site.open_browser().get("/c/cup/overall/kit.zip").response.data
    assert b"1,Wrens" in files["whole_kit.zip/csv/overall.csv"]


def test_the_commands_publish_and_export(site, clock, organizer, tmp_path):
    contest = ClosedCompetition(site, organizer, clock)

    def run_results_command(*arguments, status=0):
        command_arguments = ["manage", "results", *map(str, arguments)]
        result = CliRunner().invoke(
            leaderboard, command_arguments, env=build_environment(site.settings), catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result.output

    assert "has withdrawn" in run_results_command("withdraw", "cup", "wrens")
    assert format_macro_f1([1]) in run_results_command("preview", "cup", "blind")
    run_results_command("withdraw", "cup", "wrens", "--undo")
    assert "changed since the preview" in run_results_command("release", "cup", "blind", "--yes", status=1)
    run_results_command("discard", "cup", "blind")
    run_results_command("release", "cup", "blind", "--at", "2031-01-01 09:00", "--zone", "AoE", "--yes")
    assert '"shown_at": "2031-01-01T21:00:00+00:00"' in run_results_command("list", "cup", "--json")
    assert "no released results" in run_results_command(
        "kit", "cup", "blind", "--out", tmp_path / "kit", status=1
    )
    run_results_command("cancel", "cup", "blind")
    assert "/c/cup/results/blind/1" in run_results_command("release", "cup", "blind", "--yes")
    run_results_command("gold", "cup", "blind", "--yes")
    assert len(contest.get_result_rows()) == 4

    exports = {
        "kit/main.tex": ("kit", "cup"),
        "runs/toy/runs.csv": ("runs", "cup", "blind"),
        "errors/errors.xlsx": ("errors", "cup", "blind", "toy"),
        "site.zip": ("archive", "cup"),
    }
    for path, command in exports.items():
        run_results_command(*command, "--out", tmp_path / path.split("/")[0])
        assert (tmp_path / path).is_file()
    assert "task.blind.1.toy.html" in unzip_recursively((tmp_path / "site.zip").read_bytes())
    assert (tmp_path / "errors").stat().st_mode & 0o077 == 0
    assert "already exists" in run_results_command("archive", "cup", "--out", tmp_path / "site.zip", status=1)


def test_an_override_allows_the_gold_release_and_its_reason_is_shown_with_the_results(site, clock):
    task = create_clean_task()
    organizer = site.create_competition(
        tasks=[task, create_clean_task("sibling", test=task.labelled("test"))]
    )
    phase = site.create_phase(organizer, tasks=["toy"])
    site.create_phase(organizer, slug="later", tasks=["sibling"], closes=9 * DAY)
    site.submit_run(site.create_team(organizer, "Owls"), phase, build_run_csv())
    clock.shift(2 * DAY)
    browser, reason = site.open_browser(organizer), "Agreed with <b>every</b> team & 100% public"
    preview = browser.post("/c/cup/manage/results/blind/preview")
    form = browser.get(preview.html.find("a", string="Release these results")["href"])
    assert form.html.select("[name=override]") == []
    rejection = submit_form(browser, form, "Release")
    assert (rejection.status, site.open_browser().get(f"{RESULTS_URL}/1").status) == (409, 404)
    assert "Release 1 is public" in submit_form(browser, rejection, "Release", override=reason).text

    rejection = submit_form(browser, browser.get("/c/cup/manage/results/blind/gold"), "Release the gold")
    assert rejection.status == 409
    command_arguments = [
        "manage",
        "results",
        "gold",
        "cup",
        "blind",
        "--yes",
        "--override",
        "A second reason",
    ]
    assert (
        CliRunner().invoke(leaderboard, command_arguments, env=build_environment(site.settings)).exit_code
        == 0
    )

    notices = site.open_browser().client.get("/api/v1/competitions/cup/tasks/toy/results").json["notices"]
    assert [reason in notices[0], "A second reason" in notices[1]] == [True, True]
    assert all(notice in site.open_browser().get(RESULTS_URL).text for notice in notices)
    files = unzip_recursively(browser.post("/c/cup/manage/static-site.zip").response.data)
    assert reason in BeautifulSoup(files["task.blind.1.toy.html"], "html.parser").text
    assert b"A second reason" in files["kit.blind.1.zip/results.md"]
    assert any(rb"team \& 100\% public" in data for name, data in files.items() if name.endswith(".tex"))
    runs_archive = unzip_recursively(browser.post("/c/cup/manage/results/blind/1/runs.zip").response.data)
    assert b"A second reason" in runs_archive["toy/README.md"]
