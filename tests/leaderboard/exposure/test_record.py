"""What the exposure record stores, which competitions it affects, and overrides."""

import gzip
import io
import json
import sqlite3
import zipfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from sqlalchemy import event

from leaderboard.competitions.bundles import export_bundle, import_bundle
from leaderboard.competitions.service import set_public
from leaderboard.core.clock import now
from leaderboard.core.settings import Settings
from leaderboard.models.exposure import Exposure
from leaderboard.phases.service import PhaseSettings, save_grant, save_phase
from leaderboard.policy.exposure.guard import list_violations
from leaderboard.policy.exposure.item_sets import create_item_set, hash_item
from leaderboard.policy.exposure.overrides import ExposureConflict, list_overrides
from leaderboard.policy.exposure.record import list_exposures
from leaderboard.policy.viewer import Viewer, get_competition
from leaderboard.releases import service as releases
from leaderboard.tasks import findings
from leaderboard.tasks.service import add_task, delete_task
from scorer.errors import InputError
from scorer.runs import write_run
from scorer.task import Task
from scorer.task.storage import unzip_files, zip_files
from tests.leaderboard.exposure.corpus import (
    MANAGE_URL,
    apply_version,
    create_draft_competition,
    create_running_competition,
    download_rows,
    generate_rows,
    make_corpus_task,
    release_results_and_gold,
    submit_perfect_run,
)
from tests.leaderboard.factories import DAY, HOUR, Site, build_run_csv
from tests.leaderboard.forms import confirm_prompt, submit_form

REASON = "The test set is published and used as it is."
OLD_SITE = Path(__file__).parents[1] / "formats" / "site-0001.sqlite3.gz"


def list_messages(site, organizer):
    return [leak.message for leak in findings.check_competition(site.db, site.reload_viewer(organizer)).leaks]


def copy_test_into_train(directory, name="a", count=10):
    """A task whose training data is some of `folder`'s test items. As "a", it keeps that test set."""
    test = directory.labelled("test")
    train = replace(
        test, ids=test.ids[:count], texts=test.texts[:count], labels=test.labels[:count], parts=None
    )
    splits = {"train": train, "test": test} if name == "a" else {"train": train}
    return Task.build(replace(directory.info, name=name), splits)


def test_the_record_outlives_a_deleted_task_and_a_return_to_draft(new_site, clock):
    site = new_site()
    organizer, _ = create_running_competition(site, make_corpus_task(), feedback=None)
    set_public(site.db, organizer, False)
    delete_task(site.db, organizer, organizer.get_task("a"))
    add_task(site.db, organizer, make_corpus_task(seed=2), slug="renamed")
    with pytest.raises(ExposureConflict, match="the train and dev labels of a, available to teams since"):
        set_public(site.db, organizer, True)


def test_nothing_is_exposed_before_a_team_could_have_it(site):
    organizer = site.create_competition(tasks=[])
    add_task(site.db, organizer, make_corpus_task())
    apply_version(site, organizer, "a", make_corpus_task(seed=2))
    assert (site.count_rows(Exposure), list_messages(site, organizer)) == (0, [])


def test_a_scheduled_release_counts_in_other_competitions_once_its_time_has_come(site, clock):
    organizer, member = create_running_competition(site, directory := make_corpus_task())
    submit_perfect_run(site, organizer, member)
    clock.shift(2 * DAY)
    phase = organizer.get_phase("blind")
    releases.publish_results(site.db, organizer, phase, publish_at=now() + DAY)
    releases.release_gold(site.db, organizer, phase)
    other = create_draft_competition(
        site, Task.build(directory.info, {"test": directory.labelled("test")}), slug="other"
    )
    site.create_phase(other, closes=30 * DAY)
    assert list_messages(site, other) == []

    clock.shift(DAY)
    with pytest.raises(ExposureConflict, match=r"the test labels of a \(The cup\)"):
        set_public(site.db, other, True)


