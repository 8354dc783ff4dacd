"""The current time, timestamp formatting and time zone conversion."""

from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from scorer.errors import InputError

ANYWHERE_ON_EARTH = timezone(timedelta(hours=-12), "AoE")


def now() -> datetime:
    return datetime.now(UTC)


def format_timestamp(timestamp: datetime, zone: tzinfo = UTC) -> str:
    """Format as '2 Jan 2027, 15:04 UTC'."""
    local = timestamp.astimezone(zone)
    return f"{local.day} {local:%b %Y, %H:%M %Z}"


def get_zone(zone_name: str) -> tzinfo:
    try:
        return ANYWHERE_ON_EARTH if zone_name == "AoE" else ZoneInfo(zone_name)
    except (KeyError, ValueError, OSError) as error:
        raise InputError(
            f"{zone_name!r} is not a time zone. Use UTC, AoE or one like Asia/Colombo."
        ) from error


def convert_to_utc(zone_name: str, local_time: datetime) -> datetime:
    """Interpret the naive `local_time` in `zone_name`, an IANA name or AoE. Reject an ambiguous time."""
    local = local_time.replace(tzinfo=get_zone(zone_name))
    if not 1970 < local.year < 9000:
        raise InputError(f"The year must be between 1971 and 8999; got {local.year}.")
    if local.utcoffset() != local.replace(fold=1).utcoffset():
        raise InputError(f"Clocks change in {zone_name} at {local:%Y-%m-%d %H:%M}. Give the time in UTC.")
    return local.astimezone(UTC)
