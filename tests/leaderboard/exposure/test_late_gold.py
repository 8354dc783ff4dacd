"""Test texts that arrive before their labels, and training data that grows after the results."""

from leaderboard.competitions.service import set_public
from leaderboard.policy.exposure.guard import list_violations
from scorer.tables import write_csv
from tests.leaderboard.exposure.corpus import (
    MANAGE_URL,
    create_draft_competition,
    create_running_competition,
    download_rows,
    generate_rows,
    load_current_task,
    make_corpus_task,
    release_results_and_gold,
    submit_perfect_run,
    to_csv,
)
from tests.leaderboard.factories import DAY
from tests.leaderboard.forms import submit_form

TEST_ROWS = generate_rows(200, seed=1)
APPLY_BUTTON = "Use this version and rescore"


def stage_file(browser, task_slug, form, file, **fields):
    return submit_form(
        browser, browser.get(f"{MANAGE_URL}/tasks/{task_slug}/{form}"), "Preview", file=file, **fields
    )


def add_test_texts(browser, task_slug, rows=TEST_ROWS):
    preview = stage_file(
        browser, task_slug, "split", write_csv(["source_id", "text"], [row[:2] for row in rows])
    )
    return submit_form(browser, preview, APPLY_BUTTON)


def test_a_subset_of_unlabelled_test_texts_is_not_released_with_them(site):
    organizer, member = create_running_competition(
        site, make_corpus_task("b", test_share=0), make_corpus_task("a", test_share=0)
    )
    browser = site.open_browser(organizer)
    assert add_test_texts(browser, "a").status == 200
    rejection = add_test_texts(browser, "b", [row for row in TEST_ROWS if row[2] == "OFF"])
    assert rejection.status == 409 and "parent" in rejection.text
    assert "test.csv" not in download_rows(site, member, "b")


def test_siblings_in_a_live_phase_get_their_gold_later_with_the_same_parts(site):
    organizer, _ = create_running_competition(
        site, make_corpus_task("a", test_share=0), make_corpus_task("c", test_share=0), feedback="live"
    )
    browser = site.open_browser(organizer)
    assert [add_test_texts(browser, slug).status for slug in "ac"] == [200, 200]
    previews = [stage_file(browser, slug, "gold", to_csv(TEST_ROWS)) for slug in "ac"]
    assert [submit_form(browser, preview, APPLY_BUTTON).status for preview in previews] == [200, 200]
    first, second = (load_current_task(site, organizer, slug).labelled("test") for slug in "ac")
    assert dict(zip(first.texts, first.parts, strict=True)) == dict(
        zip(second.texts, second.parts, strict=True)
    )
    assert list_violations(site.db, site.reload_viewer(organizer).competition) == []


def test_removing_training_copies_is_not_offered_once_teams_have_them(site):
    organizer, _ = create_running_competition(site, make_corpus_task("a", test_share=0))
    preview = stage_file(
        site.open_browser(organizer), "a", "split", to_csv([*generate_rows()[:80], *TEST_ROWS]), label="a"
    )
    assert {button.text.strip() for button in preview.html.select(".leak button")} == {
        "Exclude these items from a"
    }


def test_a_released_test_set_can_join_train_though_a_live_phase_was_never_published(site, clock):
    organizer = create_draft_competition(site, make_corpus_task("a"))
    site.create_phase(organizer, "live")
    site.create_phase(organizer, "blind", opens=DAY, closes=2 * DAY)
    set_public(site.db, organizer, True)
    member = site.create_team(organizer, "Owls")
    submit_perfect_run(site, organizer, member, "live")
    clock.shift(1.5 * DAY)
    submit_perfect_run(site, organizer, member)
    clock.shift(DAY)
    release_results_and_gold(site, organizer)
    browser = site.open_browser(organizer)
    preview = stage_file(browser, "a", "split", to_csv(), split="train", label="a")
    assert submit_form(browser, preview, APPLY_BUTTON).status == 200
