"""brevi's own comments on a Jira issue.

A document has no hidden text, and a comment's properties do not come with its issue. So each of these comments ends
in a short line that names brevi and the comment's key. Inside a quotation, that line does not count.
"""

import hashlib
import json
import re

from brevi.integrations.forges.text import shorten
from brevi.integrations.jira.api import JiraApi
from brevi.integrations.jira.from_markdown import from_markdown
from brevi.integrations.jira.shapes import Choice, Comment
from brevi.integrations.jira.to_markdown import Node, children, words_in

MAX_DOCUMENT_CHARS = 32_767  # Jira's limit, held here against the whole JSON
_SIGNATURE = re.compile(r"brevi · [0-9a-f]{8}")
_INTERNAL_NOTE = {"key": "sd.public.comment", "value": {"internal": True}}  # a service desk's customer is not shown it


def is_own(comment: Comment) -> bool:
    """Whether a comment claims to be brevi's. Anyone can copy a signature."""
    return bool(_SIGNATURE.fullmatch(_last_line(comment)))


async def set_comment(api: JiraApi, issue_id: str, key: str, markdown: str) -> str:
    """Create or edit the issue's one comment for `key`, and return its id."""
    me = await api.myself()
    signature = f"brevi · {hashlib.sha256(key.encode()).hexdigest()[:8]}"
    body = {"body": _signed_document(markdown, signature), "properties": [_INTERNAL_NOTE]}
    for comment in await api.comments(issue_id):
        if comment.author and comment.author.account_id == me.account_id and _last_line(comment) == signature:
            await api.write("PUT", f"issue/{issue_id}/comment/{comment.id}", body)
            return comment.id
    return api.service.parse(Choice, await api.write("POST", f"issue/{issue_id}/comment", body)).id


def _signed_document(markdown: str, signature: str) -> Node:
    """The comment's document, shortened until Jira will take it."""
    last_line = {"type": "paragraph", "content": [{"type": "text", "text": signature, "marks": [{"type": "em"}]}]}
    limit = min(len(markdown), MAX_DOCUMENT_CHARS)
    while True:
        document = from_markdown(shorten(markdown, limit))
        document["content"].append(last_line)
        if len(json.dumps(document)) <= MAX_DOCUMENT_CHARS:
            return document
        limit = limit * 3 // 4


def _last_line(comment: Comment) -> str:
    blocks = children(comment.body) if isinstance(comment.body, dict) else []
    if not blocks or blocks[-1].get("type") != "paragraph":
        return ""
    return words_in(blocks[-1]).strip()
