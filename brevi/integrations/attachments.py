"""The files that a ticket links to: finding them in its text, and downloading them for the agent.

Only the tracker's own storage is ever asked. Fetching any other link would let a ticket aim the host at its private
network.
"""

import base64
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import httpx

from brevi.integrations.http import Service, ServiceError
from brevi.protocol.worker.dispatch import TicketFile

MAX_FILES = 20
MAX_FILE_BYTES = 10 * 2**20
MAX_TOTAL_BYTES = 15 * 2**20
MAX_WARNINGS = 100
MAX_NAME_BYTES = 120

# How a URL may be fetched: with the tracker's token, without it, or not at all.
Access = Literal["token", "public", "elsewhere"]
AccessRule = Callable[[httpx.URL], Access]

_LINK = re.compile(
    r"""(?: (?P<image>!)?\[(?P<label>[^\[\]\n]{0,300})\]\(<? | (?P<tag><img\s[^<>]{0,500}?src=["']) )?
        (?P<url>https?://(?: [^\s<>"'`()\[\]] | \([^\s<>()]{0,20}\) ){1,2000})""",
    re.IGNORECASE | re.VERBOSE,
)
_IMAGE_SIGNATURES = {
    "png": rb"\x89PNG\r\n",
    "jpg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"(?s)RIFF.{4}WEBP",
}
_WEB_PAGE = re.compile(rb"\s*<(?:!doctype html|html)", re.IGNORECASE)
_HAS_EXTENSION = re.compile(r"[^/]\.\w{1,10}$")


@dataclass(frozen=True)
class Attachment:
    """A file that a ticket has, or links to."""

    url: str
    name: str = ""  # what the tracker or the link calls it


@dataclass(frozen=True)
class Downloads:
    """A ticket's downloaded files, and a warning for each that was left out."""

    files: list[TicketFile]
    warnings: list[str]


def find_attachments(texts: Iterable[str], access_to: AccessRule) -> tuple[Attachment, ...]:
    """Each image that these Markdown texts show, and each link of theirs into the tracker's storage, once."""
    found: dict[str, Attachment] = {}
    for text in texts:
        for link in _LINK.finditer(text):
            url = link["url"].rstrip(".,;:!?*")  # a bare one may end a sentence
            if link["image"] or link["tag"] or _is_stored(url, access_to):
                found.setdefault(url, Attachment(url, link["label"] or ""))
    return tuple(found.values())


async def download_attachments(service: Service, attachments: Sequence[Attachment], access_to: AccessRule) -> Downloads:
    """Download as many as the limits allow. A file keeps its name when the ticket gains more."""
    downloads = Downloads([], [])
    room = MAX_TOTAL_BYTES
    for number, attachment in enumerate(attachments, start=1):
        if len(downloads.warnings) == MAX_WARNINGS:
            downloads.warnings.append(f"Left out {len(attachments) - number + 1:,} more files.")
            break
        address = attachment.url.partition("?")[0]  # the query may be a signature
        try:
            if number > MAX_FILES:
                raise ValueError(f"only a ticket's first {MAX_FILES} files are fetched")
            data = await _download(service, httpx.URL(attachment.url), access_to, min(room, MAX_FILE_BYTES))
            name = _file_name(number, attachment, data)
        except (ServiceError, httpx.InvalidURL, ValueError) as error:
            downloads.warnings.append(f"Left out the file {address}: {error}")
        else:
            room -= len(data)
            downloads.files.append(TicketFile(name=name, data=base64.b64encode(data).decode(), url=address))
    return downloads


def _is_stored(url: str, access_to: AccessRule) -> bool:
    try:
        return access_to(httpx.URL(url)) != "elsewhere"
    except (httpx.InvalidURL, ValueError):
        return False


async def _download(service: Service, url: httpx.URL, access_to: AccessRule, limit: int) -> bytes:
    access = access_to(url)
    if access == "elsewhere":
        raise ValueError(f"it is not stored on {service.name}; upload it to the ticket instead")
    return await service.download(url, max_bytes=limit, with_token=access == "token")


def _file_name(number: int, attachment: Attachment, data: bytes) -> str:
    """A safe name that no other file of the ticket has. Raises ValueError if a web page came in its place."""
    for extension, signature in _IMAGE_SIGNATURES.items():
        if re.match(signature, data):
            return f"image-{number}.{extension}"
    in_url = httpx.URL(attachment.url).path.rpartition("/")[2]
    given = in_url if _HAS_EXTENSION.search(in_url) else attachment.name
    if _WEB_PAGE.match(data) and not given.lower().endswith((".html", ".htm")):
        raise ValueError("a web page came in its place, so the credential may have no access to it")
    safe = re.sub(r"[^\w.-]+", "_", given).encode()[-MAX_NAME_BYTES:].decode(errors="ignore")
    return f"{number}-{safe or 'file'}"
