"""Convert a bundle's fact sheet to questions for each run."""

from leaderboard.codabench.definition import Definition, FactEntry
from leaderboard.codabench.names import build_slug
from leaderboard.codabench.report import ImportReport
from leaderboard.core import validation
from leaderboard.models import QuestionKind
from leaderboard.questionnaires.service import QuestionSettings
from scorer.messages import format_list, quote_value


def convert_fact_sheet(definition: Definition, report: ImportReport) -> list[QuestionSettings]:
    questions: list[QuestionSettings] = []
    for key, fact in definition.fact_sheet.items():
        with report.skip_on_error(f"The question {quote_value(key)}"):
            slug = build_slug(key, "question", [each.slug for each in questions])
            questions.append(_convert_fact(slug, fact.title or key, fact).validate())
    if questions:
        report.add_imported(f"Questions for each run: {format_list((each.label for each in questions), 40)}.")
    return questions


def _convert_fact(slug: str, label: str, fact: FactEntry) -> QuestionSettings:
    selection = fact.selection.split(",") if isinstance(fact.selection, str) else fact.selection
    choices = {"checkbox": ("Yes", "No"), "select": tuple(filter(None, selection))}.get(fact.type)
    return QuestionSettings(
        slug,
        validation.shorten_line(label, 120),
        kind=QuestionKind.TEXT if choices is None else QuestionKind.CHOICE,
        choices=choices or (),
        is_required=fact.is_required,
        is_public=fact.is_on_leaderboard,
    )
