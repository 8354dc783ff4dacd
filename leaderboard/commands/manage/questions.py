"""leaderboard manage questions"""

import sys
from pathlib import Path
from typing import Any

import click
lazy from sqlalchemy.orm import Session

from leaderboard.client.connection import drop_none
from leaderboard.commands.manage.inputs import combine_options
from leaderboard.commands.output import echo_sanitized, print_table, write_new_file
from leaderboard.commands.site_session import OrganizerGroup
from scorer.commands.options import PATH, json_option
from scorer.messages import format_count
from scorer.report.render.table import Column
lazy from leaderboard.core.errors import NotFound
lazy from leaderboard.core.settings import load_settings
lazy from leaderboard.mail.delivery import send_mail_now
lazy from leaderboard.policy.answering import save_answers
lazy from leaderboard.policy.answers import list_questions
lazy from leaderboard.policy.viewer import Viewer
lazy from leaderboard.questionnaires import administration, service
lazy from leaderboard.runs.service import get_run
lazy from leaderboard.teams.administration import get_team

CONFIRMATION_ADVICE = "To go ahead, add --yes."

questions = OrganizerGroup(
    "questions", help="Ask teams about themselves and their runs, and read the answers."
)

# Each option's name is a field of QuestionSettings.
_settings_options = combine_options(
    click.option(
        "--for",
        "questionnaire",
        type=click.Choice(["run", "registration"]),
        help="When it is asked.  [new: run]",
    ),
    click.option(
        "--kind", type=click.Choice(["text", "choice", "link"]), help="[new: text, or choice with --choice]"
    ),
    click.option("--choice", "choices", multiple=True, help="Repeat it for each choice."),
    click.option("--hint", help="Shown under the field."),
    click.option("--required/--optional", "is_required", default=None, help="[new: optional]"),
    click.option(
        "--public/--organizers-only",
        "is_public",
        default=None,
        help="Publish the answers with the results.  [new: public]",
    ),
    click.option(
        "--category/--no-category", "is_category", default=None, help="Give each choice its own ranking."
    ),
)
_yes_option = click.option("--yes", is_flag=True, help="Accept the effect on stored answers.")


def _get_changes(options: dict[str, Any]) -> dict[str, Any]:
    return drop_none(options | {"choices": options["choices"] or None})


@questions.command("list")
@json_option
def print_questions(db: Session, organizer: Viewer, as_json: bool) -> None:
    """List the questions."""
    columns = [
        Column("slug", "Name"),
        Column("questionnaire", "For"),
        Column("label", "Question"),
        Column("kind", "Kind"),
        Column("choices", "Choices"),
        Column("is_required", "Required", "flag"),
        Column("is_public", "Public", "flag"),
        Column("is_category", "Category", "flag"),
        Column("answers", "Answers", "integer"),
    ]
    counts = service.count_answers(db, organizer.competition.id)
    rows = [
        [
            *(each.slug, each.questionnaire, each.label, each.kind),
            each.choices if as_json else ", ".join(each.choices),
            *(each.is_required, each.is_public, each.is_category, counts[each.id]),
        ]
        for each in list_questions(db, organizer.competition.id)
    ]
    print_table(f"Questions of {organizer.competition.slug}", columns, rows, as_json=as_json)


@questions.command("add")
@click.argument("name")
@click.argument("label", metavar="QUESTION")
@_settings_options
def add_question(db: Session, organizer: Viewer, name: str, label: str, **options: Any) -> None:
    """Add a question. NAME is its short name, for commands and the export."""
    values: dict[str, Any] = {"kind": "choice" if options["choices"] else "text", **_get_changes(options)}
    question = service.add_question(db, organizer, service.QuestionSettings(name, label, **values))
    echo_sanitized(f"The question {question.slug} is added.")


@questions.command("add-standard")
def add_standard_questions(db: Session, organizer: Viewer) -> None:
    """Add the questions that most shared tasks ask.

    They are the setting (constrained or unconstrained, which splits the ranking), external data, pretrained
    models, code and paper.
    """
    slugs = [question.slug for question in service.add_standard_questions(db, organizer)]
    echo_sanitized(f"Added {', '.join(slugs)}." if slugs else "The standard questions are already there.")


