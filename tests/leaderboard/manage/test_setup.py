import json
import re
import stat
from pathlib import Path
from zipfile import ZipFile

from click.testing import CliRunner

from leaderboard.cli import main
from scorer.task import Task
from scorer.task.storage import zip_files
from tests.leaderboard.factories import create_clean_task, create_toy_task


def extract_link_path(output):
    return re.search(r"http://[^/]+(/\S+)", output)[1]


def test_a_competition_is_created_opened_exported_and_imported(site, manage, clock):
    Path("terms.md").write_text("Nur für die Forschung.", encoding="utf-16")
    create_toy_task().save("toy")
    Path("other.zip").write_bytes(zip_files(create_toy_task("other").files))
    steps = manage("competitions create cup --title 'The Cup' --agreement terms.md --registration approval")
    assert "tasks add cup" in steps and "phases add cup" in steps
    assert "40 test (labels hidden)" in manage("tasks add cup toy")
    manage("tasks add cup other.zip --title Other")
    assert "31 May 2030, 23:59 AoE" in manage("phases add cup final --closes '2030-05-31 23:59' --zone AoE")
    manage("pages save cup rules terms.md")
    manage("pages announce cup 'Data is out' --text Enjoy")
    assert site.open_browser().get("/c/cup/").status == 404
    overview = (
        site.open_browser()
        .get(extract_link_path(manage("competitions open cup --override 'Toy data.'")))
        .text
    )
    assert all(text in overview for text in ("The Cup", "Data is out", "Rules", "Other"))
    settings = manage.run_json("competitions settings cup --team-size 3")
    assert (settings["agreement"], settings["registration"]) == ("Nur für die Forschung.", "approval")

    manage("competitions export cup --out cup.zip")
    assert stat.S_IMODE(Path("cup.zip").stat().st_mode) == 0o600
    assert "already exists" in manage("competitions export cup --out cup.zip", status=1)
    assert " add " not in manage("competitions import cup.zip --name next --shift-days 364")
    assert manage.run_json("competitions settings next") == settings
    assert manage.run_json("phases list next")[0]["closes_at"] == "2031-05-31T11:59:00+00:00"
    assert [record["is_public"] for record in manage.run_json("competitions list")] == [True, False]
    manage("tasks export next toy --out toy.zip")
    assert Task.open("toy.zip").labelled("test") == create_toy_task().labelled("test")
    assert {entry["who"] for entry in manage.run_json("competitions log cup")} == {"command line"}


def test_an_edit_changes_only_the_given_options_and_rejects_an_ambiguous_time(site, organizer, manage):
    manage("phases add cup practice --feedback open --split dev --max-runs none --daily-runs 3")
    (before,) = manage.run_json("phases list cup")
    assert (before["max_runs"], before["daily_runs"], before["closes_at"]) == (None, 3, None)
    manage("phases edit cup practice --closes 2030-06-01T05:30+05:30 --zone AoE")
    assert manage.run_json("phases list cup") == [before | {"closes_at": "2030-06-01T00:00:00+00:00"}]
    assert "not a time" in manage("phases edit cup practice --closes 2030-06-01", status=1)
    assert "time zone" in manage("phases edit cup practice --closes '2030-06-01 10:00' --zone IST", status=1)
    manage("phases delete cup practice", input="n\n", status=1)
    manage("phases delete cup practice --yes")
    assert manage.run_json("phases list cup") == []


def test_links_add_an_organizer_and_reset_a_password(site, organizer, manage):
    assert "organizers invite cup" in manage("organizers add cup ada@example.org", status=1)
    ada = site.create_user("ada")
    site.open_browser(ada).post(extract_link_path(manage("organizers invite cup")))
    manage(f"organizers remove cup {organizer.user.email}")
    assert [record["email"] for record in manage.run_json("organizers list cup")] == [ada.email]
    assert "not an organizer" in manage(f"organizers remove cup {organizer.user.email}", status=1)
    link = extract_link_path(manage("ADA@example.org", command="reset-link"))
    assert "password is changed" in site.open_browser().post(link, password="another long password").text
    assert site.open_browser().get(link).status == 404


def test_a_command_in_the_wrong_directory_creates_no_site(tmp_path):
    variables = {"PODIUM_HOME": str(tmp_path / "home"), "PODIUM_DATABASE_URL": None}
    result = CliRunner(env=variables).invoke(main, ["manage", "teams", "list", "cup"])
    assert (result.exit_code, "There is no site" in result.stderr) == (1, True)
    assert not (tmp_path / "home").exists()


def test_a_draft_and_its_tasks_are_renamed_changed_and_deleted(site, manage):
    manage("competitions create old")
    assert "old is now cup" in manage("competitions rename old cup")
    for name in ("first", "second"):
        create_clean_task(name).save(name)
    manage("tasks add cup first second --override 'Shared texts.'")
    manage("tasks retitle cup first Renamed")
    assert "tasks apply cup second" in manage("tasks parent cup second first")
    manage("tasks discard cup second")
    assert "needs --apply" in manage("tasks remove cup second --split train --override x", status=2)
    assert "tasks apply cup second" in manage("tasks remove cup second --split train")
    manage("tasks delete cup second --yes")
    assert [task["title"] for task in manage.run_json("tasks list cup")] == ["Renamed"]
    manage("competitions delete cup --yes")
    assert manage.run_json("competitions list") == []


def test_pages_and_announcements_are_listed_and_deleted(site, organizer, manage):
    Path("rules.md").write_text("Five runs.")
    assert extract_link_path(manage("pages save cup Rules rules.md")) == "/c/cup/pages/rules"
    manage("pages announce cup Welcome")
    assert [row["name"] for row in manage.run_json("pages list cup")] == ["rules", "1"]
    assert "no announcement 2" in manage("pages retract cup 2", status=1)
    manage("pages retract cup 1")
    manage("pages delete cup rules --yes")
    assert manage.run_json("pages list cup") == []


def test_the_bundle_and_the_json_output_keep_their_keys(site, organizer, manage):
    """The keys are dataclass field names, so renaming a field would break stored bundles and scripts."""
    settings_keys = {"title", "summary", "overview", "agreement", "registration", "team_size", "offensive"}
    phase_keys = {"slug", "title", "tasks", "opens_at", "closes_at", "feedback", "split"}
    phase_keys |= {"max_runs", "daily_runs", "chosen_runs", "shows_details", "ranked_run", "requires_answers"}
    site.create_team(organizer, "Owls")  # its access to the training labels is an exposure
    Path("rules.md").write_text("One account per person.")
    manage("pages save cup rules rules.md")
    manage("phases add cup practice --feedback open --split dev")
    assert manage.run_json("competitions settings cup").keys() == settings_keys
    assert manage.run_json("phases list cup")[0].keys() == phase_keys

    manage("competitions export cup --out cup.zip")
    with ZipFile("cup.zip") as bundle:
        definition = json.loads(bundle.read("competition.json"))
    assert definition.keys() == {"format", "slug", "settings", "pages", "tasks", "phases", "exposures"} | {
        "tracks",
        "questions",
        "reminder_hours",
    }
    assert definition["settings"].keys() == settings_keys
    assert definition["phases"][0].keys() == phase_keys | {"zone"}
    assert definition["pages"][0].keys() == {"slug", "title", "body"}
    assert definition["tasks"][0].keys() == {"slug", "title"}
    exposure_keys = {"kind", "task", "split", "items", "split_items", "description", "exposed_at"}
    assert definition["exposures"][0].keys() == exposure_keys
