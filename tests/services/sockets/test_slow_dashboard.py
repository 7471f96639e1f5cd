"""A dashboard that reads slowly, or not at all, costs the workers nothing and the host little."""

import json

import pytest
import trio

from brevi.services.feeds import subscriber
from brevi.services.sockets.dashboard import serve_dashboard
from tests.services.rig import Rig
from tests.sockets import STAMP

QUEUE_BYTES = 10_000


@pytest.fixture(autouse=True)
def _small_queue(monkeypatch):
    monkeypatch.setattr(subscriber, "MAX_QUEUED_BYTES", QUEUE_BYTES)


class Reader:
    """A dashboard's channel, on which each write takes `seconds` and waits while the reader is paused."""

    def __init__(self, rig, seconds=0):
        self.heard = []
        self.writes = 0
        self.is_dropped = False
        self.is_reading = trio.Event()
        self._seconds = seconds
        self._requests, self._requested = trio.open_memory_channel(10)
        rig.nursery.start_soon(self._serve, rig.services)

    async def _serve(self, services):
        await serve_dashboard(services, self, batches=False, newest=0, is_admin=True)
        self.is_dropped = True

    async def send_in_parts(self, parts):
        self.heard.append(json.loads(b"".join(parts)))

    async def send_all(self, messages):
        await self.is_reading.wait()
        await trio.sleep(self._seconds)
        self.heard += map(json.loads, messages)
        self.writes += 1

    async def receive(self):
        return await self._requested.receive()

    def subscribe(self, run_id):
        self._requests.send_nowait(json.dumps({"type": "subscribe", "runId": run_id}))

    def of_type(self, kind):
        return [message for message in self.heard if message["type"] == kind]

    def lines(self, run_id):
        return {each["n"]: each["event"] for each in self.of_type("run-event") if each["event"]["runId"] == run_id}


async def print_lines(worker, run_id, count):
    for number in range(count):
        event = {"runId": run_id, "ts": STAMP, "type": "log", "stream": "stdout", "text": f"{number:01000}"}
        await worker.report(run_id, "run-event", event=event)


@pytest.mark.parametrize("is_stopped", [False, True], ids=["slow", "stopped"])
async def test_it_delays_no_report_and_gets_every_line_in_the_end(tmp_path, autojump_clock, is_stopped):
    async with Rig(tmp_path).running() as rig:
        worker = await rig.worker(slots=2)
        reader = Reader(rig, seconds=0.5)
        if not is_stopped:
            reader.is_reading.set()
        await trio.sleep(1)
        run_ids = [await rig.task(), await rig.task()]
        for run_id in run_ids:
            await print_lines(worker, run_id, 100)
            await worker.complete(run_id)
        assert len(worker.frames("run-complete-ack")) == 2
        assert not reader.of_type("run-event"), "all that happened within its first write"

        await trio.sleep(600)
        reader.is_reading.set()
        await trio.sleep(60)
        stored = {run_id: [*map(json.loads, rig.console(run_id).splitlines())] for run_id in run_ids}
        for run_id in run_ids:
            assert [*reader.lines(run_id).items()] == [*enumerate(stored[run_id], 1)]
        assert len(reader.of_type("run-event")) == sum(map(len, stored.values())), "none came twice"
        newest = {message["run"]["id"]: message["run"]["status"] for message in reader.of_type("run-updated")}
        assert newest == dict.fromkeys(run_ids, "completed")


async def test_one_that_is_behind_gets_only_a_runs_newest_state_and_the_events_that_it_still_follows(
    tmp_path, autojump_clock
):
    async with Rig(tmp_path).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        reader = Reader(rig)
        await print_lines(worker, run_id, 50)
        for number in range(20):
            await worker.patch(run_id, agentSessionId=f"session-{number}")
        reader.subscribe("none")
        await trio.sleep(1)
        reader.is_reading.set()
        await trio.sleep(1)
        assert [message["run"]["agentSessionId"] for message in reader.of_type("run-updated")] == ["session-19"]
        assert 0 < len(reader.lines(run_id)) < 15


@pytest.mark.parametrize(("limit", "value"), [("MAX_MISSED_RUNS", 5), ("MAX_NEWEST_BYTES", 5000)])
async def test_one_that_is_owed_too_much_is_hung_up_on(tmp_path, autojump_clock, monkeypatch, limit, value):
    monkeypatch.setattr(subscriber, limit, value)
    async with Rig(tmp_path).running() as rig:
        reader = Reader(rig)
        for _ in range(40):
            await rig.task()
        assert reader.is_dropped
        assert not rig.services.broadcast.subscribers


async def test_a_log_that_lost_what_a_dashboard_missed_is_given_up_on(tmp_path, autojump_clock):
    async with Rig(tmp_path).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        reader = Reader(rig)
        await print_lines(worker, run_id, 50)
        await trio.sleep(1)
        rig.services.store.log_path(run_id).write_bytes(b"")
        reader.is_reading.set()
        await trio.sleep(1)
        await print_lines(worker, run_id, 1)
        assert max(reader.lines(run_id)) == rig.services.history.log_of(run_id).lines


async def test_a_large_fleet_is_listed_less_often_and_in_the_end_as_it_is(tmp_path, autojump_clock):
    async with Rig(tmp_path).running() as rig:
        roster = rig.services.roster
        for number in range(500):
            worker, _ = roster.admit(f"worker {number}")
        reader = Reader(rig)
        reader.is_reading.set()
        for number in range(10):
            await trio.sleep(0.1)
            roster.rename(worker.id, f"name {number}")
        await trio.sleep(5)
        assert len(reader.of_type("workers")) <= 3
        assert reader.of_type("workers")[-1]["workers"][-1]["name"] == "name 9"


async def test_many_dashboards_get_a_stream_of_changes_in_few_writes(tmp_path, autojump_clock):
    async with Rig(tmp_path).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        readers = [Reader(rig) for _ in range(50)]
        for reader in readers:
            reader.is_reading.set()
        await trio.sleep(1)
        for number in range(10):
            await worker.patch(run_id, agentSessionId=f"session-{number}")
        await trio.sleep(0.5)
        assert {(len(reader.of_type("run-updated")), reader.writes) for reader in readers} == {(10, 2)}
