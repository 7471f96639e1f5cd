"""Wall-clock time, for people to read. Deadlines use Trio's clock instead."""

import time
from datetime import UTC, datetime
from functools import lru_cache


def timestamp(*, seconds_ahead: float = 0) -> str:
    """Now, or that many seconds from now, as brevi stores times."""
    second, millisecond = divmod(int((time.time() + seconds_ahead) * 1000), 1000)
    return f"{_whole_second(second)}.{millisecond:03}Z"


def format_time(moment: datetime) -> str:
    """A time in UTC to the millisecond, such as 2027-01-02T13:34:04.000Z. Such texts sort as their times do."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@lru_cache(maxsize=8)
def _whole_second(second: int) -> str:
    """A time's text up to its seconds. One run takes some twenty timestamps, nearly all within the same few."""
    return format_time(datetime.fromtimestamp(second, UTC)).removesuffix(".000Z")
