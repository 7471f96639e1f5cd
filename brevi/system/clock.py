"""Wall-clock time, for people to read. Deadlines use Trio's clock instead."""

from datetime import UTC, datetime, timedelta


def timestamp(*, seconds_ahead: float = 0) -> str:
    return format_time(datetime.now(UTC) + timedelta(seconds=seconds_ahead))


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
