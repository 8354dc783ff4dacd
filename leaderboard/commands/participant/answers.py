"""leaderboard answers"""

import click

from leaderboard.client import Client
from leaderboard.client.connection import Json
from leaderboard.commands.output import echo_sanitized, print_json
from leaderboard.commands.participant import formatting
from leaderboard.commands.participant.options import answer_option, pass_client
from leaderboard.commands.participant.runs import find_run
from scorer.commands.options import json_option


@click.command("answers")
@click.argument("number", type=int, required=False)
@answer_option
@click.option("--task", metavar="NAME", help="The task or track of run NUMBER, if it is ambiguous.")
@click.option("--phase", metavar="NAME", help="The phase of run NUMBER, if it is ambiguous.")
@pass_client
@json_option
def show_answers(
    *,
    client: Client,
    number: int | None,
    answers: dict[str, str],
    task: str | None,
    phase: str | None,
    as_json: bool,
) -> None:
    """Show or give your answers to the organizers' questions.

    With NUMBER, they are about that run, and otherwise about your team. Questions that you do not name keep
    their answers.
    """
    run = None if number is None else find_run(client.runs(task, phase=phase), number)
    if answers:
        response = client.save_answers(answers, run, task=task)
    else:
        response = client.fetch_answers(run, task=task)
    if as_json:
        print_json(response)
        return
    subject = f"run {number} in {formatting.format_task_and_phase(run)}" if run else "your team"
    questions = [
        each for each in client.fetch_questions(run, task=task) if each["slug"] in response["answers"]
    ]
    echo_sanitized(f"Answers about {subject}" if questions else f"There are no questions about {subject}.")
    for question in questions:
        _print_question(question, response["answers"][question["slug"]])
    for each in response.get("unanswered_runs", ()):
        advice = formatting.format_missing_answers(each, each["missing"])
        echo_sanitized(f"\nRun {each['number']} ({each['name']}): {advice}")


def _print_question(question: Json, answer: str) -> None:
    echo_sanitized(f"\n{question['slug']}: {question['label']}{' (required)' * question['is_required']}")
    formatting.print_fields(
        {
            "Hint": question["hint"],
            "Choices": " | ".join(question["choices"]),
            "Answer": " ".join(answer.split()) or "none yet",
        }
    )
