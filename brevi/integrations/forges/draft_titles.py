"""The titles of pull requests, on a forge where a prefix makes a draft."""

import re

MAX_TITLE_CHARS = 255


class DraftTitles:
    """One forge's titles. brevi writes `prefix`, and `known` is a pattern for every prefix that the forge takes."""

    def __init__(self, prefix: str, known: str) -> None:
        self._prefix = prefix
        self._known = re.compile(rf"^(?:(?:{known})\s*)+", re.IGNORECASE)

    def is_draft(self, title: str) -> bool:
        return self._known.match(title) is not None

    def plain(self, title: str) -> str:
        """The title without the prefix that makes a draft."""
        return self._known.sub("", title)

    def full(self, title: str, *, is_draft: bool) -> str:
        """The title to send. It leaves room for the prefix, so it is the same in a draft and once ready."""
        room = MAX_TITLE_CHARS - len(self._prefix)
        title = self.plain(" ".join(title.split())) or "Untitled"
        title = title if len(title) <= room else title[: room - 1] + "…"
        return self._prefix + title if is_draft else title
