"""Which agents and credentials a dispatch carries: in a race, for `exec`, and when a login has expired."""

import json
import time

import pytest

from brevi.integrations.discovery import Found
from brevi.protocol.actors import OPERATOR
from brevi.protocol.settings.config import AgentCredentials
from tests.services.rig import Rig, settle

CONNECTED = {"anthropicApiKey": "claude-key", "codexApiKey": "codex-key", "xaiApiKey": "grok-key", "codexReview": False}
CODEX_WON = [{"number": 1, "agent": "claude", "status": "red"}, {"number": 2, "agent": "codex", "status": "unfinished"}]
CODEX_WON[1]["won"] = True


@pytest.mark.parametrize(
    ("agent", "labels", "line_up"),
    [
        (CONNECTED, ["race:3"], ["claude", "codex", "claude"]),  # the worker has no grok
        (CONNECTED | {"command": "codex"}, ["Race: 2"], ["codex", "claude"]),
        (CONNECTED | {"codexApiKey": ""}, ["race:2"], ["claude", "claude"]),
        (CONNECTED, ["race:2", "agent:codex"], ["codex", "codex"]),
        (CONNECTED | {"command": "exec", "args": ["true"]}, ["race:2"], ["exec", "exec"]),
        (CONNECTED, ["race:2", "plan"], []),
        (CONNECTED, ["race:1"], []),
    ],
)
async def test_the_connected_agents_take_turns(home, autojump_clock, agent, labels, line_up):
    async with Rig(home, agent=agent).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task(labels=labels)
        assert worker.dispatches[run_id]["race"] == line_up


@pytest.mark.parametrize("labels", [["race:9"], ["race:0"], ["race:many"], ["race:2", "race:3"]])
async def test_a_bad_race_label_holds_the_run_and_says_why(home, autojump_clock, labels):
    async with Rig(home).running() as rig:
        worker = await rig.worker()
        run_id = await rig.ticket(labels=labels)
        assert "such as race:3" in rig.run(run_id).queue_reason
        assert worker.dispatches == {}


@pytest.mark.parametrize("cause", ["usage-limit", "login"])
async def test_the_winner_has_the_run_and_its_trouble_is_its_own_agents(home, autojump_clock, cause):
    async with Rig(home, agent=CONNECTED).running() as rig:
        worker = await rig.worker(slots=2)
        raced = await rig.task(labels=["race:2"])
        await worker.patch(raced, result={"race": CODEX_WON})
        await worker.fail(raced, cause)
        other = await rig.task(labels=["race:2"])
        assert rig.run(raced).status == "waiting"
        assert worker.dispatches[other]["race"] == ["claude", "claude"]
        await rig.retry(raced)
        again = worker.dispatches[raced]
        assert again["config"]["agent"]["command"] == "codex"
        assert again["race"] == []
        assert len(again["run"]["race"]) == 2
        assert "claude-key" not in json.dumps(again)


async def test_exec_gets_no_discovered_credential(home, autojump_clock):
    async with Rig(home, agent={"command": "exec", "args": ["true"]}).running() as rig:
        worker = await rig.worker()
        await worker.fail(run_id := await rig.task(), "agent")
        rig.services.controls.retry(run_id, OPERATOR, AgentCredentials(anthropic_api_key="discovered"))
        await settle()
        assert len(worker.dispatches[run_id]["run"]["attempts"]) == 2
        assert "discovered" not in json.dumps(worker.dispatches[run_id])


async def test_a_run_waits_for_an_expired_borrowed_login_to_be_renewed(home, autojump_clock):
    def borrow(token, seconds_left):
        found = Found(AgentCredentials(claude_code_oauth_token=token), "~/.claude", time.time() + seconds_left)
        rig.services.accounts.models.save("anthropic", found, {})

    async with Rig(home, agent={"codexApiKey": "codex-key"}).running() as rig:
        borrow("stale", -1)
        worker = await rig.worker(slots=2)
        held = await rig.task()
        other = await rig.task(labels=["agent:codex"])
        assert "has expired; open `claude`" in rig.run(held).queue_reason
        assert [*worker.dispatches] == [other]
        borrow("fresh", 3600)
        await settle()
        assert worker.dispatches[held]["config"]["agent"]["claudeCodeOauthToken"] == "fresh"
