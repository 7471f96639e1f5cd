"""The proof and its approval in real Chromium, against a real host with a scripted worker."""

import base64
import re

import pytest
from playwright.sync_api import expect

from tests import proofs
from tests.browser import button, confirm, region, serious_violations, sign_in
from tests.harness import Host
from tests.sockets import Puppet, frame

pytest_plugins = ["tests.browser"]

CONFIG = {"repos": {"web": {"remote": "ssh://git.test/web"}}, "agent": {"command": "exec", "args": ["true"]}}
LOGS = ("check.log", "base.log", "old.log", "without.log")


@pytest.fixture
def host(home):
    with Host(home, CONFIG, local_worker=False) as running:
        yield running


def ended_with(host, sent):
    worker = Puppet(host)
    run_id = host.add_task("Fix the date parser")
    lease = worker.take()
    for seq, name in enumerate(LOGS, 1):
        data = base64.b64encode(f"This is {name}".encode()).decode()
        worker.send(frame(lease, "run-artifact", seq=seq, artifact={"name": name, "type": "log", "size": 0}, data=data))
    worker.complete(lease, len(LOGS) + 1, **sent)
    worker.close()
    return run_id


def test_a_proof_reads_in_order_and_every_trial_has_its_log(page, host):
    sign_in(page, host, f"/runs/{ended_with(host, proofs.green())}/proof")
    proof = region(page, "Proof")
    order = ["Verified", proofs.SUMMARY, ".env", "test_two_digit_year", "dump.bin", "316 tests.*Passed"]
    expect(proof).to_contain_text(re.compile(".*".join(order)))
    expect(proof.get_by_text(proofs.OLD_FAILURE)).to_be_visible()
    expect(proof.get_by_text("test_leap[0]")).to_be_hidden()
    expect(proof).not_to_contain_text("Fails without the change, passes with it")
    for check in proof.get_by_text("pytest -q").all():
        check.click()
    for name in LOGS:
        expect(proof.get_by_text(f"This is {name}")).to_be_visible()
    assert serious_violations(page) == []


def test_a_stored_proof_still_reads(page, host):
    sign_in(page, host, f"/runs/{ended_with(host, proofs.stored())}/proof")
    expect(region(page, "Proof")).to_contain_text(re.compile("Verified.*Fails without the change, passes with it"))


def test_a_weakened_change_needs_a_person_who_accepts_it(page, host):
    run_id = ended_with(host, proofs.weakened())
    sign_in(page, host)
    page.get_by_role("main").get_by_role("link").filter(has_text="Weakened, to approve").click()
    expect(region(page, "Proof")).to_contain_text("<img src=x onerror=alert(1)>")
    button(page, "Approve change").click()
    confirm(page, "Approve")
    expect(region(page, "Proof")).to_contain_text("Weakened, and accepted by a person")
    assert host.run(run_id)["status"] == "completed"
