"""Two sites that differ only in labels which a user may not know must send that user equal responses."""

from dataclasses import replace

import pytest
from flask import request

from leaderboard.competitions.service import CompetitionSettings, save_page, update_settings
from leaderboard.core.clock import now
from leaderboard.core.settings import Settings
from leaderboard.models import Score
from leaderboard.phases.service import save_grant
from leaderboard.policy import schedule
from leaderboard.releases import service as releases
from leaderboard.releases.static_site import export_static_site
from leaderboard.web.context import get_db
from scorer.task import Split, Task
from tests.leaderboard.closed_competition import correct_gold
from tests.leaderboard.factories import (
    DAY,
    GOLD,
    HOUR,
    IDS,
    PARTS,
    build_run_csv,
    create_toy_task,
    flip_labels,
)
from tests.leaderboard.route_crawler import crawl_routes, list_requests, prepare_crawl

# Each changes the class counts, and which team leads.
ALL_PARTS_CHANGED = flip_labels(GOLD, [1, 2, 4, 5, 19, 20, 22, 23, 25])
PRIVATE_PART_CHANGED = flip_labels(GOLD, [19, 20, 22, 23, 25])
# Every run in these tests labels items 37 and 39 alike, so swapping their labels changes no score.
SAME_SCORES = flip_labels(GOLD, [37, 39])


def create_tasks(gold):
    """Create a task, and a child whose items are its offensive ones."""
    parent = create_toy_task(gold=gold)
    offensive = [item for item, label in zip(IDS, gold, strict=True) if label == "HOF"]
    count = len(offensive)
    test = Split(offensive, [f"text of {item}" for item in offensive], GOLD[:count], PARTS[-count - 12 : -12])
    info = replace(parent.info, name="child", parent="toy")
    return [parent, Task.build(info, {"train": parent.split("train"), "test": test})]


def submit_runs(site, organizer, teams, phase):
    site.submit_run(teams[0], phase, build_run_csv([1, 39]))
    site.submit_run(teams[0], phase, build_run_csv([1, 2, 4, 5, 19, 20, 22, 39]))
    site.submit_run(teams[1], phase, build_run_csv([1, 2, 19, 20, 39]))
    site.submit_baseline(organizer, phase, build_run_csv([0, 1, 30, 39]))


def add_held_child_phase(site, organizer):
    """The phase has started by its dates, but the parent task's phase is still open."""
    phase = site.create_phase(organizer, slug="later", tasks=["child"], closes=30 * DAY)
    assert "has closed for every team" in schedule.get_hold_reason(phase, phase.tasks[0], now())


def set_up_upcoming(site, organizer, teams, clock):
    site.submit_baseline(organizer, site.create_phase(organizer, "live", opens=HOUR), build_run_csv([1]))


def set_up_blind(site, organizer, teams, clock):
    submit_runs(site, organizer, teams, site.create_phase(organizer))
    site.create_phase(organizer, "open", split="dev", closes=None)
    add_held_child_phase(site, organizer)


def set_up_extended_blind_and_held_open(site, organizer, teams, clock):
    phase = site.create_phase(organizer)
    submit_runs(site, organizer, teams, phase)
    save_grant(site.db, organizer, phase, teams[1].team, closes_at=phase.closes_at + 2 * DAY)
    site.submit_baseline(
        organizer, site.create_phase(organizer, "open", opens=DAY, closes=None), build_run_csv([1])
    )
    clock.shift(2 * DAY)
    add_held_child_phase(site, organizer)


def set_up_closed_blind(site, organizer, teams, clock):
    submit_runs(site, organizer, teams, site.create_phase(organizer))
    clock.shift(2 * DAY)


def set_up_live(site, organizer, teams, clock):
    submit_runs(site, organizer, teams, site.create_phase(organizer, "live", shows_details=True))
    add_held_child_phase(site, organizer)


def set_up_live_then_blind(site, organizer, teams, clock):
    submit_runs(site, organizer, teams, site.create_phase(organizer, "live"))
    clock.shift(2 * DAY)
    submit_runs(site, organizer, teams, site.create_phase(organizer))


