"""Forms for a phase and for a team's grant."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime
from typing import Any

from wtforms import BooleanField, IntegerField, SelectField, SelectMultipleField
from wtforms.validators import InputRequired
from wtforms.widgets import CheckboxInput, ListWidget

from leaderboard.core import clock
from leaderboard.models import Feedback, Phase
from leaderboard.phases.service import PhaseSettings
from leaderboard.web.fields import (
    build_datetime_field,
    build_optional_integer_field,
    build_required_text_field,
    build_time_zone_field,
    get_utc_timestamp,
)
from leaderboard.web.locking import EditForm
from leaderboard.web.override_forms import build_override_field

FEEDBACK_CHOICES = {
    "blind": "Blind: no score until the results",
    "live": "Live: a leaderboard on the public part, final ranks on the private part",
    "open": "Open: a leaderboard on the whole split, for practice",
}
RANKED_RUN_CHOICES = {
    "": "Default: selected by the team with live feedback, otherwise the best",
    "best": "Best: the best score on the ranked items",
    "last": "Last: the last run that the team sent",
    "chosen": "Selected by the team",
}


class TimeZoneForm(EditForm):
    """Shows stored timestamps in a time zone. Changing the zone affects only the edited fields."""

    pinned_fields = ("zone",)

    def __init__(self, stored: Mapping[str, Any], **options: Any) -> None:
        self.stored, zone_name = stored, stored["zone"]
        super().__init__(data={**stored, **self._convert_times(zone_name)}, **options)
        # A zone set on the command line may be an alias that is not among the choices.
        self.zone.choices = {**self.zone.choices, zone_name: self.zone.choices.get(zone_name, zone_name)}
        self.zone.description = "Applies to the times that you edit. The others stay the same."

    def _convert_times(self, zone_name: str) -> dict[str, datetime]:
        return {
            name: value.astimezone(clock.get_zone(zone_name)).replace(tzinfo=None, second=0, microsecond=0)
            for name, value in self.stored.items()
            if isinstance(value, datetime)
        }

    def validate(self, extra_validators: Any = None) -> bool:
        is_valid = super().validate(extra_validators)
        # An edit conflict resets unedited fields to the stored zone, but the form shows the posted zone.
        for name, value in self._convert_times(self.zone.data).items() if self.changes else ():
            if name in self and self[name].raw_data is None:
                self[name].data = value
        return is_valid

    def get_timestamp(self, name: str) -> datetime | None:
        value = self[name].data
        is_unchanged = (
            value == self[name].object_data or (name, value) in self._convert_times(self.zone.data).items()
        )
        return self.stored.get(name) if is_unchanged else get_utc_timestamp(self, name)


class PhaseForm(TimeZoneForm):
    title = build_required_text_field("Title", default="Evaluation")
    slug = build_required_text_field("Short name", default="evaluation")
    tasks = SelectMultipleField(
        "Tasks",
        widget=ListWidget(prefix_label=False),
        option_widget=CheckboxInput(),
        render_kw={"class": "options"},
    )
    split = build_required_text_field(
        "Split to score", "Its texts are released when the phase opens.", default="test"
    )
    feedback = SelectField("Feedback", choices=FEEDBACK_CHOICES, coerce=Feedback, default=Feedback.BLIND)
    opens_at = build_datetime_field("Opens", "Empty: now.")
    closes_at = build_datetime_field("Closes", "An open phase may have no end.")
    zone = build_time_zone_field()
    max_runs = build_optional_integer_field(
        "Runs per team and task", "An upload to a track is one run. Empty: no limit.", default=5
    )
    daily_runs = build_optional_integer_field("Runs per day", "By the UTC day. Empty: no limit.")
    ranked_run = SelectField("The run that ranks a team", choices=RANKED_RUN_CHOICES, default="")
    chosen_runs = IntegerField(
        "Runs that a team may select for the final ranking",
        [InputRequired()],
        default=2,
        description="The best of them counts. With none: the best visible score, or if blind the last run.",
    )
    shows_details = BooleanField("With live feedback, show per-class scores and the confusion matrix too")
    requires_answers = BooleanField("Rank only teams that have answered the required questions")
    override = build_override_field()

    @classmethod
    def from_phase(cls, phase: Phase) -> PhaseForm:
        settings = PhaseSettings.from_phase(phase).unset_default_rule()
        return cls(asdict(settings) | {"ranked_run": settings.ranked_run or ""})

    def get_settings(self) -> PhaseSettings:
        values = {name: self[name].data for name in PhaseSettings.__dataclass_fields__}
        values["opens_at"] = self.get_timestamp("opens_at") or clock.now()
        values["closes_at"] = self.get_timestamp("closes_at")
        values["ranked_run"] = values["ranked_run"] or None
        return PhaseSettings(**values)


class GrantForm(TimeZoneForm):
    extra_runs = build_optional_integer_field("Extra runs", "For each task or track of the phase.")
    closes_at = build_datetime_field("Later deadline", "Results wait until it has passed.")
    zone = build_time_zone_field()
    override = build_override_field()
