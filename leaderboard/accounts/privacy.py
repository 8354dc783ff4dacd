"""The site's privacy notice. Its default describes what Podium itself stores."""

from sqlalchemy import delete
from sqlalchemy.orm import Session

from leaderboard.core import validation
from leaderboard.database.transactions import write_transaction
from leaderboard.models import SiteValue

SITE_VALUE_KEY = "privacy_notice"
MAX_LENGTH = 100_000
DEFAULT_NOTICE = """\
This site runs shared tasks. It stores what that needs, and shows no advertising.

## What is stored

- Your name, your email and a hash of your password.
- Your teams, the runs that you submit, and the data agreements that you accept, each with its time.
- Your team's answers to the organizers' questions, and which member gave each.
- The mail that the site sends you, whether it was delivered, and whether you want deadline reminders.
- A log of your actions as an organizer, and of withdrawals, replacements and removals as a team member.
- For up to an hour, counts of logins and sign-ups, under a hash of your IP address. The server's own logs \
may hold that address too.

The site sets one cookie, for your login and to protect its forms. Its pages load nothing from other hosts.

## Who sees it

- Your teammates and your competition's organizers see your name and email.
- Anyone can see a team's scores on leaderboards and in results, with its name, affiliation and system \
description unless it chooses to be anonymous.
- Each question says whether its answers are published with the results or are for the organizers only. An \
anonymous team's answers are not published, except for the category in which it is ranked.
- Whoever operates the server can read its database and backups.

## Your choices

On [your account page](/account) you can change your name and email, turn deadline reminders off, download \
your data, and delete your account. Deletion erases your name, email, password and accepted agreements, and \
the texts and links that you gave for the organizers only. Your teams' runs, other answers and published \
results are kept as the record of the shared task. Backups hold your data until the operator discards them.

For anything else, write to your competition's organizers."""


def get_privacy_notice(db: Session) -> str:
    stored = db.get(SiteValue, SITE_VALUE_KEY)
    return stored.value if stored else DEFAULT_NOTICE


def save_privacy_notice(db: Session, markdown: str) -> None:
    """An empty `markdown` restores the default."""
    markdown = validation.clean_text(markdown, "The privacy notice", MAX_LENGTH)
    with write_transaction(db):
        if markdown in ("", DEFAULT_NOTICE):
            db.execute(delete(SiteValue).filter_by(key=SITE_VALUE_KEY))
        else:
            db.merge(SiteValue(key=SITE_VALUE_KEY, value=markdown))