def set_up_open(site, organizer, teams, clock):
    submit_runs(site, organizer, teams, site.create_phase(organizer, "open"))


def set_up_scheduled_release(site, organizer, teams, clock):
    set_up_closed_blind(site, organizer, teams, clock)
    releases.publish_results(site.db, organizer, organizer.get_phase("blind"), publish_at=now() + HOUR)
    releases.release_gold(site.db, organizer, organizer.get_phase("blind"))
    site.submit_baseline(organizer, site.create_phase(organizer, "open", closes=None), build_run_csv([1]))


def set_up_release(site, organizer, teams, clock):
    submit_runs(site, organizer, teams, site.create_phase(organizer, "live"))
    clock.shift(2 * DAY)
    releases.publish_results(site.db, organizer, organizer.get_phase("live"))
    releases.release_gold(site.db, organizer, organizer.get_phase("live"), publish_at=now() + HOUR)


def set_up_corrected_release(site, organizer, teams, clock):
    set_up_closed_blind(site, organizer, teams, clock)
    releases.publish_results(site.db, organizer, organizer.get_phase("blind"))
    correct_gold(site, organizer, {"t02": "HOF"})
    releases.publish_results(site.db, organizer, organizer.get_phase("blind"), "One label was wrong.")


def set_up_gold_release_without_agreement(site, organizer, teams, clock):
    update_settings(site.db, organizer, CompetitionSettings("The cup", agreement="Research only."))
    set_up_closed_blind(site, organizer, teams, clock)
    releases.publish_results(site.db, organizer, organizer.get_phase("blind"))
    releases.release_gold(site.db, organizer, organizer.get_phase("blind"))


SCENARIOS = {
    set_up_upcoming: ALL_PARTS_CHANGED,
    set_up_blind: ALL_PARTS_CHANGED,
    set_up_extended_blind_and_held_open: ALL_PARTS_CHANGED,
    set_up_closed_blind: ALL_PARTS_CHANGED,
    set_up_live: PRIVATE_PART_CHANGED,
    set_up_live_then_blind: PRIVATE_PART_CHANGED,
    set_up_open: SAME_SCORES,
}
RELEASE_SCENARIOS = {
    set_up_scheduled_release: ALL_PARTS_CHANGED,
    set_up_release: SAME_SCORES,
    set_up_corrected_release: SAME_SCORES,
    set_up_gold_release_without_agreement: SAME_SCORES,
}


@pytest.fixture
def crawl_site(site_cache, tmp_path_factory, clock):
    start = now()

    def crawl(scenario, gold, roles, prepare=lambda site: None):
        clock.move_to(start)
        with site_cache.open_site(Settings.model_construct(home=tmp_path_factory.mktemp("home"))) as site:
            prepare(site)
            return populate_and_crawl(site, scenario, gold, roles)

    def populate_and_crawl(site, scenario, gold, roles):
        prepare_crawl(site.app)
        organizer = site.create_competition(tasks=create_tasks(gold))
        save_page(site.db, organizer, "rules", "Rules", "Five runs.")
        teams = [site.create_team(organizer, name) for name in ("Owls", "Larks")]
        scenario(site, organizer, teams, clock)
        viewers = {"visitor": None, "team": teams[0], "rival": teams[1], "organizer": organizer}
        viewers["other organizer"] = site.create_competition("other", tasks=[])
        with site.app.app_context():
            static_files = export_static_site(site.db, site.reload_viewer(organizer))
        responses = {
            (role, *key): response
            for role in roles
            for key, response in crawl_routes(site, viewers[role]).items()
        }
        responses |= {
            ("archive", "GET", name, 0): (200, [], content) for name, content in static_files.items()
        }
        return responses

    return crawl


