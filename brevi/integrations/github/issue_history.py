"""What an issue said at the moment it was labelled.

Its author may be anyone, and may edit it afterwards. Only the text that the labeller saw is approved.
"""

from brevi.integrations.github.queries import ActorNode, NodePage
from brevi.protocol.base import Shape


class LabelNode(Shape):
    """A label that an event added."""

    name: str


class EventNode(Shape):
    """A labelling or a change of title."""

    id: str
    created_at: str
    label: LabelNode | None = None
    actor: ActorNode | None = None
    previous_title: str | None = None


class EditNode(Shape):
    """One version of an issue's body."""

    edited_at: str
    deleted_at: str | None = None
    diff: str | None = None  # despite its name, the whole text after the edit


class CommentNode(Shape):
    """A comment on an issue."""

    full_database_id: int
    body: str
    is_minimized: bool
    author: ActorNode | None = None


class IssueHistory(Shape):
    """An issue with its edits and labellings, from which its text at an earlier moment can be told."""

    id: str
    title: str
    body: str
    created_at: str
    last_edited_at: str | None = None
    user_content_edits: NodePage[EditNode] | None = None
    timeline_items: NodePage[EventNode]
    comments: NodePage[CommentNode]

    def last_labelling(self, label: str) -> EventNode | None:
        events = reversed(self.timeline_items.items)
        return next((event for event in events if event.label and event.label.name.casefold() == label), None)

    def title_at(self, labelling: EventNode) -> str:
        """The title as it was at that labelling."""
        events = self.timeline_items.items
        later = events[events.index(labelling) :]
        return next((event.previous_title for event in later if event.previous_title is not None), self.title)

    def body_at(self, labelling: EventNode) -> str | None:
        """The body as it was at that labelling, if that can be told. An edit in the same second counts as later."""
        if self.last_edited_at is None or self.last_edited_at < labelling.created_at:
            return self.body
        history = self.user_content_edits
        if history is None or not history.items or history.total_count > len(history.items):
            return None
        # GitHub lists the newest first, and the text as first written last.
        *edits, original = history.items
        seen = next((edit for edit in edits if edit.edited_at < labelling.created_at), None)
        if seen is None and original.edited_at <= labelling.created_at:
            seen = original
        return None if seen is None or seen.deleted_at else seen.diff or ""
