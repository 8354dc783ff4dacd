"""Configure the server's log: one line for each event on standard error, with secrets redacted."""

import logging
import re

# Tokens, one-time links and team invitations have 48 or 32 hex digits. Checksums have 64, and are kept.
_SECRET = re.compile(r"(?<![0-9a-f])[0-9a-f]{32,52}(?![0-9a-f])")


class _RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _SECRET.sub("[secret]", super().format(record))


def configure_logging() -> None:
    formatter = _RedactingFormatter(
        "[%(asctime)s] [%(process)d] [%(levelname)s] %(message)s", "%Y-%m-%d %H:%M:%S %z"
    )
    logging.basicConfig()
    logging.getLogger("leaderboard").setLevel(logging.INFO)
    for name, level in (("error", logging.WARNING), ("access", logging.INFO)):
        logger = logging.getLogger(
            f"uvicorn.{name}"
        )  # writes to gunicorn's --error-logfile and --access-logfile
        logger.handlers, logger.propagate = logging.getLogger(f"gunicorn.{name}").handlers, False
        logger.setLevel(level)
    for name in ("root", "leaderboard", "gunicorn.error", "gunicorn.access"):
        for handler in logging.getLogger(name).handlers:
            handler.setFormatter(formatter)
