"""Email addresses: their stored form, which has a Unicode domain, and their ASCII form for SMTP."""

lazy import email_validator

from scorer.errors import InputError

MAX_LENGTH = 254


def _parse_email(email: str) -> email_validator.ValidatedEmail:
    email = email.strip().lower()
    if len(email) > MAX_LENGTH:
        raise InputError(f"An email address has at most {MAX_LENGTH} characters; got {len(email):,}.")
    if "=?" in email:  # mail programs would decode it as an encoded word
        raise InputError("An email address cannot contain =?.")
    # A site on an intranet has users at domains such as .local, which the library rejects by default.
    email_validator.SPECIAL_USE_DOMAIN_NAMES.clear()
    try:
        return email_validator.validate_email(email, check_deliverability=False, allow_smtputf8=False)
    except email_validator.EmailNotValidError as error:
        raise InputError(f"That is not an email address. {error}") from error


def normalize_email(email: str) -> str:
    return _parse_email(email).normalized


def encode_email(email: str) -> str:
    """Return `email` with its domain in IDNA's ASCII form."""
    return email if email.isascii() else str(_parse_email(email).ascii_email)


def list_email_variants(email: str) -> list[str]:
    """Return the forms in which `email` may be stored, the normalized one first.

    Older accounts may have an ASCII-encoded domain, or an email that no longer passes validation.
    """
    try:
        parsed = _parse_email(email)
    except InputError:
        email = email.strip().lower()
        return [email] if "@" in email and email.isascii() and email.isprintable() else []
    return [parsed.normalized, str(parsed.ascii_email)]
