"""A machine that is paired again is the worker that it was."""

import pytest

from brevi.services.feeds.broadcast import Broadcast
from brevi.services.fleet.roster import Roster
from brevi.store.store import Store
from brevi_worker.link.credentials import WorkerCredentials


@pytest.fixture
def roster(home):
    with Store(home) as store:
        yield Roster(store, Broadcast())


def pair(roster, machine, name, url="http://127.0.0.1:4400"):
    """Enrol a machine as its worker would. Returns the worker, and what the host was sent."""
    credentials = WorkerCredentials.load(machine, url, roster.mint_pairing_token())
    auth = credentials.auth()
    worker, credential = roster.redeem(auth.token, name, auth.earlier_proof)
    credentials.enrolled(worker.id, credential)
    return worker, auth


async def test_pairing_again_leaves_no_twin_even_at_another_address(roster, tmp_path):
    first, _ = pair(roster, tmp_path, "attic")
    old = WorkerCredentials.load(tmp_path, None, None).auth()
    again, sent = pair(roster, tmp_path, "cellar", "https://host.test:4410")
    assert roster.names() == {first.id: "cellar"}
    assert old.secret not in str(sent.model_dump())
    assert roster.authenticate(old.worker_id, old.secret) is None
    new = WorkerCredentials.load(tmp_path, None, None).auth()
    assert roster.authenticate(new.worker_id, new.secret) is again


async def test_neither_a_namesake_nor_a_clone_of_a_running_worker_takes_its_place(roster, tmp_path):
    first, _ = pair(roster, tmp_path, "attic")
    _, sent = pair(roster, tmp_path, "attic")
    replayed, _ = roster.redeem(roster.mint_pairing_token(), "attic", sent.earlier_proof)
    assert replayed is not first
    first.connection = object()
    clone, _ = pair(roster, tmp_path, "attic")
    assert clone is not first
