"""Everything a run tells the host goes through here, and so through the redactor."""

from collections.abc import Mapping, Sequence
from types import TracebackType
from typing import Literal, Self

import pydantic_core

from brevi.protocol.work.events import ArtifactEvent, CostEvent, LimitEvent, LogEvent, StatusEvent
from brevi.protocol.work.runs import MAX_ARTIFACT_BYTES, ArtifactRef, CostEntry, LimitInfo, Phase, RunStatus
from brevi.protocol.worker.frames import Patch, RunMemories, UsageSnapshot
from brevi.system.clock import timestamp
from brevi_worker.contract import Reporter
from brevi_worker.redactor import Redactor

MAX_LINE_BYTES = 64 * 2**10
MAX_OUTPUT_BYTES = 16 * 2**20  # of one stream of one command
MAX_AGENT_EVENT_BYTES = 2**20
TAIL_BYTES = 64 * 2**10

Stream = Literal["stdout", "stderr", "system"]
ArtifactType = Literal["screenshot", "recording", "document", "log", "other"]


class RunLog:
    """One lease's reports. Only `room` and `Output.write` wait, so clean-up code may use all the rest."""

    def __init__(self, run_id: str, reporter: Reporter, redactor: Redactor, costs: Sequence[CostEntry] = ()) -> None:
        """`costs` are those of earlier attempts."""
        self.run_id = run_id
        self.redactor = redactor
        self.artifacts: dict[str, ArtifactRef] = {}
        self._reporter = reporter
        self._costs = {entry.id or str(place): entry for place, entry in enumerate(costs)}
        self._candidate: int | None = None

    def system(self, text: str) -> None:
        """A line in brevi's own voice."""
        self.line("system", text)

    def phase(self, phase: Phase, text: str) -> None:
        """The system line that opens a phase."""
        self.line("system", text, phase=phase)

    def line(self, stream: Stream, text: str, *, phase: Phase | None = None) -> None:
        """One or more whole lines. For a command's output, use `output`."""
        data = self.redactor.redact_bytes(text.encode(errors="replace"))
        self._send_lines(stream, _shortened(data, len(data), MAX_LINE_BYTES), phase)

    def output(self, stream: Stream) -> "Output":
        """A sink for one stream of one command: `with log.output("stdout") as out: run(stdout=out.write)`."""
        return Output(self, stream)

    def status(self, status: RunStatus, changes: Patch | None = None) -> None:
        """The status event and its patch, which carries `changes` too."""
        self.patch((changes or Patch()).model_copy(update={"status": status}))
        self._reporter.event(StatusEvent(run_id=self.run_id, ts=timestamp(), status=status).to_json())

    def patch(self, patch: Patch) -> None:
        self._reporter.patch(self.redactor.redact_shape(patch))

    def agent(self, event_json: bytes, steps: Sequence[Mapping[str, object]]) -> None:
        """One JSON line of the agent's own output, whose bytes are passed on, and the steps that were packed of it."""
        event = self.redactor.redact_bytes(event_json)
        plain_steps = pydantic_core.to_json(steps)
        masked_steps = self.redactor.redact_bytes(plain_steps)
        if len(event) > MAX_AGENT_EVENT_BYTES or _is_broken(event_json, event) or _is_broken(plain_steps, masked_steps):
            self._send_lines("stdout", _shortened(event, len(event), MAX_LINE_BYTES))
            return
        mark = {"candidate": self._candidate} if self._candidate else {}
        head = pydantic_core.to_json({"runId": self.run_id, "ts": timestamp(), "type": "agent", **mark})
        self._reporter.event(b'%s,"steps":%s,"event":%s}' % (head[:-1], masked_steps, event.translate(None, b"\r\n")))

    def cost(self, entry: CostEntry) -> None:
        """An execution's last figures: the cost event, and a patch with the run's whole list."""
        self._keep_cost(entry)
        self._reporter.event(CostEvent(run_id=self.run_id, ts=timestamp(), entry=self._costs[_key(entry)]).to_json())
        self.patch(Patch(costs=self.costs))

    def spending(self, entry: CostEntry | None, spent_usd: float) -> None:
        """After each model call: its execution's figures so far, and what the lease has spent."""
        if entry:
            self._keep_cost(entry)
        self.patch(Patch(costs=self.costs, spent_usd=spent_usd))

    def restore_cost(self, entry: CostEntry) -> None:
        """Take up a cost from the journal, unless the host heard later figures of that execution before the kill."""
        heard = self._costs.get(_key(entry))
        if entry not in self.costs and (heard is None or heard.output_tokens <= entry.output_tokens):
            self._keep_cost(entry)

    def _keep_cost(self, entry: CostEntry) -> None:
        """Keep the entry in place of any earlier figures of its execution."""
        self._costs[_key(entry)] = self.redactor.redact_shape(entry)

    @property
    def costs(self) -> list[CostEntry]:
        return list(self._costs.values())

    def report(self, frame: RunMemories | UsageSnapshot) -> None:
        self._reporter.report(self.redactor.redact_shape(frame) if isinstance(frame, RunMemories) else frame)

    def limit(self, limit: LimitInfo) -> None:
        event = LimitEvent(run_id=self.run_id, ts=timestamp(), limit=self.redactor.redact_shape(limit))
        self._reporter.event(event.to_json())

    def artifact(self, name: str, kind: ArtifactType, data: bytes) -> ArtifactRef | None:
        """Send a file and its event, and list it in `artifacts`. One that is too large is noted and left out."""
        if len(data) > MAX_ARTIFACT_BYTES:
            self.system(f"Left out {name}: it is over the {MAX_ARTIFACT_BYTES // 2**20} MiB limit for an artifact.")
            return None
        data = self.redactor.redact_bytes(data)
        artifact = ArtifactRef(name=self.redactor.redact(name), type=kind, size=len(data))
        self.artifacts[artifact.name] = artifact
        self._reporter.artifact(artifact, data)
        self._reporter.event(ArtifactEvent(run_id=self.run_id, ts=timestamp(), artifact=artifact).to_json())
        return artifact

    async def room(self) -> None:
        """Wait while the host is behind."""
        await self._reporter.room()

    def _send_lines(self, stream: Stream, redacted: bytes, phase: Phase | None = None) -> None:
        text = redacted.decode(errors="replace")
        event = LogEvent(
            run_id=self.run_id, ts=timestamp(), stream=stream, text=text, phase=phase, candidate=self._candidate
        )
        self._reporter.event(event.to_json())


