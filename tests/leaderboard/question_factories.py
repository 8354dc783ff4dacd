"""Add questions and answers through the services."""

from leaderboard.policy.answering import save_answers
from leaderboard.questionnaires import service


def add_question(site, organizer, slug, **settings):
    """By default, an optional and published text question for each run, or a choice if it has `choices`."""
    defaults = {"label": slug.capitalize(), "kind": "choice" if "choices" in settings else "text"}
    return service.add_question(site.db, organizer, service.QuestionSettings(slug, **defaults | settings))


def answer(site, member, run=None, **values):
    """Answer for `run`, or else for the registration. An underscore in a name stands for a hyphen."""
    values = {name.replace("_", "-"): value for name, value in values.items()}
    save_answers(site.db, member, run.team if run else member.team, values, run)
