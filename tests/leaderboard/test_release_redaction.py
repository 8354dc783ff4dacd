"""Email addresses are removed from the static archive's free text, and names are kept."""

import pytest
from bs4 import BeautifulSoup

from leaderboard.releases.redaction import EmailRedactor
from leaderboard.web.templating import render_markdown

REDACTOR = EmailRedactor(["IRLab@IIT.BHU"])


@pytest.mark.parametrize(
    "source",
    [
        "alice@uni.example.edu",
        "{alice,bob}@uni.example.edu",
        "{alice, bob.smith} @ uni.example.edu",
        r"\{alice, bob\}@uni.example.edu",
        "[alice|bob]@uni.example.edu",
        "(alice, bob)@uni.example.edu",
        "r&alice@example.org",
        "o'alice+tag@example.org",
        "alice&#64;example.org",
        "alice＠example.org",
        "alice [at] example [dot] org",
        "alice@example.भारत",
        "alice@münchen.example.de",
        "<alice@example.org>",
        "`alice@example.org`",
        "[us](mailto:alice%40example.org)",
        "[us](https://host.test/?to=alice%40example.org)",
        '[us](https://host.test "alice@example.org")',
    ],
)
def test_an_email_is_removed_however_it_is_written(source):
    html = REDACTOR.redact_html(str(render_markdown(f"Write to {source} today.")))
    assert [word for word in ("alice", "bob", "example") if word in html] == []
    assert html.startswith("<p>Write to ")
    assert html.endswith(" today.</p>\n")


def test_the_domain_is_removed_when_the_local_part_has_its_own_markup():
    assert "example" not in REDACTOR.redact_html(str(render_markdown("**alice**@example.org")))


@pytest.mark.parametrize(
    "source",
    [
        "IRLab@IIT.BHU used P@10 and F1@0.5, as HASOC@FIRE did.",
        "Follow @podium.example.org, or [read on](https://example.org/@podium.blog).",
        'Mentions read @USER. Scores are at example.org, 1 < 2 & "so" on.',
    ],
)
def test_names_handles_and_links_are_kept(source):
    original = str(render_markdown(source))
    assert BeautifulSoup(REDACTOR.redact_html(original), "html.parser") == BeautifulSoup(
        original, "html.parser"
    )
