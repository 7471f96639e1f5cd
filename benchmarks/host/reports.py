"""What a played worker says about a run, as JSON that is cheap to make."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from time import perf_counter

import trio

from benchmarks.host.websocket import frame_of
from brevi.system.clock import timestamp

STAMP = "2026-01-01T00:00:00.000Z"
MARK = b"bench-"  # in each event, before its number
_NUMBER = re.compile(MARK + rb"(\d{7})")

_MESSAGE = {
    "id": "msg_01Q7wKc3TnVb8RzH5mJd2LsE",
    "role": "assistant",
    "model": "claude-sonnet-5",
    "content": [
        {"type": "text", "text": 'The "zone" field is dropped when a date recurs.\nI will run the tests.'},
        {
            "type": "tool_use",
            "id": "toolu_01Hs6Yp4Gd9Nf2Bx7Kq3Wt5",
            "name": "Bash",
            "input": {"command": "npm test -- date/recur"},
        },
    ],
    "usage": {"input_tokens": 380, "output_tokens": 74, "cache_read_input_tokens": 21400},
}
_AGENT_EVENT = {
    "type": "assistant",
    "uuid": "bench-%07d",
    "session_id": "0b9d4c71-3e2a-4f68-8a15-c47e92d0f3b6",
    "parent_tool_use_id": None,
    "message": _MESSAGE,
}
# One turn of Claude Code, of the size that the peer was measured with. It takes a run's id and a number.
EVENT = json.dumps({"runId": "%s", "ts": STAMP, "type": "agent", "event": _AGENT_EVENT}, separators=(",", ":"))


def event_numbers(text: bytes) -> list[int]:
    """The numbers of the played events in a log or a message."""
    return [*map(int, _NUMBER.findall(text))]


@dataclass(eq=False)
class Lease:
    """A run that was dispatched to a played worker. Each report that is made of it gets the next `seq`."""

    terms: dict[str, str]  # as the host gave them
    dispatched_at: float = field(default_factory=perf_counter)
    completed_at: float = 0  # when the host acknowledged its last report
    completed: trio.Event = field(default_factory=trio.Event)
    acked: int | None = None  # the `seq` of the host's latest ack
    _reports: int = 0
    _events: int = 0

    @property
    def run_id(self) -> str:
        return self.terms["runId"]

    def whole_run(self, events: int) -> list[bytes]:
        """Every report of a run with this many events. Event `n`, from 0, has the `seq` n + 2."""
        return [self.start(), *(self.event() for _ in range(events)), self.completion()]

    def start(self) -> bytes:
        return self.patch({"status": "running", "startedAt": STAMP})

    def patch(self, changes: dict[str, object]) -> bytes:
        return self._report("run-patch", f'"patch":{json.dumps(changes)}')

    def event(self) -> bytes:
        event = EVENT % (self.run_id, self._events)
        self._events += 1
        return self._report("run-event", f'"event":{event}')

    def completion(self) -> bytes:
        result = '{"summary":"Kept the time zone of a recurring date.","artifacts":[]}'
        return self._report("run-complete", f'"outcome":"completed","finishedAt":"{timestamp()}","result":{result}')

    def _report(self, kind: str, fields: str) -> bytes:
        self._reports += 1
        ids = f'"leaseId":"{self.terms["id"]}","runId":"{self.run_id}"'
        return f'{{"type":"{kind}",{ids},"seq":{self._reports},{fields}}}'.encode()


def frames_of(runs: Iterable[list[bytes]], batch: int) -> list[bytes]:
    """The runs' reports in turn, as those of concurrent runs come, with `batch` of them to a frame."""
    reports = [report for report in chain.from_iterable(zip_longest(*runs)) if report]
    if batch == 1:
        return [*map(frame_of, reports)]
    groups = (b",".join(reports[start : start + batch]) for start in range(0, len(reports), batch))
    return [frame_of(b'{"type":"batch","frames":[%b]}' % group) for group in groups]
