import json
import random

import trio

from brevi.protocol.work.events import LogEvent
from brevi.services.runs.log_filing import file_logs_forever
from brevi.store.store import LINGER_SECONDS
from brevi.store.tables.runs import committed_log
from tests.services.rig import Rig
from tests.sockets import STAMP


def texts(lines):
    return [event["text"] for event in map(json.loads, lines.splitlines()) if "text" in event]


async def test_a_log_reads_the_same_before_and_after_its_tail_is_filed(tmp_path, autojump_clock):
    chance = random.Random(7)
    async with Rig(tmp_path).running() as rig, trio.open_nursery() as nursery:
        store = rig.services.store
        history = rig.services.history
        nursery.start_soon(file_logs_forever, store, history)
        written = {await rig.task(): [] for _ in range(10)}
        for number in range(400):
            run_id = chance.choice([*written])
            text = f"{number} " * chance.choice([1, 1, 1, 300, 3000])
            history.add(LogEvent(run_id=run_id, ts=STAMP, stream="stdout", text=text))
            written[run_id].append(text)
            if chance.random() < 0.5:
                newest = await history.read(run_id, after=None, before=10**6, limit=3)
                assert texts(b"".join(newest)) == written[run_id][-3:]
                await trio.sleep(chance.random())
        await trio.sleep(10)
        assert {run_id: texts(store.log_path(run_id).read_bytes()) for run_id in written} == written
        nursery.cancel_scope.cancel()


async def test_what_nothing_waits_for_lands_soon_and_a_wait_does_not_linger(tmp_path, autojump_clock):
    async with Rig(tmp_path).running() as rig:
        store = rig.services.store
        history = rig.services.history
        run_id = await rig.task()
        await trio.sleep(1)
        history.note(run_id, "nobody waits for this")
        await trio.sleep(LINGER_SECONDS / 2)
        assert committed_log(store, run_id) != history.log_of(run_id)
        await trio.sleep(LINGER_SECONDS)
        assert committed_log(store, run_id) == history.log_of(run_id)

        history.note(run_id, "somebody waits for this")
        began = trio.current_time()
        await store.committed()
        assert trio.current_time() == began
        assert committed_log(store, run_id) == history.log_of(run_id)
