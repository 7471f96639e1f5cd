"""Whether an agent's home still holds a conversation."""

import re
from pathlib import Path


def is_session_id(text: str) -> bool:
    """The id comes from the agent, and goes into a command line and a file pattern."""
    return re.fullmatch(r"[0-9A-Za-z][0-9A-Za-z-]{0,63}", text) is not None


def has_conversation(home: Path | None, pattern: str, session_id: str | None) -> bool:
    """Looks at names only. An agent that was stopped early enough has an id but has saved nothing."""
    if home is None or session_id is None or not is_session_id(session_id):
        return False
    try:
        return any(home.glob(pattern.format(session_id)))
    except OSError:
        return False
