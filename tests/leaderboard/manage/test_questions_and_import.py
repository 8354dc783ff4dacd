"""The commands for questions, reminders and the Codabench import."""

import io
import zipfile
from pathlib import Path

import pytest

from leaderboard.policy.viewer import Viewer, get_competition
from leaderboard.tasks.service import add_task
from tests.leaderboard.codabench_bundles import build_bundle
from tests.leaderboard.factories import build_run_csv, create_clean_task

pytestmark = pytest.mark.parametrize("new_settings", ["sqlite"], indirect=True)


def test_questions_are_defined_answered_and_exported(site, manage, organizer, member):
    run = site.submit_run(member, site.create_phase(organizer), build_run_csv())
    manage("questions add cup size 'Model size' --choice Small --choice Large --required")
    assert [row["missing"] for row in manage.run_json("questions missing cup")] == [["size"]]
    manage(f"questions answer cup owls size=small --run {run.id}")
    renaming = "questions edit cup size --choice 'Small => Tiny' --choice Large"
    assert "add --yes" in manage(renaming, status=1)
    manage(f"{renaming} --yes")
    assert manage("questions export cup").splitlines()[1].endswith(",Tiny")
    assert "deletes 1 answer" in manage("questions delete cup size", status=1)
    manage("questions delete cup size --yes")
    manage("questions add-standard cup")
    assert len(manage.run_json("questions list cup")) == 5
    assert "Reminders: none." in manage("teams reminders cup --hours none")


def test_imported_phases_without_data_are_listed_added_and_discarded(site, manage):
    Path("keys.zip").write_bytes(build_bundle(tasks=[{"index": each, "key": str(each)} for each in (0, 1)]))
    assert manage.run_json("import-codabench keys.zip --name cup")["competition"] == "cup"
    add_task(site.db, Viewer(get_competition(site.db, "cup"), is_organizer=True), create_clean_task())
    assert "evaluation: blind on test, 1 May 2030" in manage("imported-phases list cup")
    manage("imported-phases discard cup development")
    assert "no imported phase 'development'" in manage(
        "imported-phases add cup development --task toy", status=1
    )
    assert "Added: evaluation, post-evaluation." in manage("imported-phases add cup --task toy")
    assert len(manage.run_json("phases list cup")) == 2


def test_a_directory_is_imported_unless_a_link_leaves_it(manage):
    zipfile.ZipFile(io.BytesIO(build_bundle())).extractall()
    assert "Task toy-offense-2030: single-label" in manage("import-codabench bundle")
    Path("outside.md").write_text("Private")
    Path("bundle/pages/terms.md").unlink()
    Path("bundle/pages/terms.md").symlink_to("../../outside.md")
    assert "outside the bundle" in manage("import-codabench bundle --name other", status=1)
