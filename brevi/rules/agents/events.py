"""Reading an agent's JSON events. They come from inside the sandbox, so any field may hold anything."""

import re
from typing import Any

Event = dict[str, Any]


def text_at(event: Event, key: str) -> str:
    value = event.get(key)
    return value if isinstance(value, str) else ""


def object_at(event: Event, key: str) -> Event:
    value = event.get(key)
    return value if isinstance(value, dict) else {}


def objects_at(event: Event, key: str) -> list[Event]:
    value = event.get(key)
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def count_at(event: Event, key: str) -> int:
    value = event.get(key)
    return value if isinstance(value, int) and 0 <= value < 2**40 else 0


def is_session_id(text: str) -> bool:
    """Whether an id that an agent gave is safe in a command line and in a file pattern."""
    return re.fullmatch(r"[0-9A-Za-z][0-9A-Za-z-]{0,63}", text) is not None
