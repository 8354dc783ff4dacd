"""leaderboard manage: what organizers do in the browser, as commands on the server."""

from scorer.console import LazyGroup

manage = LazyGroup(
    "manage",
    """Set up and run competitions: tasks, phases, teams, runs.

    These commands work on the database that PODIUM_HOME or PODIUM_DATABASE_URL names, also while the site is
    serving. Each change goes into the competition's audit log.
    """,
    {
        name: f"leaderboard.commands.manage.{name}:{name}"
        for name in ("competitions", "organizers", "pages", "tasks", "phases", "teams", "runs", "results")
    },
)
