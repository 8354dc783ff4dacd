"""A site's settings, read from PODIUM_* environment variables."""

from email.utils import parseaddr
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from leaderboard.core.email_addresses import encode_email
from scorer.errors import InputError

MEBIBYTE = 1 << 20


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PODIUM_", env_ignore_empty=True)

    home: Path = Path("instance")
    database_url: str = ""
    url: str = Field(default="", pattern=r"^(https?://[^/\s]+/?)?$")
    proxies: int = Field(default=0, ge=0)
    smtp_host: str = ""
    smtp_port: int | None = Field(default=None, ge=1, le=65535)
    smtp_security: Literal["starttls", "tls", "none"] = "starttls"
    smtp_user: str = ""
    smtp_password: str = Field(default="", repr=False)
    mail_from: str = ""
    max_run_mb: int = Field(default=64, ge=1)
    max_task_mb: int = Field(default=512, ge=1)
    progress_seconds: int = Field(default=3, ge=1)

    @model_validator(mode="after")
    def check_mail_settings(self) -> Self:
        # A link built from the request's Host header could point a password reset at an attacker's server.
        if self.smtp_host and not (self.url and self.mail_from):
            raise ValueError("PODIUM_SMTP_HOST also needs PODIUM_URL and PODIUM_MAIL_FROM")
        return self

    @field_validator("mail_from")
    @classmethod
    def check_mail_from(cls, value: str) -> str:
        email = parseaddr(value)[1]
        if value and not (email and value.isprintable()):
            raise ValueError(
                f"must be one email, such as podium@example.org or Podium <podium@example.org>; got {value!r}"
            )
        try:
            encode_email(email)
        except InputError as error:
            raise ValueError(error.summary) from error
        return value

    @property
    def effective_smtp_port(self) -> int:
        return self.smtp_port or (465 if self.smtp_security == "tls" else 587)

    @property
    def base_url(self) -> str:
        return self.url.rstrip("/")

    @property
    def sends_mail(self) -> bool:
        return bool(self.smtp_host)


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        messages = [
            "".join(f"PODIUM_{str(name).upper()}: " for name in detail["loc"]) + detail["msg"]
            for detail in error.errors()
        ]
        raise InputError("Invalid settings. " + "; ".join(messages)) from error
