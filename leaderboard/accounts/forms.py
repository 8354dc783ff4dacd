"""Forms for accounts."""

from flask_wtf import FlaskForm
from wtforms import EmailField, PasswordField, TextAreaField
from wtforms.validators import InputRequired

from leaderboard.accounts.service import MIN_PASSWORD_LENGTH
from leaderboard.web.fields import build_required_text_field
from leaderboard.web.locking import EditForm


def _build_email_field() -> EmailField:
    return EmailField("Email", [InputRequired()], render_kw={"autocomplete": "username"})


def _build_current_password_field(label: str) -> PasswordField:
    return PasswordField(label, [InputRequired()], render_kw={"autocomplete": "current-password"})


def _build_new_password_field(label: str) -> PasswordField:
    attributes = {"autocomplete": "new-password", "minlength": MIN_PASSWORD_LENGTH}
    description = f"At least {MIN_PASSWORD_LENGTH} characters."
    return PasswordField(label, [InputRequired()], description=description, render_kw=attributes)


class SignUpForm(FlaskForm):
    name = build_required_text_field("Name", render_kw={"autocomplete": "name"})
    email = _build_email_field()
    password = _build_new_password_field("Password")


class LoginForm(FlaskForm):
    email = _build_email_field()
    password = _build_current_password_field("Password")


class EmailForm(FlaskForm):
    email = _build_email_field()


class NewPasswordForm(FlaskForm):
    password = _build_new_password_field("New password")


class ChangePasswordForm(FlaskForm):
    old = _build_current_password_field("Current password")
    password = _build_new_password_field("New password")


class NameForm(EditForm):
    name = build_required_text_field("Name", render_kw={"autocomplete": "name"})


class ChangeEmailForm(FlaskForm):
    email = EmailField("New email", [InputRequired()], render_kw={"autocomplete": "email"})
    password = _build_current_password_field("Current password")


class DeleteAccountForm(FlaskForm):
    password = _build_current_password_field("Current password")


class PrivacyNoticeForm(EditForm):
    body = TextAreaField("Text", description="Markdown. Empty: the default notice.", render_kw={"rows": 24})


class TokenForm(FlaskForm):
    name = build_required_text_field("Token name", "Where you will use it, such as “lab notebook”.")
