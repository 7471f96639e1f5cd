"""Markdown on its way to and from a forge."""

import re
from urllib.parse import quote

from brevi.protocol.management.pulls import MAX_BODY_CHARS

_MARKER_START = "<!-- brevi:"
_CUT_NOTE = "\n\n_Shortened to fit._"
_FENCE = re.compile(r"^ {0,3}(`{3,20}|~{3,20})(.*)$", re.MULTILINE)
# The first branch only steps over a code block, where such a line is shown.
_DEFINITION = re.compile(
    r"^ {0,3}(?P<fence>```|~~~)(?s:.*?)(?:^ {0,3}(?P=fence)|\Z)"
    r"""|^ {0,3}\[(?P<label>[^][\n^]+)\]:[ \t]*\S+(?:[ \t]+["'(].*["')])?[ \t\r]*$""",
    re.MULTILINE,
)
_INVISIBLE = re.compile("[\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e01ef]")
_LONGEST_CLOSING_FENCE = 21


def marker(key: str) -> str:
    """The hidden line that makes a comment brevi's. It opens the body, so that a quotation does not pass it on."""
    return f"{_MARKER_START}{quote(key, safe='').replace('--', '-%2D')} -->\n"


def is_own(body: str) -> bool:
    """Whether a comment claims to be brevi's. Anyone can copy a marker."""
    return body.startswith(_MARKER_START)


def visible(text: str, *, is_markdown: bool = True) -> str:
    """The text without what its readers never saw: HTML comments, unused link definitions, and blank characters.

    Comments in code blocks go too: telling them apart would take the forge's exact parser.
    """
    text = _INVISIBLE.sub("", text)
    if is_markdown:
        text = re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", text)
        used = {label.casefold() for label in re.findall(r"\[([^][\n]+)\]", _DEFINITION.sub("", text))}
        text = _DEFINITION.sub(
            lambda match: match[0] if match["fence"] or match["label"].casefold() in used else "", text
        )
    return text.strip()


def fit_body(text: str) -> str:
    return shorten(text, MAX_BODY_CHARS)


def shorten(text: str, limit: int) -> str:
    """The text within `limit` characters, with a note if it was cut."""
    if len(text) <= limit:
        return text
    kept = text[: limit - len(_CUT_NOTE) - _LONGEST_CLOSING_FENCE]
    return kept + _closing_fence(kept) + _CUT_NOTE


def fenced(code: str, language: str) -> str:
    """A code block that nothing in `code` can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"


def _closing_fence(text: str) -> str:
    """The fence that closes a block left open, which would swallow whatever follows, such as `Fixes #1`."""
    opened = ""
    for fence, rest in _FENCE.findall(text):
        if not opened:
            opened = "" if fence[0] == "`" and "`" in rest else fence
        elif fence.startswith(opened) and not rest.strip():
            opened = ""
    return opened and "\n" + opened
