"""Putting a run's screenshots and recordings where a pull request can show them."""

import hashlib
import hmac
import logging
import secrets
from dataclasses import dataclass, field
from pathlib import Path

import trio

from brevi.integrations.connector import StorageConnector, StorageError
from brevi.protocol.work.runs import ArtifactRef
from brevi.store.store import Store
from brevi.system.files import replace_file

log = logging.getLogger(__name__)

PUBLISH_SECONDS = 120
MAX_FILES = 20
UPLOADS_AT_ONCE = 3
# An agent wrote these files and the bucket is public, so nothing that a browser would run: no SVG, no HTML.
CONTENT_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
    ".mp4": "video/mp4",
    ".webm": "video/webm",
    ".mov": "video/quicktime",
}


@dataclass(frozen=True)
class PublishedEvidence:
    """The files that were uploaded, each with its address, and a warning for those that were not."""

    links: list[tuple[ArtifactRef, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class EvidencePublisher:
    """Publishes a run's media to the connected storage, under names that cannot be guessed."""

    def __init__(self, store: Store, storage: StorageConnector) -> None:
        self._store = store
        self._storage = storage
        self._turns = trio.CapacityLimiter(UPLOADS_AT_ONCE)

    async def publish(self, run_id: str, artifacts: list[ArtifactRef]) -> PublishedEvidence:
        """Upload a run's media. It never raises, and the same files give the same links, so it is safe to repeat."""
        title = self._storage.title
        published = PublishedEvidence()
        media = [artifact for artifact in artifacts if artifact.type in ("screenshot", "recording")]
        if not (self._storage.is_set_up and media):
            return published
        chosen = media[:MAX_FILES]
        urls: dict[str, str] = {}
        problems: dict[str, str] = {}
        with trio.move_on_after(PUBLISH_SECONDS):
            await self._store.caught_up()
            async with trio.open_nursery() as nursery:
                for artifact in chosen:
                    nursery.start_soon(self._try_upload, run_id, artifact.name, urls, problems)
        failed: dict[str, list[str]] = {}
        for artifact in chosen:
            if artifact.name in urls:
                published.links.append((artifact, urls[artifact.name]))
            else:
                problem = problems.get(artifact.name, f"the uploads took over {PUBLISH_SECONDS} s.")
                failed.setdefault(problem, []).append(artifact.name)
        for why, names in failed.items():
            published.warnings.append(f"Did not upload {', '.join(names)} to {title}: {why}")
        if len(media) > MAX_FILES:
            published.warnings.append(f"Only the first {MAX_FILES} of {len(media)} files of evidence go to {title}.")
        return published

    async def _try_upload(self, run_id: str, name: str, urls: dict[str, str], problems: dict[str, str]) -> None:
        path = self._store.run_directory(run_id) / "artifacts" / name
        if not (content_type := CONTENT_TYPES.get(path.suffix.lower())):
            problems[name] = f"only {', '.join(CONTENT_TYPES)} files are published."
            return
        try:
            async with self._turns:
                key = await self._key_for(run_id, path)
                urls[name] = await self._storage.upload(key, path, content_type)
        except StorageError as error:
            problems[name] = str(error)
        except OSError as error:
            problems[name] = f"{error.strerror}."
        except Exception:
            log.exception("Uploading evidence of run %s failed", run_id)
            problems[name] = "brevi met a fault of its own; the host's log has the details."

    async def _key_for(self, run_id: str, path: Path) -> str:
        """A file's name in the storage. It follows the content, since a forge caches an image by its URL."""
        digest = await trio.to_thread.run_sync(lambda: hashlib.sha256(path.read_bytes()).digest())
        return hmac.new(self._secret(), run_id.encode() + digest, "sha256").hexdigest()[:40] + path.suffix.lower()

    def _secret(self) -> bytes:
        """This host's key for the names, which is made at its first use."""
        path = self._store.home / "evidence.key"
        if not path.exists():
            replace_file(path, secrets.token_bytes(32))
        return path.read_bytes()
