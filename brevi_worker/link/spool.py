"""One lease's unacknowledged frames, on disk: a line each, exactly as they are sent."""

import errno
import json
import os
from array import array
from bisect import bisect_right
from contextlib import suppress
from pathlib import Path
from typing import Self

from brevi.protocol.worker import codec
from brevi.protocol.worker.frames import LeaseGap
from brevi.system.files import replace_file, sync_directory
from brevi_worker.kernel import memory_file

MAX_SPOOLED_BYTES = 256 * 2**20
COMPACT_AFTER_BYTES = 32 * 2**20


class Spool:
    """Numbers a lease's frames, and keeps each until the host acknowledges it."""

    def __init__(self, path: Path, lease_id: str, run_id: str, capacity: int = MAX_SPOOLED_BYTES) -> None:
        self.lease_id = lease_id
        self.run_id = run_id
        self.is_complete = False
        self._path = path
        self._capacity = capacity
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        self._last_seq = 0
        self._shed = 0  # frames numbered but not kept, since the last line
        # Per unacknowledged line: its number, and where it ends. Offsets count from the first line ever written.
        self._seqs = array("q")
        self._ends = array("q")
        self._file_start = 0  # where the file begins, since compaction drops its start
        self._acked = 0
        self._sent = 0
        self._end = 0

    @classmethod
    def recover(cls, path: Path) -> Self | None:
        """What an earlier process left, up to the first line that a crash cut. None if that is nothing."""
        spool = None
        with path.open("rb") as file, suppress(ValueError, KeyError):
            for line in file:
                if not line.endswith(b"\n"):
                    break
                frame = json.loads(line)
                spool = spool or cls(path, frame["leaseId"], frame["runId"])
                spool._index(frame.get("seq") or frame["throughSeq"], len(line))
                spool.is_complete = frame["type"] == "run-complete"
        return spool

    @property
    def unacked_bytes(self) -> int:
        return self._end - self._acked

    @property
    def has_unsent(self) -> bool:
        return self._sent < self._end

    def add(self, frame: bytes) -> None:
        """Keep a frame that may never be shed. Raises OSError if the disk refuses it, other than for being full."""
        try:
            self._add(frame)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            self._move_to_memory()
            self._add(frame)

    def _move_to_memory(self) -> None:
        """Go on without the disk, so that the host still hears how the run ends. A kill then loses the frames."""
        with memory_file(self._read(self._acked, self._end)) as file:
            memory = os.dup(file.fileno())
        self.close(delete=True)
        self._file = memory
        self._file_start = self._acked

    def _add(self, frame: bytes) -> None:
        self.close_gap()
        self._write(self._last_seq + 1, codec.sequenced(self.lease_id, self.run_id, self._last_seq + 1, frame))

    def add_or_shed(self, frame: bytes) -> None:
        """Keep a frame if there is room, and otherwise only count it."""
        with suppress(OSError):
            if self.unacked_bytes + len(frame) <= self._capacity:
                self._add(frame)
                return
        self._shed += 1

    def close_gap(self) -> None:
        """Write the frame that tells the host how many were shed, if any were."""
        if self._shed:
            through = self._last_seq + self._shed
            gap = LeaseGap(lease_id=self.lease_id, run_id=self.run_id, through_seq=through, dropped=self._shed)
            self._write(through, gap.to_json())
            self._shed = 0

    def sync(self) -> None:
        """Get the file onto the disk. It is safe in a thread, whatever happens to the spool meanwhile."""
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            os.fsync(file.fileno())
            sync_directory(self._path.parent)

    def take(self, most_bytes: int) -> list[bytes]:
        """The next unsent frames: as many as fit, and at least one."""
        first = bisect_right(self._ends, self._sent)
        end = self._ends[max(first, bisect_right(self._ends, self._sent + most_bytes) - 1)]
        frames = self._read(self._sent, end - 1).split(b"\n")
        self._sent = end
        return frames

    def rewind(self) -> None:
        """Have `take` start again from the first unacknowledged frame."""
        self._sent = self._acked

    def trim(self, seq: int) -> None:
        """Forget the frames up to `seq`, which the host has stored."""
        if count := bisect_right(self._seqs, seq):
            self._acked = self._ends[count - 1]
            self._sent = max(self._sent, self._acked)
            del self._seqs[:count], self._ends[:count]
        if self._acked - self._file_start >= max(COMPACT_AFTER_BYTES, self.unacked_bytes):
            with suppress(OSError):  # tried again at the next ack
                self._compact()

    def close(self, *, delete: bool) -> None:
        os.close(self._file)
        if delete:
            self._path.unlink(missing_ok=True)

    def _write(self, seq: int, frame: bytes) -> None:
        line = memoryview(frame + b"\n")
        offset = self._end - self._file_start
        while line:
            written = os.pwrite(self._file, line, offset)
            line = line[written:]
            offset = offset + written
        self._index(seq, len(frame) + 1)

    def _index(self, seq: int, size: int) -> None:
        self._last_seq = seq
        self._end += size
        self._seqs.append(seq)
        self._ends.append(self._end)

    def _read(self, start: int, end: int) -> bytes:
        return os.pread(self._file, end - start, start - self._file_start)

    def _compact(self) -> None:
        replace_file(self._path, self._read(self._acked, self._end))
        os.close(self._file)
        self._file = os.open(self._path, os.O_RDWR)
        self._file_start = self._acked
