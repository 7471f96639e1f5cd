"""Atlassian's document format, read into Markdown.

Text stays text: what would be markup in Markdown is escaped, and nothing else is, so that names of files and tests
read as they were typed. A node of an unknown type gives whatever text it holds.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import groupby
from typing import Any
from urllib.parse import quote

from brevi.integrations.forges.text import fenced, visible

Node = dict[str, Any]

MAX_DEPTH = 40
_INLINE_TYPES = ("text", "hardBreak", "mention", "emoji", "date", "status", "inlineCard", "mediaInline", "placeholder")
_LIST_TYPES = ("bulletList", "orderedList", "taskList", "decisionList")
_DELIMITERS = {"strike": "~~", "em": "*", "strong": "**"}
_MARKUP = re.compile(
    r"""` | \\(?![^\W_]) | ~(?=~) | (?<=~)~
      | (?<![ ])\* | \*(?![ ])                      # but for a star between spaces
      | (?<![^\W_])_ | _(?![^\W_])                  # but for an underscore inside a word
      | <(?=[^\s=]) | &(?=\#?\w+;) | (?<=\])[(:]    # a tag, an entity, a link's target""",
    re.VERBOSE,
)
_BLOCK_START = re.compile(r"^(?:\d{1,9}(?=[.)](?: |$))|(?=#{1,6}(?: |$)|>|[-+*](?: |$)|[-=:| ]*[-=][-=:| ]*$))")


def to_markdown(document: object, link_to_file: Callable[[str], str]) -> str:
    """`link_to_file` gives the address of the attachment that has a name."""
    if isinstance(document, str):
        document = {"content": [{"type": "text", "text": document}]}
    if not isinstance(document, dict):
        return ""
    return visible(_Reader(link_to_file).blocks(document, 0), is_markdown=False)


def words_in(document: object) -> str:
    """A document's text and addresses. Unlike its Markdown, this does not depend on brevi's version."""
    words: list[str] = []
    left = [document] if isinstance(document, dict) else []
    while left:
        node = left.pop()
        words += [_text(node), _attribute(node, "url"), _attribute(node, "href")]
        left += reversed([*children(node, "marks"), *children(node)])
    return "".join(words)


def children(node: Node, key: str = "content") -> list[Node]:
    content = node.get(key)
    return [child for child in content if isinstance(child, dict)] if isinstance(content, list) else []


class _Reader:
    """Turns one document's nodes into Markdown."""

    def __init__(self, link_to_file: Callable[[str], str]) -> None:
        self._link_to_file = link_to_file

    def blocks(self, parent: Node, depth: int) -> str:
        """What a node holds, as blocks."""
        if depth > MAX_DEPTH:
            return _as_paragraph(_escape(words_in(parent)))
        parts: list[str] = []
        for is_inline, nodes in groupby(children(parent), lambda node: node.get("type") in _INLINE_TYPES):
            if is_inline:
                parts.append(_as_paragraph(self._inline([*nodes])))
            else:
                parts += [self._block(node, depth + 1) for node in nodes]
        return "\n\n".join(filter(None, parts))

    def _block(self, node: Node, depth: int) -> str:
        kind = node.get("type")
        if kind in _LIST_TYPES and depth <= MAX_DEPTH:
            return "\n".join(self._items(node, depth))
        match kind:
            case "heading":
                title = " ".join(self._inline(children(node)).split())
                return title and f"{'#' * min(max(_number(node, 'level'), 1), 6)} {title}"
            case "codeBlock":
                language = re.sub(r"[^\w+#-]", "", _attribute(node, "language"))
                return fenced("".join(map(_text, children(node))), language)
            case "blockquote" | "panel":
                return "\n".join(f"> {line}" if line else ">" for line in self.blocks(node, depth).splitlines())
            case "rule":
                return "---"
            case "table":
                return self._table(node, depth)
            case "media":
                return self._media(node)
            case "blockCard" | "embedCard":
                return _autolink(_attribute(node, "url"))
            case "expand" | "nestedExpand":
                title = _emphasised(_escape(_attribute(node, "title")), "**")
                return f"{title}\n\n{self.blocks(node, depth)}".strip()
        return self.blocks(node, depth)

    def _items(self, node: Node, depth: int) -> Iterator[str]:
        for number, item in enumerate(children(node), start=_number(node, "order")):
            if item.get("type") in _LIST_TYPES:  # a nested task list stands beside the item that it belongs to
                yield "  " + _indented(self._block(item, depth + 1), 2)
                continue
            bullet = f"{number}. " if node["type"] == "orderedList" else "- "
            box = {"TODO": "[ ] ", "DONE": "[x] "}.get(_attribute(item, "state"), "")
            yield bullet + box + _indented(self.blocks(item, depth + 1), len(bullet))

    def _table(self, node: Node, depth: int) -> str:
        """Markdown has no table without a header, and no cell of several lines."""
        rows = [[self._cell(cell, depth) for cell in children(row)] for row in children(node)]
        width = max(map(len, rows), default=0)
        if not width:
            return ""
        rows.insert(1, ["---"] * width)
        return "\n".join("| " + " | ".join(row + [""] * (width - len(row))) + " |" for row in rows)

    def _cell(self, cell: Node, depth: int) -> str:
        return re.sub(r" *\n+", "<br>", self.blocks(cell, depth + 1)).replace("|", "\\|")

    def _inline(self, nodes: list[Node]) -> str:
        """Neighbours that look the same are joined first, or markup could hide in the seam between two."""
        parts: list[str] = []
        for style, run in groupby(nodes, _style_of):
            if style is None:
                parts += map(self._widget, run)
            else:
                parts.append(_styled("".join(map(_text, run)), *style))
        return "".join(parts)

    def _widget(self, node: Node) -> str:
        """An inline node that is not text."""
        match node["type"]:
            case "hardBreak":
                return "\n"
            case "inlineCard":
                return _autolink(_attribute(node, "url"))
            case "mediaInline":
                return self._media(node)
            case "date":
                with suppress(ValueError, OverflowError, OSError):
                    return datetime.fromtimestamp(int(_attribute(node, "timestamp")) / 1000, UTC).date().isoformat()
                return ""
            case "placeholder":  # a template's hint, which a reader is not shown
                return ""
            case "mention":
                return _escape(_attribute(node, "text") or "@someone")
        return _escape(_attribute(node, "text") or _attribute(node, "shortName"))

    def _media(self, node: Node) -> str:
        """A document knows an attachment only by an id that the API does not give out, and mostly by its name."""
        name = _attribute(node, "alt")
        return "!" + _link(_escape(name or "attachment"), _attribute(node, "url") or self._link_to_file(name))


def _style_of(node: Node) -> tuple[frozenset[str], str] | None:
    """A text node's marks that Markdown has, and its link. None for any other node."""
    if node.get("type") != "text":
        return None
    marks = {str(mark.get("type")): mark for mark in children(node, "marks")}
    return frozenset(marks.keys() & {"code", *_DELIMITERS}), _attribute(marks.get("link", {}), "href")


def _styled(text: str, marks: frozenset[str], address: str) -> str:
    if address and text == address:
        return _autolink(address)
    text = _code_span(text) if "code" in marks else _escape(text)
    for mark, delimiter in _DELIMITERS.items():
        if mark in marks:
            text = _emphasised(text, delimiter)
    if not address:
        return text
    return f"[{text}]({_safe_url(address)})" if "code" in marks else _link(text, address)


def _emphasised(text: str, delimiter: str) -> str:
    """Markdown's emphasis may not begin or end with a space."""
    core = text.strip()
    return text.replace(core, f"{delimiter}{core}{delimiter}", 1) if core else text


def _code_span(code: str) -> str:
    ticks = "`" * (1 + max(map(len, re.findall("`+", code)), default=0))
    padding = " " if "`" in code else ""
    return ticks + padding + code.replace("\n", " ") + padding + ticks


