"""The entries of `notify.urls`: adding and removing them, and what each has been told."""

import hashlib
import secrets

from brevi.integrations.notifier import Notifier, check_urls, name_of
from brevi.protocol.errors import ConflictError, NotFoundError
from brevi.protocol.management.notices import NotifyUrl, NotifyUrls
from brevi.protocol.settings.config import Config
from brevi.rules.settings.names import Document
from brevi.rules.settings.patch import patched
from brevi.services.outbox import Outbox
from brevi.services.settings import Settings
from brevi.store.store import Store
from brevi.store.tables.notices import load_told, save_told
from brevi.system.wakeup import Wakeup

KIND_PREFIX = "notice:"  # no forge or tracker can have a colon in its name


class Recipient:
    """One URL. Its queue in the outbox is named after a digest, so the database holds no URL."""

    def __init__(self, store: Store, url: str) -> None:
        self.url = url
        self.kind = KIND_PREFIX + hashlib.sha256(url.encode(errors="replace")).hexdigest()[:16]
        self.id = f"url_{secrets.token_hex(4)}"
        self.position = 0  # in the list, from 1
        self.notifier = Notifier(url)
        self.told: dict[str, str] = {}  # by topic: the last words that it took, while they stand
        self.sending: dict[str, str | None] = {}  # how `told` changes, should the message on its way arrive
        self.problem: str | None = None
        self.last_sent_at: str | None = None
        self.worked = Wakeup()
        self._store = store

    @property
    def name(self) -> str:
        return name_of(self.position, self.url)

    def remember(self, topic: str, words: str | None) -> None:
        """Store what it has been told of a topic, or with None that the topic is over."""
        self.sending.pop(topic, None)
        if words == self.told.get(topic):
            return
        save_told(self._store, self.kind, topic, words)
        if words is None:
            del self.told[topic]
        else:
            self.told[topic] = words


class NoticeUrls:
    """Keeps one `Recipient` for each URL in the settings."""

    def __init__(self, store: Store, settings: Settings, outbox: Outbox) -> None:
        self.all: list[Recipient] = []
        self.changed = Wakeup()
        self._store = store
        self._settings = settings
        self._outbox = outbox
        self.see_settings()
        by_kind = {recipient.kind: recipient for recipient in self.all}
        for told in load_told(store):
            if told.kind in by_kind:
                by_kind[told.kind].told[told.topic] = told.words
            else:  # its URL was removed while no host ran
                save_told(store, told.kind, told.topic, None)

    def see_settings(self) -> None:
        """Follow `notify.urls`. A URL that is gone takes all that was stored for it along."""
        known = {recipient.url: recipient for recipient in self.all}
        self.all = []
        for url in dict.fromkeys(self._urls):
            recipient = known.pop(url, None) or Recipient(self._store, url)
            recipient.position = self._urls.index(url) + 1
            self.all.append(recipient)
        for removed in known.values():
            removed.sending.clear()
            for topic in [*removed.told]:
                removed.remember(topic, None)
        kinds = {recipient.kind for recipient in self.all}
        for kind in self._outbox.kinds():
            if kind.startswith(KIND_PREFIX) and kind not in kinds:
                self._outbox.settle(kind, self._outbox.owed(kind))
        self.changed.notify()

    def view(self) -> NotifyUrls:
        return NotifyUrls(urls=[self._view_of(recipient) for recipient in self.all])

    def problems(self) -> list[str]:
        """A sentence for each URL whose last try failed."""
        return [f"{each.name} is failing. {each.problem}" for each in self.all if each.problem]

    async def check(self, patch: Document) -> None:
        """Raise InvalidError if this change of the settings brings a URL that cannot be used."""
        if "notify" in patch:
            urls = Config.model_validate(patched(self._settings.read(), patch)).notify.urls
            await check_urls({name_of(place, url): url for place, url in enumerate(urls, 1) if url not in self._urls})

    async def add(self, url: str) -> None:
        await check_urls({name_of(len(self._urls) + 1, url): url})
        urls = self._urls_in_file()
        if url in urls:
            raise ConflictError(f"That is already {name_of(urls.index(url) + 1, url)}; nothing was changed.")
        self._settings.update({"notify": {"urls": [*urls, url]}})

    def remove(self, url_id: str) -> str:
        """Remove one URL from the settings, and return the name that it had."""
        for recipient in self.all:
            if recipient.id == url_id:
                others = [url for url in self._urls_in_file() if url != recipient.url]
                self._settings.update({"notify": {"urls": others}})
                return recipient.name
        raise NotFoundError("That URL is no longer in the list; `brevi notify list` shows those that are.")

    @property
    def _urls(self) -> list[str]:
        return self._settings.config.notify.urls

    def _urls_in_file(self) -> list[str]:
        """The URLs with any hand edit of a moment ago, which writing the whole list must not undo."""
        self._settings.reload()
        return self._urls

    def _view_of(self, recipient: Recipient) -> NotifyUrl:
        return NotifyUrl(
            id=recipient.id,
            position=recipient.position,
            name=recipient.name,
            waiting=len(self._outbox.owed(recipient.kind)),
            last_sent_at=recipient.last_sent_at,
            problem=recipient.problem,
        )
