"""A competition's phases as an iCalendar file (RFC 5545)."""

import uuid
from datetime import datetime, timedelta

lazy from icalendar import Alarm, Calendar, Event

from leaderboard.core import clock
from leaderboard.models import Competition, Phase, Team
from leaderboard.models.competitions import list_entries
from leaderboard.policy import schedule
from leaderboard.reminders.message import describe_deadline

_UID_NAMESPACE = uuid.UUID("6f0d1c52-8a4e-4b0b-9d3f-5c1e7a2b9e44")


def build_calendar(competition: Competition, team: Team | None, url: str) -> bytes:
    """Give each phase an event for its opening and one for its deadline, with the extension of `team`."""
    calendar = Calendar()
    calendar.add("prodid", "-//Podium//Phases//EN")
    calendar.add("version", "2.0")
    calendar.add("method", "PUBLISH")
    calendar.add("name", competition.title)
    calendar.add("x-wr-calname", competition.title)
    calendar.add("refresh-interval", timedelta(hours=1), parameters={"VALUE": "DURATION"})
    calendar.add("x-published-ttl", "PT1H")  # the same, for Outlook
    for phase in competition.phases:
        description = f"Tasks: {', '.join(entry.title for entry in list_entries(phase.tasks))}.\n{url}"
        calendar.add_component(_build_event(phase, "opens", phase.opens_at, description, url))
        if deadline := schedule.get_deadline(phase, team):
            extension = " This includes your team's extension." * (deadline != phase.closes_at)
            description = f"Deadline: {describe_deadline(phase, deadline)}.{extension}\n{description}"
            event, alarm = _build_event(phase, "closes", deadline, description, url), Alarm()
            alarm.add("action", "DISPLAY")
            alarm.add("description", str(event["summary"]))
            alarm.add("trigger", timedelta(days=-1))
            event.add_component(alarm)
            calendar.add_component(event)
    return calendar.to_ical()


def _build_event(phase: Phase, verb: str, timestamp: datetime, description: str, url: str) -> Event:
    competition, event = phase.competition, Event()
    # No name, date or host is part of the UID, so that a change updates the event instead of adding one.
    identity = f"{competition.created_at.isoformat()} {competition.id} {phase.id} {verb}"
    event.add("uid", str(uuid.uuid5(_UID_NAMESPACE, identity)))
    event.add("sequence", competition.revision)
    event.add("dtstamp", clock.now())
    event.add("dtstart", timestamp)
    event.add("summary", f"{competition.title}: {phase.title} {verb}")
    event.add("description", description)
    event.add("url", url)
    event.add("transp", "TRANSPARENT")
    return event
