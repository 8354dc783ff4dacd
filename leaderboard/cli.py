"""The `leaderboard` command."""

from leaderboard.commands.sections import SectionedGroup
lazy from leaderboard.commands.backup import create_backup, move_site, restore_backup
lazy from leaderboard.commands.demo import serve_demo
lazy from leaderboard.commands.manage.cli import manage
lazy from leaderboard.commands.participant.answers import show_answers
lazy from leaderboard.commands.participant.board import print_board
lazy from leaderboard.commands.participant.login import log_in, log_out
lazy from leaderboard.commands.participant.results import print_results
lazy from leaderboard.commands.participant.runs import show_runs
lazy from leaderboard.commands.participant.submit import submit_run
lazy from leaderboard.commands.participant.tasks import download_task, list_tasks
lazy from leaderboard.commands.privacy_notice import edit_privacy_notice
lazy from leaderboard.commands.reference_runs import enter_baselines
lazy from leaderboard.commands.reset_link import print_reset_link
lazy from leaderboard.commands.serve import serve_site
lazy from leaderboard.commands.verify import verify_site

main = SectionedGroup(
    "leaderboard",
    "Run a shared-task site, or participate in one.",
    {
        "Participate, from any machine": {
            "login": lambda: log_in,
            "logout": lambda: log_out,
            "tasks": lambda: list_tasks,
            "download": lambda: download_task,
            "submit": lambda: submit_run,
            "runs": lambda: show_runs,
            "answers": lambda: show_answers,
            "board": lambda: print_board,
            "results": lambda: print_results,
        },
        "Run a site, on its server": {
            "demo": lambda: serve_demo,
            "serve": lambda: serve_site,
            "manage": lambda: manage,
            "enter-baselines": lambda: enter_baselines,
            "reset-link": lambda: print_reset_link,
            "privacy-notice": lambda: edit_privacy_notice,
        },
        "Maintain a site's database": {
            "backup": lambda: create_backup,
            "restore": lambda: restore_backup,
            "verify": lambda: verify_site,
            "move": lambda: move_site,
        },
    },
)
