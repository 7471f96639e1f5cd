"""Times as a forge tells them."""

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Annotated

import httpx
from pydantic import AfterValidator


def _in_utc(text: str) -> str:
    """A server writes times in its own zone. In this form, in whole seconds, they also sort as text."""
    return datetime.fromisoformat(text).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")


Time = Annotated[str, AfterValidator(_in_utc)]


def server_now(answer: httpx.Response) -> datetime:
    """When the server gave this answer, by its own clock, which may differ from ours."""
    try:
        return parsedate_to_datetime(answer.headers.get("date", "")).astimezone(UTC)
    except ValueError:
        return datetime.now(UTC)
