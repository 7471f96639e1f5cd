"""Fitting a repository's names and a program's words into brevi's own sentences."""

MAX_QUOTED_CHARS = 200


def brief(text: str) -> str:
    """Text fit to quote within a sentence."""
    line = " ".join(text.split())
    return line if len(line) <= MAX_QUOTED_CHARS else line[: MAX_QUOTED_CHARS - 1] + "…"


def some(names: list[str]) -> str:
    """The first five names, and how many more there are."""
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(map(brief, names[:5])) + more


def printable(path: str) -> str:
    """The path with any bytes that are not UTF-8 replaced, since JSON cannot carry those."""
    return path.encode(errors="surrogateescape").decode(errors="replace")
