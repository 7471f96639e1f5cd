"""What an issue said at the moment it was labelled.

Its author may be anyone, and may edit it afterwards. Only the text that the labeller saw is approved.
"""

from brevi.integrations.github.queries import Actor, Connection
from brevi.protocol.base import Shape


class Label(Shape):
    """A label that an event added."""

    name: str


class Event(Shape):
    """A labelling or a change of title."""

    id: str
    created_at: str
    label: Label | None = None
    actor: Actor | None = None
    previous_title: str | None = None


class Edit(Shape):
    """One version of an issue's body."""

    edited_at: str
    deleted_at: str | None = None
    diff: str | None = None  # despite its name, the whole text after the edit


class Comment(Shape):
    """A comment on an issue."""

    full_database_id: int
    body: str
    is_minimized: bool
    author: Actor | None = None


class IssueHistory(Shape):
    """An issue with its edits and labellings, from which its text at an earlier moment can be told."""

    id: str
    title: str
    body: str
    created_at: str
    last_edited_at: str | None = None
    user_content_edits: Connection[Edit] | None = None
    timeline_items: Connection[Event]
    comments: Connection[Comment]

    def last_labelling(self, label: str) -> Event | None:
        events = reversed(self.timeline_items.items)
        return next((event for event in events if event.label and event.label.name.casefold() == label), None)

    def title_at(self, labelling: Event) -> str:
        events = self.timeline_items.items
        later = events[events.index(labelling) :]
        return next((event.previous_title for event in later if event.previous_title is not None), self.title)

    def body_at(self, labelling: Event) -> str | None:
        """None when it cannot be recovered. An edit in the same second as the labelling counts as later."""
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
