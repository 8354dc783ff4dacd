"""Optimistic locking: a form is rejected if the data that it was rendered from has changed since.

Forms carry digests of the values that they showed, rather than a row's version number. One mechanism thus
covers any set of rows, and a change to an unrelated column is no conflict. As with HTTP's If-Match, a
request that carries no digests is unconditional.
"""

import difflib
import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import wraps
from typing import Any, ClassVar
from urllib.parse import parse_qsl, urlencode

from flask import g, request
from flask_wtf import FlaskForm
from wtforms import BooleanField, Field, SelectField
from wtforms.widgets import HiddenInput

from leaderboard.core import clock
from leaderboard.core.errors import Conflict
from leaderboard.database.transactions import is_in_write_transaction, write_transaction
from leaderboard.web.context import get_db, require_user
from leaderboard.web.submission import EXPECTED_STATE, FORM_VERSION, get_posted_values, match_route

type StateGetter = Callable[..., Mapping[str, object]]

DIGEST_LENGTH = 16
MAX_STATE_LENGTH = 120
MAX_DIFF_LINES = 2000  # difflib takes quadratic time


def optimistic_lock[View: Callable[..., Any]](get_state: StateGetter | None = None) -> Callable[[View], View]:
    """Run the view's POST in one write transaction, so that its check and its update are atomic.

    `get_state` takes the view's arguments and returns the values that the action relies on, by label. The
    POST is rejected if one differs from when the page was rendered. A view with an `EditForm` needs none.
    """

    def decorate(view: View) -> View:
        @wraps(view)
        def locked_view(**arguments: Any) -> Any:
            if request.method != "POST":
                return view(**arguments)
            require_user()  # an anonymous request must not take the write lock
            with write_transaction(get_db()):
                if get_state and (expected := request.form.get(EXPECTED_STATE)):
                    _require_state(get_state(**arguments), expected)
                return view(**arguments)

        locked_view.get_state = get_state  # type: ignore[attr-defined]
        return locked_view  # type: ignore[return-value]

    return decorate


def compute_expected_state(url: str) -> str:
    """Return the `expected_state` field of a form that posts to `url`; empty if its view has no state."""
    view, arguments = match_route(url, "POST") or (None, {})
    if get_state := getattr(view, "get_state", None):
        arguments.pop("competition", None)
        return ".".join(_compute_digest(repr(value)) for value in get_state(**arguments).values())
    return ""


def _require_state(state: Mapping[str, object], expected: str) -> None:
    digests = dict(zip(state, expected.split("."), strict=False))
    changes = [
        f"{label} is now: {_format_state(value)}."
        for label, value in state.items()
        if digests.get(label) != _compute_digest(repr(value))
    ]
    if changes:
        raise Conflict(f"Nothing was stored, because the page was out of date. {' '.join(changes)}")


def _format_state(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case datetime():
            return clock.format_timestamp(value)
        case None | "":
            return "none"
    text = " ".join(str(value).split())
    return text if len(text) <= MAX_STATE_LENGTH else f"{text[:MAX_STATE_LENGTH]}…"


def _compute_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:DIGEST_LENGTH]


@dataclass(frozen=True)
class FieldChange:
    """A field whose stored value changed while the form was open."""

    label: str
    stored: str
    typed: str
    is_overlapping: bool  # the user edited it too, so the form keeps `typed`

    @property
    def diff(self) -> list[str]:
        """The lines in which `typed` (-) and `stored` (+) differ; empty for values of one line."""
        typed, stored = self.typed.splitlines(), self.stored.splitlines()
        if not 1 < max(len(typed), len(stored)) <= MAX_DIFF_LINES:
            return []
        return list(difflib.unified_diff(typed, stored, n=1, lineterm=""))[3:]


class EditForm(FlaskForm):
    """A form that overwrites stored values. Pass them as `obj` or `data`, on POST too.

    Its view needs `optimistic_lock`. `is_new` disables the check where the same class creates a row.
    """

    # Fields that give others their meaning, such as a time zone. A conflict keeps their posted values.
    pinned_fields: ClassVar[tuple[str, ...]] = ()

    def __init__(self, *arguments: Any, is_new: bool = False, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.is_new = is_new
        self.posted_version = get_posted_values().get(FORM_VERSION, "")
        self.changes: list[FieldChange] = []

    def get_version(self) -> str:
        """Return the digests of the stored values that the user has been shown, one for each field."""
        if self.is_new:
            return ""
        digests = {
            field.name: _digest_value(field, field.object_data) for field in self._get_visible_fields()
        }
        return self.posted_version or urlencode(digests)

    def validate(self, extra_validators: Any = None) -> bool:
        if not is_in_write_transaction(get_db()):
            raise RuntimeError(f"The view of {type(self).__name__} needs @optimistic_lock().")
        if self.posted_version and not self.is_new and self._merge_stored_changes():
            g.rejection = Conflict("Nothing was stored: someone changed this while your form was open.")
            return False
        return super().validate(extra_validators)

    def _get_visible_fields(self) -> list[Field]:
        return [field for field in self if not isinstance(field.widget, HiddenInput)]

    def _merge_stored_changes(self) -> bool:
        """Fill `changes`, and reset the unedited fields to their stored values. False without a conflict."""
        shown = dict(parse_qsl(self.posted_version))
        fields = [field for field in self._get_visible_fields() if field.name in shown]
        edited = {
            field.name
            for field in fields
            if field.process_errors or _digest_value(field, field.data) != shown[field.name]
        }
        edited.update(self.pinned_fields)
        for field in fields:
            stored_digest = _digest_value(field, field.object_data)
            if stored_digest not in (shown[field.name], _digest_value(field, field.data)):
                stored, typed = _format_value(field, field.object_data), _format_value(field, field.data)
                self.changes.append(FieldChange(field.label.text, stored, typed, field.name in edited))
                if field.name not in edited:
                    field.raw_data = None
                    field.process(None, field.object_data)
        if self.changes:
            self.posted_version = ""
        return bool(self.changes)


def _normalize_value(field: Field, value: Any) -> str:
    """Equal for a stored value and for what a browser posts when the field is left alone."""
    if isinstance(field, BooleanField):
        return "yes" if value else "no"
    match value:
        case None:
            return ""
        case datetime():
            return f"{value:%Y-%m-%d %H:%M}"
        case list() | tuple():
            return ", ".join(sorted(map(str, value)))
    return "\n".join(str(value).strip().splitlines())


def _digest_value(field: Field, value: Any) -> str:
    return _compute_digest(_normalize_value(field, value))


def _format_value(field: Field, value: Any) -> str:
    text = _normalize_value(field, value)
    if isinstance(field, SelectField):
        return next((option.label.text for option in field if str(option.data) == text), text)
    return text
