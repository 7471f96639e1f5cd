"""What each lease or terminal has spent, on disk, for when its last report never reaches the host.

Without a receipt the host presumes the worst. So each has a file of its own from its lease's start, which keeps its
size and is overwritten in place. That needs no free space, and one sector is never half written.
"""

import logging
import os
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import trio
from pydantic import ValidationError

from brevi.protocol.worker.frames import MAX_RECEIPTS, Receipt
from brevi.system.files import sync_directory
from brevi_worker.controls import Allowance

log = logging.getLogger(__name__)

FILE_BYTES = 512


class Receipts:
    """The receipts that the host has yet to acknowledge. Whatever an earlier process last wrote is final."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._final: dict[str, Receipt] = {}
        directory.mkdir(exist_ok=True)
        for path in sorted(directory.iterdir()):
            try:
                self._final[path.name] = Receipt.model_validate_json(path.read_bytes())
            except ValidationError:
                path.unlink()

    def open(self, lease_id: str) -> None:
        """Give a new lease its file. Raises OSError."""
        self._write(Receipt(lease_id=lease_id, spent_usd=0), os.O_CREAT)

    def update(self, receipt: Receipt) -> None:
        """Write what the next process is to tell the host, should this one be killed now."""
        try:
            self._write(receipt)
        except FileNotFoundError:
            pass  # the host is done with the lease, or an earlier write failed
        except OSError as error:
            log.warning("Cannot write a receipt in %s (%s), so it is kept in memory.", self._directory, error.strerror)
            self._delete(receipt.lease_id)  # it says too little

    def finish(self, receipt: Receipt) -> None:
        """Write the last word on a lease, which makes it due."""
        self.update(receipt)
        self._final[receipt.lease_id] = receipt

    @contextmanager
    def kept_for_terminal(self, attach_id: str, allowance: Allowance) -> Iterator[None]:
        """Keep a receipt of what the block spends. A terminal opens even if the disk has no room for one."""

        def receipt() -> Receipt:
            return Receipt(lease_id=attach_id, spent_usd=allowance.at_stake_usd)

        with suppress(OSError):
            self.open(attach_id)
        allowance.record = lambda: self.update(receipt())
        allowance.sync_record = partial(trio.to_thread.run_sync, self.sync, attach_id)
        try:
            yield
        finally:
            self.finish(receipt())

    def sync(self, lease_id: str) -> None:
        """Get a receipt onto the disk, so that it outlasts a crash of the machine. It is safe in a thread."""
        with suppress(OSError), (self._directory / lease_id).open("rb") as file:
            os.fdatasync(file.fileno())
            sync_directory(self._directory)

    def forget(self, lease_id: str) -> None:
        self._final.pop(lease_id, None)
        self._delete(lease_id)

    def due(self, held: Container[str]) -> list[Receipt]:
        """Those to send. A receipt ends its lease, so it waits while the lease is held for the sake of its reports."""
        return [receipt for receipt in self._final.values() if receipt.lease_id not in held][-MAX_RECEIPTS:]

    def _write(self, receipt: Receipt, flags: int = 0) -> None:
        descriptor = os.open(self._directory / receipt.lease_id, os.O_WRONLY | flags, 0o600)
        with os.fdopen(descriptor, "wb") as file:
            file.write(receipt.to_json().ljust(FILE_BYTES))

    def _delete(self, lease_id: str) -> None:
        with suppress(OSError):
            (self._directory / lease_id).unlink()
