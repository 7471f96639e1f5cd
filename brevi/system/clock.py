"""Wall-clock time, for people to read. Deadlines use Trio's clock instead."""

from datetime import UTC, datetime, timedelta


def timestamp(*, seconds_ahead: float = 0) -> str:
    """Now, or that many seconds from now, as brevi stores times."""
    return format_time(datetime.now(UTC) + timedelta(seconds=seconds_ahead))


def format_time(moment: datetime) -> str:
    """A time in UTC to the millisecond, such as 2027-01-02T13:34:04.000Z. Such texts sort as their times do."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
