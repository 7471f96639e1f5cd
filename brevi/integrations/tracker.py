"""The narrow interface between the host and a source of tickets. A `TrackerConnector` hands one out.

**Queueing once.** Store `(ticket.id, revision)` in the transaction that queues the run, and queue no
pair twice. That is all. A revision is computed only from what people did to the ticket, so none of
brevi's writes can change it, and there is nothing to record after a write:

- Linear: a digest of the title, description, labels, project, assignee, people's comments, and the
  ticket's present stay in its state. `updatedAt` cannot serve, as brevi's own comment moves it.
  brevi's moves take a ticket out of the poll; when a person moves it back, that is a new stay.
- GitHub: the id of the event by which someone with write access added the trigger label.

A ticket with a `hold_reason` keeps its revision when its blockers close, so do not store the pair
until it is queued.

**Own comments** are left out of `comments`, and recognised without stored state: on Linear by a
check value inside the id that brevi chose, on GitHub by a hidden marker that opens the body.
"""

import base64
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import httpx

from brevi.integrations.http import Service, ServiceError
from brevi.protocol.dispatch import TicketImage
from brevi.protocol.runs import Ticket

MAX_IMAGES = 10
MAX_IMAGE_BYTES = 5 * 2**20
MAX_TOTAL_IMAGE_BYTES = 15 * 2**20

TicketStage = Literal["started", "in_review"]

_URL = r"(https?://[^\s<>\"')]{1,2000})"
_IMAGE = re.compile(rf"!\[[^\]\n]{{0,300}}\]\(<?{_URL}|<img\s[^<>]{{0,500}}?src=[\"']{_URL}", re.IGNORECASE)
_SIGNATURES = {"png": rb"\x89PNG\r\n", "jpg": rb"\xff\xd8\xff", "gif": rb"GIF8[79]a", "webp": rb"(?s)RIFF.{4}WEBP"}


@dataclass(frozen=True)
class TrackedComment:
    """A trusted person's comment on a ticket."""

    id: str
    author: str
    body: str


@dataclass(frozen=True)
class TrackedTicket:
    """A ticket as a poll found it, with what routing and the prompt need."""

    ticket: Ticket  # `repo` is unset: routing is the host's
    revision: str
    project: str | None = None
    repo_hint: str | None = None  # the key of the repository that a GitHub issue lives in
    comments: tuple[TrackedComment, ...] = ()  # from trusted people, oldest first
    image_urls: tuple[str, ...] = ()


@dataclass(frozen=True)
class Poll:
    """The tickets that wait."""

    tickets: list[TrackedTicket]
    warnings: tuple[str, ...] = ()  # parts that could not be read, such as one repository of several


@dataclass(frozen=True)
class Followed:
    """What has become of tickets whose runs have started."""

    closed: set[str]
    comments: dict[str, tuple[TrackedComment, ...]]  # of the open ones, by ticket


@dataclass(frozen=True)
class Images:
    """A ticket's downloaded images, and a warning for each that was left out."""

    files: list[TicketImage]
    warnings: list[str]


class TicketWriter(Protocol):
    """Both writes are safe to repeat after a crash at any point."""

    async def move(self, ticket_id: str, stage: TicketStage) -> None:
        """Leaves a closed ticket alone, and does nothing where the tracker has no such state."""

    async def complete(self, ticket_id: str, stage: TicketStage) -> None:
        """After a merge: close the ticket, if it is still at the `stage` where brevi put it."""

    async def set_status_comment(self, ticket_id: str, key: str, body: str) -> str:
        """Creates or edits the ticket's one comment for `key` (the run's id), and returns its id."""


class Tracker(TicketWriter, Protocol):
    """Remembers what it last read, so keep one for as long as its settings stand. Raises ServiceError."""

    async def poll(self) -> Poll:
        """Every waiting ticket with the trigger label, held ones included, in no set order."""

    async def read(self, ticket_id: str) -> TrackedTicket | None:
        """One ticket as it now reads, in whatever state. None if it cannot be seen, or its text cannot be trusted."""

    async def closed(self, ticket_ids: Collection[str]) -> set[str]:
        """Those that are known to be closed. One that the credential cannot see is not among them."""

    async def follow(self, ticket_ids: Collection[str]) -> Followed:
        """For tickets that have left the poll. It costs what `closed` does, until one of them changes."""

    async def download_images(self, urls: Sequence[str]) -> Images:
        """Never raises ServiceError: a failed download is a warning."""


def waiting_on(blockers: Sequence[str]) -> str | None:
    return f"Waiting on {', '.join(blockers)}" if blockers else None


def find_image_urls(texts: Iterable[str]) -> tuple[str, ...]:
    found = (match[1] or match[2] for text in texts for match in _IMAGE.finditer(text))
    return tuple(dict.fromkeys(found))


Access = Literal["token", "public", "elsewhere"]


async def download_images(service: Service, urls: Sequence[str], access_to: Callable[[httpx.URL], Access]) -> Images:
    """Fetches from the tracker's own storage only.

    An image elsewhere stays a link: fetching it would let a ticket aim the host at its private network.
    """
    images = Images([], [])
    room = MAX_TOTAL_IMAGE_BYTES
    for number, url in enumerate(urls[:MAX_IMAGES], start=1):
        try:
            data = await _download(service, httpx.URL(url), access_to, min(room, MAX_IMAGE_BYTES))
            name = f"image-{number}.{_extension(data)}"
        except (ServiceError, httpx.InvalidURL, ValueError) as error:
            images.warnings.append(f"Left out the image {url.partition('?')[0]}: {error}")
        else:
            room -= len(data)
            images.files.append(TicketImage(name=name, data=base64.b64encode(data).decode()))
    if len(urls) > MAX_IMAGES:
        images.warnings.append(f"The ticket has {len(urls)} images; only the first {MAX_IMAGES} were fetched")
    return images


async def _download(service: Service, url: httpx.URL, access_to: Callable[[httpx.URL], Access], limit: int) -> bytes:
    access = access_to(url)
    if access == "elsewhere":
        raise ValueError(f"it is not stored on {service.name}; upload it to the ticket instead")
    return await service.download(url, max_bytes=limit, with_token=access == "token")


def _extension(data: bytes) -> str:
    for extension, signature in _SIGNATURES.items():
        if re.match(signature, data):
            return extension
    raise ValueError("it is not a PNG, JPEG, GIF or WebP file")
