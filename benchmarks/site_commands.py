"""Time the site's commands from start to exit: python -m benchmarks.site_commands [--ten-times] [KIND]"""

import argparse
import shlex
import subprocess
import sys
import time

from benchmarks.harness import print_table
from benchmarks.site_setup import SIZES, WORKERS, add_questionnaire, open_site_factory, populate_site
from benchmarks.typed_corpus import KINDS, create_corpus
from tests.leaderboard.postgresql import PostgreSQL
from tests.leaderboard.servers import build_environment, start_server

# Ordered so that each command can succeed.
COMMANDS = """
--help
tasks
download --task toy --out data
submit run.csv --task toy
runs
board --task toy
manage competitions list
manage competitions log cup
manage competitions export cup --out bundle.zip
manage competitions import bundle.zip --name copy
manage tasks list cup
manage tasks audit cup
manage phases list cup
manage teams list cup
manage teams roster cup --out roster.csv
manage questions missing cup
manage questions export cup --out answers.csv
manage runs list cup
manage runs scores cup --out scores.csv
manage runs rescore cup
manage runs baseline cup run.csv --task toy
manage tasks correct cup TASK corrections.csv --note Dropped --apply
manage phases close cup live
manage results preview cup live
manage results release cup live --yes
results --task toy
manage results kit cup live --out kit.zip
manage results errors cup live TASK --out errors.zip
manage results archive cup --out archive
backup backup.sqlite3
restore backup.sqlite3
verify
move URL
""".strip().splitlines()


def time_commands(site, corpus, size, database_url):
    organizer, phase, members = populate_site(site, corpus, *size)
    add_questionnaire(site, organizer)
    directory = site.settings.home
    (directory / "run.csv").write_bytes(corpus.build_run(0))
    (directory / "corrections.csv").write_text(f"id,label\n{corpus.ids[1]},unscored\n")
    with start_server(site.settings, WORKERS) as server:
        team_variables = {"PODIUM_SITE": server.url, "PODIUM_TOKEN": site.create_api_token(members[0])}
        for command in COMMANDS:
            restore_variables = (
                {"PODIUM_HOME": str(directory / "empty")} if command.startswith("restore") else {}
            )
            variables = (
                build_environment(site.settings)
                | team_variables
                | restore_variables
                | {"XDG_CONFIG_HOME": str(directory)}
            )
            arguments = [
                sys.executable,
                "-m",
                "leaderboard",
                *shlex.split(command.replace("URL", database_url).replace("TASK", phase.tasks[0].slug)),
            ]
            start = time.perf_counter()
            result = subprocess.run(arguments, env=variables, cwd=directory, capture_output=True, check=False)
            assert result.returncode == 0, (command, result.stderr)
            yield f"{time.perf_counter() - start:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ten-times", action="store_true", help="also at ten times the usual size")
    parser.add_argument("kind", nargs="?", choices=KINDS, default=KINDS[0], help="a task type, or a track")
    options = parser.parse_args()
    sizes, corpus, postgresql = SIZES[: 1 + options.ten_times], create_corpus(options.kind), PostgreSQL()
    try:
        with open_site_factory(False) as new_site:
            columns = [
                list(time_commands(new_site(), corpus, size, postgresql.create_database())) for size in sizes
            ]
    finally:
        postgresql.remove()
    header = ["leaderboard ...", *(f"{teams} teams, {runs:,} runs" for teams, runs in sizes)]
    print_table(
        f"{options.kind}: commands, in seconds",
        header,
        zip((f"`{command}`" for command in COMMANDS), *columns, strict=True),
    )


if __name__ == "__main__":
    main()
