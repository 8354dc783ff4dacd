"""An SMTP client that distinguishes a server failure from the rejection of one message (RFC 5321)."""

import base64
import hashlib
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from email.message import EmailMessage
from email.policy import SMTP as SMTP_POLICY
from email.utils import formataddr, parseaddr

from leaderboard.core.email_addresses import encode_email
from leaderboard.core.settings import Settings
from leaderboard.models import Delivery

TIMEOUT_SECONDS = 30
DATA_TIMEOUT_SECONDS = 120  # a retry after this timeout may deliver a duplicate, so it is generous
MAX_ERROR_LENGTH = 300
CLOSING_CONNECTION = 421


class ServerError(Exception):
    """The server is unreachable, or rejects the site's login or sender, whatever the recipient."""


class MessageError(Exception):
    """One message was not accepted. `code` is None if the connection broke before the reply."""

    def __init__(self, description: str, code: int | None, *, is_permanent: bool = False) -> None:
        super().__init__(description)
        self.code, self.is_permanent = code, is_permanent


def build_message(settings: Settings, delivery: Delivery, body: str) -> bytes:
    """Every attempt of one `delivery` gets the same Message-ID."""
    mail = delivery.mail
    identity = f"{delivery.id} {delivery.email} {mail.created_at.isoformat()}"
    message_key = hashlib.sha256(identity.encode()).hexdigest()[:24]
    name, sender = parseaddr(settings.mail_from)
    sender = encode_email(sender)
    message = EmailMessage(SMTP_POLICY)
    message["From"] = formataddr((name, sender))
    message["To"] = encode_email(delivery.email)
    # The email package decodes "=?...?=" in a header's value, which could inject a line break.
    message["Subject"] = " ".join(mail.subject.split()).replace("=?", "= ?")
    message["Date"] = mail.created_at
    message["Message-ID"] = f"<{message_key}@{sender.rpartition('@')[2]}>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(body, cte="quoted-printable")
    return message.as_bytes()


class Connection:
    def __init__(self, client: smtplib.SMTP, sender: str) -> None:
        self._client, self._sender = client, sender

    def begin_message(self) -> None:
        with _raise_server_errors():
            _require_success(self._client.mail(self._sender))

    def finish_message(self, recipient: str, content: bytes) -> None:
        client, is_recipient_accepted = self._client, False
        try:
            _require_success(client.rcpt(encode_email(recipient)))
            is_recipient_accepted = True
            self._set_timeout(DATA_TIMEOUT_SECONDS)
            _require_success(client.data(content))
        except smtplib.SMTPResponseException as error:
            code = error.smtp_code
            # Section 4.5.3.1.10: in reply to RCPT, 552 is a legacy code for the transient 452.
            is_permanent = 500 <= code < 600 and (is_recipient_accepted or code != 552)
            self.cancel_message()
            raise MessageError(_describe_error(error), code, is_permanent=is_permanent) from error
        except OSError as error:
            raise MessageError(_describe_error(error), None) from error
        self._set_timeout(TIMEOUT_SECONDS)

    def cancel_message(self) -> None:
        self._set_timeout(TIMEOUT_SECONDS)
        with suppress(OSError):  # the next command then finds the connection closed
            self._client.rset()

    def _set_timeout(self, seconds: float) -> None:
        if self._client.sock:
            self._client.sock.settimeout(seconds)


@contextmanager
def connect(settings: Settings, timeout_seconds: float | None = None) -> Iterator[Connection]:
    """Open a connection with the encryption and authentication that `settings` specify."""
    host, port = settings.smtp_host, settings.effective_smtp_port
    timeout = timeout_seconds or TIMEOUT_SECONDS
    with _raise_server_errors():
        if settings.smtp_security == "tls":
            client: smtplib.SMTP = smtplib.SMTP_SSL(
                host, port, timeout=timeout, context=ssl.create_default_context()
            )
        else:
            client = smtplib.SMTP(host, port, timeout=timeout)
    with closing(client):
        with _raise_server_errors():
            if settings.smtp_security == "starttls":
                client.starttls(context=ssl.create_default_context())
            client.ehlo_or_helo_if_needed()
            if settings.smtp_user:
                _authenticate(client, settings.smtp_user, settings.smtp_password)
        yield Connection(client, encode_email(parseaddr(settings.mail_from)[1]))
        with suppress(OSError):
            client.quit()


def _authenticate(client: smtplib.SMTP, user: str, password: str) -> None:
    """smtplib encodes credentials as ASCII, where RFC 4616 asks for UTF-8."""
    if (user + password).isascii():
        client.login(user, password)
        return
    has_plain = "PLAIN" in client.esmtp_features.get("auth", "").upper().split()
    reply = client.docmd("AUTH", "PLAIN" if has_plain else "LOGIN")
    for credential in [f"\0{user}\0{password}"] if has_plain else [user, password]:
        if reply[0] == 334:
            reply = client.docmd(base64.b64encode(credential.encode(errors="surrogateescape")).decode())
    _require_success(reply)


def _require_success(reply: tuple[int, bytes]) -> None:
    if not 200 <= reply[0] < 300:
        raise smtplib.SMTPResponseException(*reply)


@contextmanager
def _raise_server_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:  # UnicodeError: a host name that IDNA cannot encode
        raise ServerError(_describe_error(error)) from error


def _describe_error(error: Exception) -> str:
    description = str(error) or type(error).__name__
    if isinstance(error, smtplib.SMTPResponseException):
        reply = error.smtp_error
        description = (
            f"{error.smtp_code} {reply.decode(errors='replace') if isinstance(reply, bytes) else reply}"
        )
    printable = "".join(character if character.isprintable() else " " for character in description)
    return " ".join(printable.split())[:MAX_ERROR_LENGTH]