class CandidateLog(RunLog):
    """The log of a race's candidate. Its costs and artifacts are the run's; its phases, proof and session are not."""

    _SHARED_FIELDS = frozenset({"costs", "spent_usd", "refused_hosts", "reached"})

    def __init__(self, log: RunLog, number: int) -> None:
        super().__init__(log.run_id, log._reporter, log.redactor)
        self.artifacts = log.artifacts
        self._costs = log._costs
        self._candidate = number

    def line(self, stream: Stream, text: str, *, phase: Phase | None = None) -> None:
        super().line(stream, f"Candidate {self._candidate}: {text}" if stream == "system" else text)

    def status(self, status: RunStatus, changes: Patch | None = None) -> None:
        """The race as a whole is running."""

    def patch(self, patch: Patch) -> None:
        if patch.model_fields_set <= self._SHARED_FIELDS:
            super().patch(patch)


class SilentLog(RunLog):
    """A log that drops everything, for work in the background, whose lines would only confuse the run's log."""

    def __init__(self, log: RunLog) -> None:
        super().__init__(log.run_id, log._reporter, log.redactor)

    def patch(self, patch: Patch) -> None:
        """Nor does it change the run."""

    async def room(self) -> None:
        """It sends nothing, so it need not wait for the host."""

    def _send_lines(self, stream: Stream, redacted: bytes, phase: Phase | None = None) -> None:
        pass


class Lines:
    """Turns a byte stream into whole, redacted lines without their newlines. A longer line than `limit` is cut."""

    def __init__(self, redactor: Redactor, limit: int = MAX_LINE_BYTES) -> None:
        self._stream = redactor.stream()
        self._limit = limit
        self._open_line = bytearray()
        self._open_length = 0

    def feed(self, chunk: bytes) -> list[bytes]:
        return self._split(self._stream.feed(chunk))

    def flush(self) -> list[bytes]:
        lines = self._split(self._stream.flush())
        return [*lines, self._end_line()] if self._open_length else lines

    def _split(self, data: bytes) -> list[bytes]:
        *lines, rest = data.split(b"\n")
        if len(data) > self._limit:
            lines[1:] = [_shortened(line, len(line), self._limit) for line in lines[1:]]
        if lines:
            self._extend_line(lines[0])
            lines[0] = self._end_line()
        self._extend_line(rest)
        return lines

    def _extend_line(self, part: bytes) -> None:
        self._open_line += part[: self._limit - len(self._open_line)]
        self._open_length += len(part)

    def _end_line(self) -> bytes:
        line = _shortened(bytes(self._open_line), self._open_length, self._limit)
        self._open_line = bytearray()
        self._open_length = 0
        return line


class Output:
    """Logs a stream, one event for all the lines of a write. Past MAX_OUTPUT_BYTES only its end is logged."""

    def __init__(self, log: RunLog, stream: Stream) -> None:
        self._log = log
        self._stream: Stream = stream
        self._lines = Lines(log.redactor)
        self._tail = b""
        self._sent = 0
        self._withheld = 0

    @property
    def tail(self) -> str:
        """The last 64 KiB, redacted. Complete once closed."""
        return self._tail.decode(errors="replace").removesuffix("\n")

    async def write(self, chunk: bytes) -> None:
        self.write_lines(self._lines.feed(chunk))
        await self._log.room()

    def write_lines(self, lines: Sequence[bytes]) -> None:
        """Log lines that came out of a `Lines`."""
        if not lines:
            return
        block = b"\n".join(lines)
        self._tail = (self._tail + block + b"\n")[-TAIL_BYTES:]
        if self._sent < MAX_OUTPUT_BYTES:
            self._sent += len(block) + 1
            self._log._send_lines(self._stream, block)
            return
        if not self._withheld:
            self._log.system(f"The {self._stream} is over {MAX_OUTPUT_BYTES // 2**20} MiB; only its end will follow.")
        self._withheld += len(block) + 1

    def close(self) -> None:
        """Log the last, unfinished line, and the end of whatever was withheld."""
        self.write_lines(self._lines.flush())
        if self._withheld:
            end = self._tail[-self._withheld :]
            self._log.system(f"Cut {self._withheld - len(end)} bytes of {self._stream}.")
            self._log._send_lines(self._stream, end.removesuffix(b"\n"))
            self._withheld = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.close()


def _key(entry: CostEntry) -> str:
    return entry.id or entry.model_dump_json()


def _shortened(start: bytes, full_length: int, limit: int) -> bytes:
    """A line of `full_length` bytes that begins with `start`, cut at the limit with a note of how much is missing."""
    return start if full_length <= limit else b"%s [%d bytes cut]" % (start[:limit], full_length - limit)


def _is_broken(original_json: bytes, masked: bytes) -> bool:
    """Whether masking has left something that is no longer JSON, as when a secret stood outside a string."""
    if masked == original_json:
        return False
    try:
        pydantic_core.from_json(masked)
    except ValueError:
        return True
    return False
