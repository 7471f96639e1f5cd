"""Markdown on its way to and from GitHub."""

import re
from urllib.parse import quote

from brevi.protocol.pulls import MAX_BODY_CHARS

MAX_TITLE_CHARS = 256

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
    """Hidden by GitHub. It opens the body, so that quoting one of brevi's comments does not pass it on."""
    return f"{_MARKER_START}{quote(key, safe='').replace('--', '-%2D')} -->\n"


def is_own(body: str) -> bool:
    return body.startswith(_MARKER_START)


def visible(text: str, *, is_markdown: bool = True) -> str:
    """Without what its readers never saw: HTML comments, unused link definitions, and characters that show nothing.

    Comments in code blocks go too: telling them apart would take GitHub's exact parser.
    """
    text = _INVISIBLE.sub("", text)
    if is_markdown:
        text = re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", text)
        used = {label.casefold() for label in re.findall(r"\[([^][\n]+)\]", _DEFINITION.sub("", text))}
        text = _DEFINITION.sub(
            lambda match: match[0] if match["fence"] or match["label"].casefold() in used else "", text
        )
    return text.strip()


def fit_title(title: str) -> str:
    title = " ".join(title.split())
    return title if len(title) <= MAX_TITLE_CHARS else title[: MAX_TITLE_CHARS - 1] + "…"


def fit_body(text: str) -> str:
    return shorten(text, MAX_BODY_CHARS)


def shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    kept = text[: limit - len(_CUT_NOTE) - _LONGEST_CLOSING_FENCE]
    return kept + _closing_fence(kept) + _CUT_NOTE


def fenced(code: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"


def _closing_fence(text: str) -> str:
    """A code block left open would swallow whatever follows, such as `Fixes #1`."""
    opened = ""
    for fence, rest in _FENCE.findall(text):
        if not opened:
            opened = "" if fence[0] == "`" and "`" in rest else fence
        elif fence.startswith(opened) and not rest.strip():
            opened = ""
    return opened and "\n" + opened