def test_a_phase_that_would_expose_items_later_is_rejected_when_it_is_saved(site):
    first = make_corpus_task()
    organizer, _ = create_running_competition(site, first, feedback="blind")
    test = first.labelled("test")
    practice = Task.build(replace(first.info, name="practice"), {"practice": test}, hidden=["practice"])
    add_task(site.db, organizer, practice)
    site.create_phase(organizer, "open", split="practice", tasks=["practice"], opens=DAY, closes=None)
    assert list_messages(site, organizer) == []
    partial = replace(test, ids=test.ids[1:], texts=test.texts[1:], labels=test.labels[1:], parts=None)
    add_task(site.db, organizer, Task.build(replace(first.info, name="part"), {"test": partial}))
    with pytest.raises(ExposureConflict, match=r"the open scores of part in Early, which teams would get on"):
        site.create_phase(organizer, "open", slug="early", tasks=["part"], opens=HOUR, closes=None)


def test_an_organizer_cannot_probe_anothers_hidden_test_set_or_its_parts(site):
    directory = make_corpus_task()
    test = directory.labelled("test")
    organizer, member = create_running_competition(site, directory, feedback=None)
    phase = site.create_phase(organizer, "live", opens=HOUR)
    prober = create_draft_competition(site, Task.build(directory.info, {"test": test}), slug="prober")
    site.create_phase(prober, closes=30 * DAY)
    assert list_messages(site, prober) == []

    save_phase(site.db, organizer, replace(PhaseSettings.from_phase(phase), opens_at=now()), phase)
    submit_perfect_run(site, organizer, member, "live")
    (message,) = list_messages(site, prober)
    assert message.startswith("60 of the 60 test items")


def test_a_finding_quotes_nothing_of_another_competition(site):
    directory = make_corpus_task()
    create_running_competition(site, directory)
    train = directory.split("train")
    edited = replace(train, texts=[f"{text[1:]} ok" for text in train.texts])
    other = create_draft_competition(site, Task.build(directory.info, {"test": edited}), slug="other")
    content = findings.export_finding_items(site.db, other).decode()
    assert content.count("exposed_items") == len(train)
    assert not any(text in content for text in train.texts)


def test_an_organizer_cannot_block_another_by_exposing_their_texts(site, clock):
    organizer, member = create_running_competition(site, directory := make_corpus_task())
    submit_perfect_run(site, organizer, member)
    create_running_competition(site, copy_test_into_train(directory, "copied"), slug="other", feedback=None)
    assert "10 of the 60 test items" in list_messages(site, organizer)[0]

    phase = organizer.get_phase("blind")
    save_grant(site.db, organizer, phase, member.team, closes_at=phase.closes_at + HOUR)
    clock.shift(2 * DAY)
    release_results_and_gold(site, organizer)
    assert list_overrides(site.db, phase) == []


def test_an_imported_record_affects_only_its_own_competition(site, new_site):
    other_site = new_site()
    organizer, _ = create_running_competition(other_site, directory := make_corpus_task())
    imported = import_bundle(site.db, None, export_bundle(other_site.db, organizer), "imported")
    set_public(site.db, imported, True)
    create_running_competition(
        site, Task.build(directory.info, {"test": directory.split("train")}), slug="other"
    )

    again = import_bundle(site.db, None, export_bundle(site.db, imported), "again")
    assert {each.split for each in list_exposures(site.db, again.competition)} == {"train", "dev", "test"}


def test_a_bundle_of_format_1_is_assumed_to_have_run_on_its_dates(site, clock):
    organizer = create_draft_competition(site, make_corpus_task())
    site.create_phase(organizer)
    files = unzip_files(export_bundle(site.db, organizer), "competition.json")
    definition = json.loads(files["competition.json"]) | {"format": 1}
    del definition["exposures"], definition["phases"][0]["zone"]
    bundle = zip_files(files | {"competition.json": json.dumps(definition).encode()})
    assert list_messages(site, import_bundle(site.db, organizer.user, bundle, "early", 364)) == []
    clock.shift(2 * DAY)
    assert list_messages(site, import_bundle(site.db, organizer.user, bundle, "archive")) == []
    (message,) = list_messages(site, import_bundle(site.db, organizer.user, bundle, "next", 364))
    assert "according to the bundle" in message


