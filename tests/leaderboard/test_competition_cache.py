"""A worker's cached competition and page fragments follow every change."""

from leaderboard.competitions import service
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Role
from leaderboard.policy.viewer import get_competition


def test_a_reused_slug_never_shows_its_former_competition(site, organizer):
    visitor = site.open_browser()
    assert visitor.get("/c/cup/").status == 200
    site.db.expire_all()
    cached_revision = organizer.competition.revision
    service.set_public(site.db, organizer, False)
    service.rename_competition(site.db, organizer, "old")
    host = site.create_user("other", Role.HOST)
    successor = service.create_competition(site.db, host, "cup", service.CompetitionSettings("Second"))
    with write_transaction(site.db):
        successor.competition.revision = cached_revision - 1  # the flush increments it
    site.db.expire_all()
    assert successor.competition.revision == cached_revision
    assert visitor.get("/c/cup/").status == 404
    assert "Second" in site.open_browser(successor).get("/c/cup/").text


def test_an_edited_page_shows_at_once(site, organizer):
    visitor = site.open_browser()
    for title in ("Rules", "Terms"):
        stored_page = next(iter(organizer.competition.pages), None)
        service.save_page(site.db, organizer, "rules", title, f"The {title}", page=stored_page)
        page = visitor.get("/c/cup/pages/rules")
        assert (page.html.select_one(".tabs [aria-current]").text, f"The {title}" in page.text) == (
            title,
            True,
        )


def test_a_request_changes_only_its_own_copy(site, organizer):
    sessions = site.app.extensions["podium"].sessions
    with sessions() as first, sessions() as second:
        get_competition(first, "cup").tasks[0].summary["labels"].clear()
        assert get_competition(second, "cup").tasks[0].labels == ["HOF", "NOT"]


def test_a_huge_url_is_not_cached(site, organizer):
    site.create_phase(organizer, "live")
    assert site.open_browser().get(f"/c/cup/board?q={'x' * 1000}").status == 200
    assert "fragment:board-controls" not in site.db.info["caches"]
    site.open_browser().get("/c/cup/board?q=x")
    assert "fragment:board-controls" in site.db.info["caches"]
