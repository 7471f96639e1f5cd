"""/api/notify: where notices go. A URL is a secret, so it only ever travels towards the host."""

from pydantic import Field

from brevi.protocol.base import Shape, Timestamp
from brevi.protocol.settings.config import Trimmed


class NewNotifyUrl(Shape):
    """A request to add one Apprise URL."""

    url: Trimmed = Field(repr=False)


class NotifyUrl(Shape):
    """How one entry of `notify.urls` stands."""

    id: str  # it lasts until the host stops, and says nothing about the URL
    position: int  # from 1
    name: str  # its position and scheme, such as "URL 2 (slack://)"
    waiting: int  # notices that it has yet to take
    last_sent_at: Timestamp | None = None  # since the host started
    problem: str | None = None  # why the last try failed


class NotifyUrls(Shape):
    """Every entry of `notify.urls`, in order."""

    urls: list[NotifyUrl]
