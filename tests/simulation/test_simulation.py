import logging
import random
import re
import secrets
import tempfile
from collections import Counter
from pathlib import Path

import pytest
import trio
import trio.lowlevel
import trio.testing

from brevi.rules.watermark import Watermark
from brevi.store.store import Store
from brevi.system.groups import first_error
from brevi_worker.link.lease import HeldLease
from tests.simulation.world import World

SEEDS_PER_TEST = 125


@pytest.fixture
def play(monkeypatch, caplog):
    caplog.set_level(logging.CRITICAL)
    ids = random.Random()
    monkeypatch.setattr(secrets, "token_hex", lambda size: ids.randbytes(size).hex())
    monkeypatch.setattr(secrets, "choice", ids.choice)
    monkeypatch.setattr(trio._core._run, "_ALLOW_DETERMINISTIC_SCHEDULING", True)

    def play_seed(seed):
        ids.seed(seed)
        trio._core._run._r.seed(seed)
        with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:  # where an fsync costs nothing
            world = World(seed, Path(directory))
            try:
                trio.run(world.play, clock=trio.testing.MockClock(autojump_threshold=0))
            except Exception as error:
                raise AssertionError(f"seed {seed}: {first_error(error)}") from error
        return world.ledger.counts

    return play_seed


@pytest.mark.parametrize("first", range(0, 1000, SEEDS_PER_TEST))
def test_no_schedule_of_mishaps_loses_or_doubles_anything(play, first):
    seen = Counter()
    for seed in range(first, first + SEEDS_PER_TEST):
        seen.update(play(seed))
    assert {"completed", "cancelled", "expired", "interrupted", "shed"} <= seen.keys()


@pytest.mark.parametrize("seed", [1678, 2037, 5840])
def test_a_gap_does_not_swallow_frames_that_a_full_disk_turned_away(play, seed):
    assert play(seed)["shed"]


@pytest.mark.parametrize(
    ("owner", "method", "fault", "complaint"),
    [
        (Store, "after_commit", lambda self, callback, **_: callback(), "did not survive the crash|taken back"),
        (HeldLease, "extend", lambda self, ttl_ms: None, "went on past its lease"),
        (HeldLease, "confirm_lease", staticmethod(trio.lowlevel.checkpoint), "allowed to push after"),
        (Watermark, "offer", lambda self, seq, frame, size: setattr(self, "applied", seq) or [frame], "follows|back"),
    ],
    ids=["ack before the commit", "no expiry on the worker", "no fresh ack before a push", "no check for repeats"],
)
def test_a_planted_fault_is_caught_with_its_seed(play, monkeypatch, owner, method, fault, complaint):
    monkeypatch.setattr(owner, method, fault)
    complaints = []
    for seed in range(300):
        try:
            play(seed)
        except AssertionError as error:
            complaints.append(str(error))
            if re.match(rf"seed {seed}: .*({complaint})", complaints[-1]):
                return
    pytest.fail(f"Not caught: {complaints[:3]}")