def list_differences(first, second):
    return sorted(key for key in first.keys() | second.keys() if first.get(key) != second.get(key))


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_no_response_depends_on_labels_that_its_user_may_not_know(crawl_site, scenario):
    # The rival differs from the team only by its extension, and the other organizer has a visitor's rights.
    extra_roles = {
        set_up_extended_blind_and_held_open: ["rival"],
        set_up_live: ["other organizer"],
        set_up_blind: ["other organizer"],
    }
    roles = ["visitor", "team", *extra_roles.get(scenario, ())]
    first, second = (crawl_site(scenario, gold, roles) for gold in (GOLD, SCENARIOS[scenario]))
    assert list_differences(first, second) == []
    assert [key for key, response in first.items() if response[0] >= 500] == []
    assert first["team", "GET", "/c/cup/runs", 0][0] == 200


@pytest.mark.parametrize("scenario", RELEASE_SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_no_published_page_or_file_depends_on_labels_that_a_team_may_not_know(crawl_site, scenario):
    """A team gets every results page and file that a visitor does, and more."""
    first, second = (crawl_site(scenario, gold, ["team"]) for gold in (GOLD, RELEASE_SCENARIOS[scenario]))
    assert list_differences(first, second) == []
    assert [key for key, response in first.items() if response[0] >= 500] == []
    served_files = {key[2].rpartition("/")[2] for key, response in first.items() if response[0] == 200}
    assert ({"kit.zip", "compare", "ranking.csv"} <= served_files) == (
        scenario is not set_up_scheduled_release
    )


def test_the_crawler_finds_leaks_in_new_routes(crawl_site):
    def leak_score(run_id):
        return str(get_db().get(Score, (run_id, "all")).values["accuracy"] > 0.9)

    views = {
        "/plain/<int:n>": lambda n: leak_score(n),
        "/key": lambda: leak_score(1) if request.args.get("part") == "private" else "",
        "/all-keys": lambda: leak_score(1) if "format" in request.args.to_dict() else "",
        "/last-argument/<task>": lambda task: leak_score(1) if task == "child" else ("", 404),
    }

    def add_routes(site):
        for rule, view in views.items():
            site.app.add_url_rule(rule, rule, view)

    first, second = (
        crawl_site(set_up_blind, gold, ["visitor"], add_routes) for gold in (GOLD, ALL_PARTS_CHANGED)
    )
    expected = {"/plain/1", "/key?part=private", "/all-keys?part=all&format=csv", "/last-argument/child"}
    assert {key[2] for key in list_differences(first, second)} == expected


def test_every_page_renders_for_an_organizer(crawl_site):
    responses = crawl_site(set_up_live_then_blind, GOLD, ["organizer"])
    assert [key for key, response in responses.items() if response[0] >= 500] == []
    assert responses["organizer", "GET", "/c/cup/manage/tasks/toy/folder.zip", 0][0] == 200


def test_every_organizer_route_is_forbidden_to_everyone_else(site, organizer, member):
    site.create_phase(organizer)
    site.app.config["WTF_CSRF_ENABLED"] = False
    organizer_requests = [(method, url) for method, url, _ in list_requests(site) if "/manage" in url]
    assert len(organizer_requests) > 50
    for outsider in (member, site.create_competition("other")):
        client = site.open_browser(outsider).client
        assert {client.open(url, method=method).status_code for method, url in organizer_requests} == {403}
    anonymous = site.open_browser().client
    for method, url in organizer_requests:
        response = anonymous.open(url, method=method)
        assert response.status_code == 401 or response.location.startswith("/login")


def test_every_form_needs_its_csrf_token(site, organizer):
    client = site.open_browser(organizer).client
    posts = [url for method, url, _ in list_requests(site) if method == "POST" and "/api/" not in url]
    assert {client.post(url).status_code for url in posts} == {400}


def test_pages_carry_a_content_security_policy_and_a_safe_cookie(new_site):
    headers = new_site(url="https://podium.example").open_browser().get("/login").response.headers
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert all(flag in headers["Set-Cookie"] for flag in ("Secure", "HttpOnly", "SameSite=Lax"))