def test_a_bundle_with_a_damaged_record_is_rejected(site):
    organizer, _ = create_running_competition(site, make_corpus_task())
    files = unzip_files(export_bundle(site.db, organizer), "competition.json")
    damaged = {path: b"[1]" if path.startswith("exposure/") else content for path, content in files.items()}
    with pytest.raises(InputError, match="not a JSON list of texts"):
        import_bundle(site.db, None, zip_files(damaged), "next")


def test_the_keys_that_overrides_and_exposures_store_do_not_change(site):
    assert hash_item("A Post, @user!") == "f3f2ffab61ce0350"
    assert create_item_set(["b", "é"]).sha256.startswith("16c9f2cdff72ebbd")
    organizer = create_draft_competition(site, copy_test_into_train(make_corpus_task()))
    causes = {violation.cause for violation in list_violations(site.db, organizer.competition)}
    assert causes == {"/labels/a/train", "audit/exact_overlap"}


def test_an_override_is_asked_for_once_logged_and_published(site, clock):
    organizer = create_draft_competition(site, copy_test_into_train(directory := make_corpus_task()))
    site.create_phase(organizer)
    browser = site.open_browser(organizer)
    assert "A test set is compromised" in browser.get(f"{MANAGE_URL}/").html.select_one("#audit-state").text
    page = submit_form(browser, browser.get(f"{MANAGE_URL}/public"), "Open to the public", override="  ")
    assert (page.status, site.reload_viewer(organizer).competition.is_public) == (409, False)
    dashboard = submit_form(browser, page, "Open to the public", override=REASON)
    assert "overridden" in dashboard.html.select_one("#audit-state").text
    assert f"Reason: {REASON} Findings: a: 10 of the 60" in browser.get(f"{MANAGE_URL}/log").text

    organizer = site.reload_viewer(organizer)
    submit_perfect_run(site, organizer, site.create_team(organizer, "Owls"))
    with pytest.raises(ExposureConflict, match="11 of the 60"):
        apply_version(site, organizer, "a", copy_test_into_train(directory, count=11))
    clock.shift(2 * DAY)
    releases.publish_results(site.db, organizer, organizer.get_phase("blind"))
    assert REASON in site.open_browser().get("/c/cup/results/blind").text
    kit = site.open_browser().get("/c/cup/results/blind/1/kit.zip").response.data
    with zipfile.ZipFile(io.BytesIO(kit)) as archive:
        assert any(REASON.encode() in archive.read(name) for name in archive.namelist())


def test_a_phase_form_offers_the_override_only_after_a_rejection(site):
    organizer, _ = create_running_competition(site, make_corpus_task())
    browser = site.open_browser(organizer)
    page = browser.get(f"{MANAGE_URL}/new-phase")
    assert page.html.select("[name=override]") == []
    page = submit_form(browser, page, "Save phase", split="dev", closes_at="2031-01-01T00:00")
    assert (page.status, "exposed by the dev labels of a" in page.text) == (409, True)
    confirm_prompt(browser, submit_form(browser, page, "Save phase", override=REASON))
    organizer = site.reload_viewer(organizer)
    assert [each.reason for each in list_overrides(site.db, organizer.get_phase("evaluation"))] == [REASON]
    assert list_overrides(site.db, organizer.get_phase("blind")) == []


def test_an_override_is_printed_only_with_the_results_that_it_concerns(site, clock):
    organizer, member = create_running_competition(site, make_corpus_task())
    submit_perfect_run(site, organizer, member)
    clock.shift(2 * DAY)
    release_results_and_gold(site, organizer)
    settings = PhaseSettings("again", "Again", ["a"], now(), now() + DAY)
    again = save_phase(site.db, organizer, settings, override=REASON)
    assert (
        len(list_overrides(site.db, organizer.get_phase("blind"))),
        len(list_overrides(site.db, again)),
    ) == (0, 1)


