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

from brevi.rules.lifecycle import progress
from brevi.rules.watermark import Watermark
from brevi.services.fleet.breakers import Breakers
from brevi.services.pulls import deliveries
from brevi.services.pulls.destinations import Destinations
from brevi.services.pulls.merges import Merges
from brevi.store.store import Store
from brevi.system.groups import first_error
from brevi_worker.link.lease import HeldLease
from tests.simulation.world import DISK, EVERYTHING, OUTAGES, PASSING, World

SEEDS = 200
SEEDS_PER_TEST = 100
SITUATIONS = {
    *("completed", "cancelled", "failed", "expired", "interrupted", "shed"),
    *("steered", "question answered", "follow-up", "answered", "merged in a round"),
    *("fetch outage", "push outage", "model outage"),
}


@pytest.fixture
def play(monkeypatch, caplog, contained_faults):
    caplog.set_level(logging.ERROR)
    ids = random.Random()
    monkeypatch.setattr(secrets, "token_bytes", ids.randbytes)  # its other tokens are made of these
    monkeypatch.setattr("brevi.system.ids._SOURCE", ids)
    monkeypatch.setattr(trio._core._run, "_ALLOW_DETERMINISTIC_SCHEDULING", True)

    def play_seed(seed, mishaps=EVERYTHING):
        caplog.clear()
        ids.seed(seed)
        trio._core._run._r.seed(seed)
        with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:  # where an fsync costs nothing
            world = World(seed, Path(directory), mishaps)
            try:
                trio.run(world.play, clock=trio.testing.MockClock(autojump_threshold=0))
                faults = [record.exc_info[1] for record in caplog.records if record.exc_info]
                assert not faults, f"the host met a fault of its own: {faults[0]!r}"
            except Exception as error:
                raise AssertionError(f"seed {seed}: {first_error(error)}") from error
            finally:
                contained_faults.clear()  # they were reported just now, with the seed
        return +Counter(world.ledger.counts)

    return play_seed


@pytest.mark.parametrize("first", range(0, SEEDS, SEEDS_PER_TEST))
def test_no_schedule_of_mishaps_loses_or_doubles_anything(play, first):
    seen = Counter()
    for seed in range(first, first + SEEDS_PER_TEST):
        seen.update(play(seed))
    assert SITUATIONS - seen.keys() == set()


def test_outages_and_clean_stops_cost_a_run_nothing(play):
    seen = Counter()
    for seed in range(20):
        seen.update(play(seed, PASSING))
    assert {"fetch outage", "push outage", "model outage", "interrupted"} <= seen.keys()


def first_seed_that_complains(play, mishaps, complaint, seeds=300):
    complaints = []
    for seed in range(seeds):
        try:
            play(seed, mishaps)
        except AssertionError as error:
            complaints.append(str(error))
            if re.match(rf"seed {seed}: .*({complaint})", complaints[-1]):
                return seed
    pytest.fail(f"Not caught: {complaints[:3]}")


def test_a_gap_does_not_swallow_frames_that_a_full_disk_turned_away(play, monkeypatch):
    """About one schedule in a hundred comes to this, so one is looked for with the fault planted."""
    with monkeypatch.context() as planted:
        planted.setattr(Watermark, "missing", lambda self, through: 0)
        seed = first_seed_that_complains(play, DISK, "follows|went missing", seeds=1000)
    assert play(seed, DISK)["shed"]


def is_any_proof_green(draft):
    return bool(draft.run.proof and draft.run.result and draft.run.proof.status == "green")


def has_connected_forge(destinations, state):
    destination = destinations.of(state)
    return destination is not None and destination.site.account.is_worth_trying


@pytest.mark.parametrize(
    ("owner", "method", "fault", "mishaps", "complaint"),
    [
        (
            Store,
            "after_commit",
            lambda self, callback, **_: callback(),
            ["kill_host"],
            "did not survive the crash|taken back",
        ),
        (HeldLease, "extend", lambda self, ttl_ms: None, ["partition"], "went on past its lease"),
        (
            HeldLease,
            "confirm_lease",
            staticmethod(trio.lowlevel.checkpoint),
            ["revoke", "partition"],
            "allowed to push after",
        ),
        (
            Watermark,
            "offer",
            lambda self, seq, frame, size: setattr(self, "applied", seq) or [frame],
            ["drop"],
            "follows|back",
        ),
        (progress, "_is_adoptable", is_any_proof_green, ["steer", "restart_worker"], "from before its steering"),
        (Destinations, "has_forge", has_connected_forge, ["disconnect_forge"], "has no pull request"),
        (Merges, "see_pull_change", lambda self, change: None, ["follow_up", "merge"], "went on after its merge"),
        (deliveries, "_comment_key", lambda state: secrets.token_hex(8), ["follow_up", "lose_answer"], "appears twice"),
        (Breakers, "judge", lambda self, state, completion: None, OUTAGES, "failed for an outage"),
    ],
    ids=[
        "ack before the commit",
        "no expiry on the worker",
        "no fresh ack before a push",
        "no check for repeats",
        "adopt any green proof",
        "no pull request while disconnected",
        "a merge stops nothing",
        "a new key for each comment",
        "no wait for an outage",
    ],
)
def test_a_planted_fault_is_caught_with_its_seed(play, monkeypatch, owner, method, fault, mishaps, complaint):
    """Each meets only the mishaps that can bring it out, which takes fewer seeds."""
    monkeypatch.setattr(owner, method, fault)
    first_seed_that_complains(play, mishaps, complaint)