@questions.command("edit")
@click.argument("name")
@click.option("--question", "label", help="The new wording.")
@_settings_options
@click.option("--position", type=int, help="From 1, within its questionnaire.")
@_yes_option
def edit_question(db: Session, organizer: Viewer, name: str, yes: bool, **options: Any) -> None:
    """Change the given settings of a question.

    --choice replaces all the choices. --choice 'OLD => NEW' renames one and keeps its answers.
    """
    if not (changes := _get_changes(options)):
        raise click.UsageError("Give at least one option to change.")
    service.patch_question(
        db, organizer, name, changes, service.build_flag_confirmation(yes, CONFIRMATION_ADVICE)
    )
    echo_sanitized(f"The question {name} is saved.")


@questions.command("delete")
@click.argument("name")
@_yes_option
def delete_question(db: Session, organizer: Viewer, name: str, yes: bool) -> None:
    """Delete a question with its answers."""
    service.delete_question(db, organizer, name, service.build_flag_confirmation(yes, CONFIRMATION_ADVICE))
    echo_sanitized(f"The question {name} is deleted.")


@questions.command("answer")
@click.argument("team")
@click.argument("assignments", metavar="NAME=ANSWER...", nargs=-1, required=True)
@click.option(
    "--run",
    "run_id",
    type=click.IntRange(1, 10**9),
    metavar="ID",
    help="The run's id, from `missing` or `runs list`.  [default: the registration]",
)
def answer_questions(
    db: Session, organizer: Viewer, team: str, assignments: tuple[str, ...], run_id: int | None
) -> None:
    """Enter or correct a team's answers."""
    values: dict[str, str] = {}
    for assignment in assignments:
        name, separator, value = assignment.partition("=")
        if not separator or name in values:
            raise click.UsageError(f"Give each answer once, as NAME=ANSWER; got {assignment!r}.")
        values[name] = value
    team_row = get_team(db, organizer, team)
    run = get_run(db, organizer, run_id) if run_id else None
    if run and run.team is not team_row:
        raise NotFound(f"{team_row.name} has no run with the id {run_id}.")
    save_answers(db, organizer, team_row, values, run)
    echo_sanitized("The answers are saved.")


@questions.command("missing")
@json_option
def list_missing_answers(db: Session, organizer: Viewer, as_json: bool) -> None:
    """List the teams and runs that lack a required answer."""
    columns = [
        Column("team", "Team"),
        Column("run_id", "Run id", "integer"),
        Column("subject", "For", "prose"),
        Column("missing", "Missing"),
    ]
    rows = []
    for progress in administration.list_unanswered_teams(db, organizer):
        subjects = [
            (upload.upload_id, upload.description, upload.missing) for upload in progress.unanswered_uploads
        ]
        for run_id, subject, missing in [(None, "Registration", progress.missing), *subjects]:
            if slugs := [question.slug for question in missing]:
                rows.append([progress.team.name, run_id, subject, slugs if as_json else ", ".join(slugs)])
    print_table(f"Missing answers in {organizer.competition.slug}", columns, rows, as_json=as_json)


@questions.command("remind")
def remind_teams(db: Session, organizer: Viewer) -> None:
    """Mail each team what it has not answered.

    The exit status is 1 if anyone has not been reached yet. Do not run the command again then: the server
    retries what is still queued, and `teams outbox` shows the status.
    """
    settings = load_settings()
    mails = administration.remind_teams(db, organizer, settings)
    unsent = [delivery for mail in mails for delivery in send_mail_now(db, settings, mail)]
    echo_sanitized(f"Reminded {format_count(len(mails), 'team')}.")
    if unsent:
        echo_sanitized(f"Not reached: {', '.join(delivery.email for delivery in unsent)}", err=True)
        sys.exit(1)


@questions.command("export")
@click.option("--out", type=PATH, metavar="CSV", help="A new file.  [default: standard output]")
def export_answers(db: Session, organizer: Viewer, out: Path | None) -> None:
    """Write every answer as CSV, with one row for each run."""
    content = administration.build_answers_csv(db, organizer)
    write_new_file(out, content, private=True) if out else click.echo(content, nl=False)
