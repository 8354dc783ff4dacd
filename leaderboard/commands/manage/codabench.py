"""leaderboard manage import-codabench"""

from pathlib import Path

import click

from leaderboard.commands.output import echo_sanitized, print_json
from leaderboard.commands.site_session import open_site
from scorer.commands.options import PATH, json_option
from scorer.task_types.registry import TASK_TYPE_NAMES
lazy from leaderboard.codabench import service
lazy from leaderboard.codabench.bundle import Bundle


@click.command("import-codabench")
@click.argument("bundle", type=PATH)
@click.option("--name", default="", help="The short name.  [default: from the title]")
@click.option("--shift-days", type=int, default=0, help="Shift the phases. 364 keeps the weekdays.")
@click.option("--task-type", type=click.Choice(TASK_TYPE_NAMES), help="[default: a guess from the data]")
@click.option("--metric", default="", help="[default: a guess from the leaderboard]")
@json_option
def import_codabench(
    *, bundle: Path, name: str, shift_days: int, task_type: str | None, metric: str, as_json: bool
) -> None:
    """Create a draft from a Codabench or CodaLab bundle.

    BUNDLE is a zip or a directory with competition.yaml. None of its programs is run.
    """
    files, options = Bundle.open(bundle), service.ImportOptions(name, shift_days, task_type or "", metric)
    with open_site(create=True) as db:
        organizer, report = service.import_competition(db, None, files, options)
        slug = organizer.competition.slug
    if as_json:
        print_json({"competition": slug, "imported": report.imported, "attention": report.attention})
        return
    for heading, items in (("Imported", report.imported), ("Needs attention", report.attention)):
        echo_sanitized("\n".join([f"{heading}:", *(f"- {item}" for item in items), ""]))
    echo_sanitized(f"{slug} is a draft, which only its organizers see. Next:")
    echo_sanitized(f"  leaderboard manage organizers invite {slug}")
