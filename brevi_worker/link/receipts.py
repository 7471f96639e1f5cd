"""What each lease spent whose last report may never reach the host. Without one, the host presumes the worst."""

import logging
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from brevi.protocol.frames import MAX_RECEIPTS, Receipt
from brevi.system.files import replace_file

log = logging.getLogger(__name__)

_FILE = TypeAdapter(list[Receipt])


class Receipts:
    """The receipts that the host has yet to acknowledge. They are kept in one file, for the next process."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._by_lease: dict[str, Receipt] = {}
        with suppress(FileNotFoundError, ValidationError):
            self._by_lease = {receipt.lease_id: receipt for receipt in _FILE.validate_json(path.read_bytes())}

    def write(self, lease_id: str, spent_usd: float, *, is_clean: bool) -> None:
        """Make a lease's receipt, or bring it up to date. Its amount never falls, and a clean stop stays clean."""
        if earlier := self._by_lease.get(lease_id):
            spent_usd = max(spent_usd, earlier.spent_usd)
            is_clean = is_clean or earlier.is_clean
        receipt = Receipt(lease_id=lease_id, spent_usd=spent_usd, is_clean=is_clean)
        if receipt != earlier:
            self._by_lease[lease_id] = receipt
            self._save()

    def forget(self, lease_id: str) -> None:
        if self._by_lease.pop(lease_id, None):
            self._save()

    def due(self, held: Container[str]) -> list[Receipt]:
        """Those to send. A receipt ends its lease, so it waits while the lease is held for the sake of its reports."""
        return [receipt for receipt in self._by_lease.values() if receipt.lease_id not in held][-MAX_RECEIPTS:]

    def _save(self) -> None:
        try:
            replace_file(self._path, _FILE.dump_json([*self._by_lease.values()]))
        except OSError as error:
            log.warning("Cannot write %s (%s), so what it holds is kept in memory.", self._path, error.strerror)
