"""Applying a lease's sequenced frames to its run."""

import base64
import logging

import msgspec
from pydantic import TypeAdapter, ValidationError

from brevi.protocol.base import DEFERRED, explain
from brevi.protocol.work.events import RunEvent, StatusEvent
from brevi.protocol.work.runs import MAX_ARTIFACT_BYTES
from brevi.protocol.worker.codec import Frame, read_event_head
from brevi.protocol.worker.frames import (
    LeaseGap,
    RunArtifact,
    RunComplete,
    RunMemories,
    RunPatch,
    SequencedReport,
    UsageSnapshot,
)
from brevi.rules.watermark import LostFrames
from brevi.services.fleet.leases import Lease, Leases
from brevi.services.fleet.run_reports import RunReports
from brevi.services.money.budgets import Budgets
from brevi.services.runs.history import History
from brevi.services.runs.memories import Memories
from brevi.services.runs.writer import Runs
from brevi.store.store import Store
from brevi.store.transcripts import archive_transcript

log = logging.getLogger(__name__)

ACK_EVERY_BYTES = 128 * 2**10
MAX_EVENT_BYTES = 4 * 2**20
MAX_CHANGES_BYTES = 4 * 2**20
MAX_LEASE_ARTIFACT_BYTES = 2**30
ARTIFACT_OVERHEAD_BYTES = 2**17  # counted per file, which bounds their number too
BULKY_TYPES = ("run-artifact", "run-usage-snapshot")  # with limits of their own
APPLIED_TYPES = ("run-patch", "run-memories", "run-complete", *BULKY_TYPES)

_EVENT: TypeAdapter[RunEvent] = TypeAdapter(RunEvent, config=DEFERRED)
REPORT: TypeAdapter[SequencedReport] = TypeAdapter(SequencedReport, config=DEFERRED)


class ReportReader:
    """Puts each lease's frames in order, checks them, and hands each to the service that it is for."""

    def __init__(
        self,
        store: Store,
        runs: Runs,
        leases: Leases,
        history: History,
        budgets: Budgets,
        memories: Memories,
        changes: RunReports,
    ) -> None:
        self._store = store
        self._runs = runs
        self._leases = leases
        self._history = history
        self._budgets = budgets
        self._memories = memories
        self._changes = changes

    def receive(self, lease: Lease, frames: list[Frame]) -> None:
        """Take in frames of this lease, each with a whole-number `seq`."""
        steps: list[Frame | LostFrames] = []
        for frame in frames:
            size = len(frame[1])
            lease.unacked_bytes += size
            steps += lease.order.offer(frame[0].seq, frame, size)
        self._apply(lease, steps)

    def receive_gap(self, lease: Lease, gap: LeaseGap) -> None:
        """Step over frames that the worker says it has shed."""
        # Frames that this host turned away were not shed, and must be replayed before the gap can be crossed.
        if not (lease.was_turned_away and lease.order.missing(gap.through_seq) > gap.dropped):
            self._apply(lease, lease.order.skip(gap.through_seq))

    def _apply(self, lease: Lease, steps: list[Frame | LostFrames]) -> None:
        """Apply frames that are in order, then stage the lease's progress and acknowledge it if that is due."""
        lease.accepted = True
        spent = lease.reservation.row.spent
        events: list[bytes] = []  # gathered, since appending costs per call and not per event
        for step in steps:
            try:
                if not isinstance(step, LostFrames) and step[0].type == "run-event":
                    events.append(self._event_line(lease, step[0].event))
                    continue
                self._flush(lease, events)
                self._apply_other(lease, step)
            except (ValueError, msgspec.DecodeError) as error:
                self._flush(lease, events)
                self._refuse(lease, step, explain(error) if isinstance(error, ValidationError) else str(error))
            except Exception:
                # Its number is used up, so it will not come again: without this, a completion would never be acked.
                log.exception("Could not apply a report of run %s.", lease.run_id)
                self._refuse(lease, step, "the host met a fault of its own")
            if lease.row.ending:
                return
        self._flush(lease, events)
        if steps:
            self._leases.record_progress(lease)
        # A top-up comes in an ack. It follows the progress, and no second ack follows it: either would cue a replay.
        is_topped_up = lease.reservation.row.spent != spent and self._budgets.review(lease.reservation)
        if lease.unacked_bytes >= ACK_EVERY_BYTES and not is_topped_up:
            self._leases.acknowledge(lease)

    def _flush(self, lease: Lease, events: list[bytes]) -> None:
        if events:
            self._history.append(lease.run_id, events.copy())
            events.clear()

    def _event_line(self, lease: Lease, raw: msgspec.Raw) -> bytes:
        """An event as one line of the log. Raises ValueError if it is invalid, or not this run's."""
        line = bytes(raw)
        if len(line) > MAX_EVENT_BYTES:
            raise ValueError(f"the event is over {MAX_EVENT_BYTES // 2**20} MiB")
        head = read_event_head(line)
        if head.run_id != lease.run_id:
            raise ValueError("the event names another run")
        if head.type != "agent" and isinstance(event := _EVENT.validate_json(line), StatusEvent):
            self._history.see_status(lease.run_id, event.status)
        return line.replace(b"\n", b" ")  # in JSON a raw newline can only be spacing

    def _apply_other(self, lease: Lease, step: Frame | LostFrames) -> None:
        """Apply any step but an event. Raises ValueError if it is invalid."""
        if isinstance(step, LostFrames):
            self._history.note(lease.run_id, f"{step.count} reports were lost while the worker was cut off.")
            return
        envelope, text = step
        if envelope.type not in APPLIED_TYPES:
            log.info("Skipped a %.40r frame of run %s.", envelope.type, lease.run_id)
            return
        if envelope.type not in BULKY_TYPES and len(text) > MAX_CHANGES_BYTES:
            raise ValueError(f"the frame is over {MAX_CHANGES_BYTES // 2**20} MiB")
        match REPORT.validate_json(text if isinstance(text, str) else bytes(text)):
            case RunPatch(patch=patch):
                self._changes.patch(lease, patch)
            case RunArtifact() as upload:
                self._store_artifact(lease, upload)
            case RunMemories() as learned:
                self._memories.harvest(self._runs.get(lease.run_id), learned)
            case UsageSnapshot() as snapshot:
                archive_transcript(self._store, snapshot)
            case RunComplete() as completion:
                self._changes.complete(lease, completion)

    def _store_artifact(self, lease: Lease, upload: RunArtifact) -> None:
        data = base64.b64decode(upload.data, validate=True)
        if len(data) > MAX_ARTIFACT_BYTES:
            raise ValueError(f"the artifact is over {MAX_ARTIFACT_BYTES // 2**20} MiB")
        lease.artifact_bytes += len(data) + ARTIFACT_OVERHEAD_BYTES
        if lease.artifact_bytes > MAX_LEASE_ARTIFACT_BYTES:
            raise ValueError(f"the run's artifacts are over {MAX_LEASE_ARTIFACT_BYTES // 2**30} GiB")
        self._history.add_artifact(lease.run_id, upload.artifact.name, data)

    def _refuse(self, lease: Lease, step: Frame | LostFrames, problem: str) -> None:
        """Note that a frame was invalid. It still uses up its number, or it would hold the run forever."""
        self._history.note(lease.run_id, f"A report from the worker was invalid and is lost ({problem[:200]}).")
        if not isinstance(step, LostFrames) and step[0].type == "run-complete":
            self._changes.complete_invalid(lease, problem[:200])