def _link(label: str, address: str) -> str:
    label = re.sub(r"[][]", r"\\\g<0>", label)
    return f"[{label}]({_safe_url(address)})"


def _autolink(address: str) -> str:
    return f"<{_safe_url(address)}>" if re.match(r"https?://", address) else _escape(address)


def _safe_url(address: str) -> str:
    return re.sub(r"[\s<>()\\]", lambda character: quote(character[0]), address)


def _escape(text: str) -> str:
    # Blank characters go first: taking one out later could join two harmless characters into markup.
    shown = visible(f".{text}.", is_markdown=False)[1:-1]
    return _MARKUP.sub(r"\\\g<0>", shown)


def _as_paragraph(text: str) -> str:
    """Inline Markdown, with no line that would open a block of another kind."""
    lines = [_BLOCK_START.sub(r"\g<0>\\", line.strip()) for line in text.splitlines()]
    return "  \n".join(filter(None, lines))


def _indented(text: str, width: int) -> str:
    """All but its first line."""
    return re.sub(r"\n(?=.)", "\n" + " " * width, text)


def _text(node: Node) -> str:
    text = node.get("text")
    return text if isinstance(text, str) else ""


def _attribute(node: Node, name: str) -> str:
    attributes = node.get("attrs")
    value = attributes.get(name) if isinstance(attributes, dict) else None
    return "" if value is None else str(value)


def _number(node: Node, name: str) -> int:
    """A heading's level or a list's start, which is 1 unless the node says otherwise."""
    digits = re.match(r"[0-9]{1,8}", _attribute(node, name))
    return int(digits[0]) if digits else 1