def test_an_override_ends_with_the_test_set_that_it_was_given_for(site):
    organizer = create_draft_competition(site, copy_test_into_train(make_corpus_task()))
    phase = site.create_phase(organizer)
    findings.override_findings(site.db, organizer, REASON)
    apply_version(site, organizer, "a", make_corpus_task(rows=generate_rows(seed=1)))
    assert list_overrides(site.db, phase) == []


def test_released_gold_is_on_the_data_page_and_in_its_download(site, clock):
    organizer, member = create_running_competition(site, directory := make_corpus_task())
    submit_perfect_run(site, organizer, member)
    clock.shift(2 * DAY)
    releases.publish_results(site.db, organizer, organizer.get_phase("blind"))
    releases.release_gold(site.db, organizer, organizer.get_phase("blind"), publish_at=now() + HOUR)
    assert "60 texts, without labels" in site.open_browser(member).get("/c/cup/data").text
    assert list(download_rows(site, member)["test.csv"][0]) == ["id", "text"]
    clock.shift(HOUR)
    assert "60 texts, with labels Gold released" in site.open_browser(member).get("/c/cup/data").text
    assert [row["label"] for row in download_rows(site, member)["test.csv"]] == directory.labelled(
        "test"
    ).labels
    splits = site.open_browser().get("/api/v1/competitions/cup/tasks/a").response.json["splits"]
    assert all(split["has_labels"] for split in splits)


def test_uploads_and_boards_do_not_query_the_exposure_record(site):
    _, member = create_running_competition(site, directory := make_corpus_task(), feedback="live")
    browser, gold, statements = site.open_browser(member), directory.labelled("test"), []
    event.listen(site.db.get_bind(), "before_cursor_execute", lambda *details: statements.append(details[2]))
    assert browser.post("/c/cup/submit/a", file=write_run(gold.ids, gold.labels)).status == 200
    assert len(browser.get("/c/cup/board").rows) == 1
    assert statements
    assert not [
        each for each in statements if any(name in each for name in ("exposures", "item_sets", "overrides"))
    ]


def test_an_upgraded_competition_keeps_running_and_shows_its_findings(tmp_path, clock):
    """The stored toy labels follow their row order. The phase is reopened in the old format."""
    path = tmp_path / "podium.sqlite3"
    path.write_bytes(gzip.decompress(OLD_SITE.read_bytes()))
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("DELETE FROM releases")
        connection.execute(
            "UPDATE phases SET closes_at = '2030-05-02 12:00:00', results_at = NULL, gold_at = NULL"
        )
    with closing(Site(Settings.model_construct(home=tmp_path))) as site:
        organizer = Viewer(get_competition(site.db, "cup"), is_organizer=True)
        assert {(each.kind, each.split) for each in site.db.query(Exposure)} == {
            ("labels", "train"),
            ("labels", "dev"),
        }
        dashboard = site.open_browser(organizer.competition.organizers[0]).get(f"{MANAGE_URL}/")
        assert "A test set is compromised" in dashboard.text

        phase, member = (
            organizer.get_phase("blind"),
            site.create_team(replace(organizer, user=site.create_user("host")), "New"),
        )
        site.submit_run(member, phase, build_run_csv([3]))
        save_grant(site.db, organizer, phase, member.team, closes_at=phase.closes_at + HOUR)
        clock.shift(2 * DAY)
        with pytest.raises(ExposureConflict, match="row order"):
            releases.publish_results(site.db, organizer, phase)
        findings.override_findings(site.db, organizer, REASON)
        releases.publish_results(site.db, organizer, phase)
        assert REASON in site.open_browser().get("/c/cup/results/blind").text
