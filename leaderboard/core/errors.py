"""Errors for well-formed requests that cannot be served, each with its HTTP status."""

from scorer.errors import InputError


class Unauthorized(InputError):
    status = 401


class Forbidden(InputError):
    status = 403


class NotFound(InputError):
    status = 404


class Conflict(InputError):
    """The request is well formed, but the competition's state does not allow it."""

    status = 409


class TooManyRequests(InputError):
    status = 429


class ServiceUnavailable(InputError):
    status = 503


def get_http_status(error: InputError) -> int:
    return getattr(error, "status", 422)
