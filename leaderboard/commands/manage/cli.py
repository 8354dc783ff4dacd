"""leaderboard manage: the organizer's pages as commands on the server."""

from scorer.console import LazyGroup
lazy from leaderboard.commands.manage.codabench import import_codabench
lazy from leaderboard.commands.manage.competitions import competitions
lazy from leaderboard.commands.manage.imported_phases import imported_phases
lazy from leaderboard.commands.manage.organizers import organizers
lazy from leaderboard.commands.manage.pages import pages
lazy from leaderboard.commands.manage.phases import phases
lazy from leaderboard.commands.manage.questions import questions
lazy from leaderboard.commands.manage.results import results
lazy from leaderboard.commands.manage.runs import runs
lazy from leaderboard.commands.manage.tasks import tasks
lazy from leaderboard.commands.manage.teams import teams
lazy from leaderboard.commands.manage.tracks import tracks

manage = LazyGroup(
    "manage",
    """Set up and run competitions: tasks, phases, teams, runs.

    These commands work on the database that PODIUM_HOME or PODIUM_DATABASE_URL names, even while the site is
    serving. Each change is recorded in the competition's audit log.
    """,
    {
        "competitions": lambda: competitions,
        "import-codabench": lambda: import_codabench,
        "imported-phases": lambda: imported_phases,
        "organizers": lambda: organizers,
        "pages": lambda: pages,
        "tasks": lambda: tasks,
        "tracks": lambda: tracks,
        "phases": lambda: phases,
        "teams": lambda: teams,
        "questions": lambda: questions,
        "runs": lambda: runs,
        "results": lambda: results,
    },
)
