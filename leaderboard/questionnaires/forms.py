"""Forms that define a question, and the base of those that answer one."""

from dataclasses import asdict
from typing import Any

from wtforms import BooleanField, SelectField, StringField, TextAreaField

from leaderboard.models import QuestionKind, Questionnaire
from leaderboard.questionnaires.service import QuestionSettings, parse_choice_lines
from leaderboard.web.fields import build_required_text_field
from leaderboard.web.locking import EditForm


class QuestionForm(EditForm):
    label = build_required_text_field("Question", "Also the heading of its column in the systems table.")
    slug = build_required_text_field(
        "Short name", "For commands and the export: lower-case letters, digits and hyphens."
    )
    hint = StringField("Hint", description="Optional. Shown under the field.", default="")
    questionnaire = SelectField(
        "Asked",
        choices={"run": "For each run", "registration": "Once, at registration"},
        coerce=Questionnaire,
    )
    kind = SelectField(
        "Kind", choices={"text": "Text", "choice": "Choice", "link": "Link"}, coerce=QuestionKind
    )
    choices = TextAreaField(
        "Choices",
        description="For a choice question, one on each line. To rename one with its answers: Old => New",
        default="",
        render_kw={"rows": 4},
    )
    is_required = BooleanField("Required", description="A run without the answer is still accepted.")
    is_public = BooleanField(
        "Publish the answers in the systems table", description="Otherwise only the organizers see them."
    )
    is_category = BooleanField(
        "Split the ranking by this choice",
        description="Each choice gets its own ranking. This makes it required.",
    )

    @staticmethod
    def build_data(settings: QuestionSettings) -> dict[str, Any]:
        return asdict(settings) | {"choices": "\n".join(settings.choices)}

    def get_settings(self, slug: str | None = None) -> tuple[QuestionSettings, dict[str, str]]:
        """Return the settings and the renamed choices. Pass `slug` for a stored question."""
        choices, renames = parse_choice_lines((self.choices.data or "").splitlines())
        names = QuestionSettings.__dataclass_fields__.keys() - {"slug", "choices"}
        values = {name: self[name].data for name in names}
        return QuestionSettings(slug or self.slug.data, choices=choices, **values), renames


class AnswersForm(EditForm):
    """See leaderboard.web.answer_fields."""
