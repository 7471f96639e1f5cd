"""A Claude subscription at each of the host's doors, and a company's access as it is saved, shown and sent."""

import json
import time

import pytest
import trio

from brevi.integrations.discovery import Found, discover
from brevi.protocol.actors import OPERATOR
from brevi.protocol.errors import InvalidError
from brevi.protocol.management.connect import ConnectRequest
from brevi.protocol.settings.config import AgentConfig, AgentCredentials, Config
from brevi.protocol.v1.tasks import RunOrder
from brevi.rules.scheduling.labels import LabelChoices
from brevi.rules.scheduling.orders import agent_for
from brevi.rules.settings.secrets import run_secrets
from tests.doubles.model_keys import ModelKeysDouble
from tests.logins import log_in_to_claude
from tests.repos import write_files
from tests.services.accounts.test_connect_timing import services
from tests.services.rig import Rig, settle

TOKEN = "sk-ant-oat01-good-plan"
STORED = {"claudeCodeOauthToken": TOKEN}  # as 0.1.0 left it
CHOSEN = STORED | {"claudeSubscription": "chosen"}
THE_STEP = "`brevi connect claude --subscription`"


@pytest.fixture
def models():
    with ModelKeysDouble() as double:
        yield double


def notice_of(connect):
    return next(each.subscription_notice for each in connect.offered() if each.name == "anthropic")


async def start(connect, home, request=(), **variables):
    request = ConnectRequest(environment={"HOME": str(home), **variables}, **dict(request))
    return await connect.start("claude", request, 0)


@pytest.mark.parametrize("variable", ["CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"])
async def test_connect_leads_to_a_key_whatever_subscription_is_at_hand(home, models, variable):
    log_in_to_claude(home, TOKEN)
    accounts, connect = services(home, {"agent": models.settings})
    step = await start(connect, home, **{variable: TOKEN})
    assert step.status == "manual"
    assert "make an API key" in step.reason
    for pasted in (TOKEN, f"Bearer {TOKEN}"):
        result = (await connect.credentials.update({"anthropicApiKey": pasted})).results["anthropic"]
        assert not result.ok
        assert THE_STEP in result.detail
    assert accounts.statuses()["anthropic"].state == "disconnected"
    assert models.requests == []


async def test_it_is_taken_only_with_the_notice_and_the_choice_ends_with_it(home, models):
    accounts, connect = services(home, {"agent": models.settings})
    for request in ({"subscription_token": TOKEN}, {"accepted_notice": "yes", "subscription_token": TOKEN}):
        with pytest.raises(InvalidError, match="subscriptionNotice"):
            await start(connect, home, request)
    with pytest.raises(InvalidError, match="cannot be changed here"):
        connect._settings.update({"agent": {"claudeSubscription": "chosen"}})
    assert models.requests == []

    agreed = {"accepted_notice": notice_of(connect)}
    assert "Found no Claude subscription" in (await start(connect, home, agreed, ANTHROPIC_API_KEY="good")).reason
    assert "rejected" in (await start(connect, home, agreed | {"subscription_token": "sk-ant-oat01-bad"})).reason
    assert accounts.config.agent.claude_subscription == ""
    assert "not checked" in (await start(connect, home, agreed | {"subscription_token": "sk-ant-oat-unlisted"})).detail
    assert (await start(connect, home, agreed, CLAUDE_CODE_OAUTH_TOKEN=TOKEN)).status == "connected"
    assert accounts.config.agent.claude_code_oauth_token == TOKEN
    assert accounts.config.agent.claude_subscription == "chosen"
    await connect.credentials.update({"anthropicApiKey": ""})
    assert accounts.config.agent.claude_subscription == ""


async def test_a_stored_one_holds_its_runs_until_the_one_step_is_taken(home, autojump_clock):
    async with Rig(home, agent=STORED).running() as rig:
        worker = await rig.worker()
        run_id = await rig.task()
        assert THE_STEP in rig.run(run_id).queue_reason
        assert THE_STEP in rig.services.accounts.statuses()["anthropic"].error
        assert worker.dispatches == {}
        await start(rig.services.connecting, home, {"accepted_notice": notice_of(rig.services.connecting)})
        await settle()
        assert worker.dispatches[run_id]["config"]["agent"]["claudeCodeOauthToken"] == TOKEN


async def test_a_stored_one_is_not_renewed_from_the_cli_until_it_is_chosen(home, autojump_clock, monkeypatch):
    async def in_this_thread(function, **_):
        return function()

    monkeypatch.setattr(trio.to_thread, "run_sync", in_this_thread)
    accounts, _ = services(home, {})
    old = Found(AgentCredentials(claude_code_oauth_token="old"), "the login", time.time() + 5)
    accounts.models.save("anthropic", old, {"HOME": str(home)})
    accounts, _ = services(home, {"agent": {"claudeCodeOauthToken": "old"}})
    log_in_to_claude(home, "new")

    async def token_after_one_round():
        with trio.move_on_after(1):
            await accounts.models.keep_fresh()
        return accounts.config.agent.claude_code_oauth_token

    assert await token_after_one_round() == "old"
    accounts.models.choose_saved_subscription("anthropic")
    assert await token_after_one_round() == "new"


async def test_one_that_is_lent_through_the_api_is_not_used(home, autojump_clock):
    async with Rig(home, agent={"anthropicApiKey": "key"}).running() as rig:
        worker = await rig.worker()
        await worker.fail(run_id := await rig.task(), "agent")
        rig.services.controls.retry(run_id, OPERATOR, AgentCredentials.model_validate(CHOSEN))
        await settle()
        assert len(worker.dispatches[run_id]["run"]["attempts"]) == 2
        assert TOKEN not in json.dumps(worker.dispatches[run_id])


@pytest.mark.parametrize(
    ("saved", "command", "rivals", "is_sent"),
    [
        (CHOSEN, "claude", [], True),
        (CHOSEN, "/opt/bin/claude", [], True),
        (CHOSEN, "codex", ["claude"], True),
        (CHOSEN, "exec", [], False),
        (CHOSEN, "codex", [], False),
        (CHOSEN, "claude-patched", [], False),
        (STORED, "claude", [], False),
        (STORED, "codex", ["claude"], False),
        ({"anthropicApiKey": TOKEN}, "exec", [], False),
        ({"anthropicAuthToken": TOKEN}, "claude", [], False),
        ({"anthropicApiKey": "key", "anthropicHeaders": {"Authorization": f"Bearer {TOKEN}"}}, "exec", [], False),
    ],
)
def test_a_worker_gets_it_only_for_claude_code_itself(saved, command, rivals, is_sent):
    config = Config(agent=AgentConfig.model_validate(saved | {"command": command}))
    sent = agent_for(config, RunOrder(), None, LabelChoices(), rivals=rivals)
    assert (TOKEN in sent.model_dump_json()) == is_sent
    assert TOKEN in config.model_dump_json()


async def test_a_gateway_is_checked_with_its_headers_which_are_hidden_and_go_with_it(home, models):
    accounts, connect = services(home, {})
    gateway = {"ANTHROPIC_BASE_URL": models.url, "ANTHROPIC_AUTH_TOKEN": "gateway-good-hunter"}
    assert "rejected" in (await start(connect, home, **gateway)).reason
    headers = "X-Gateway-Key: good-hunter\nX-Team: engineering"
    step = await start(connect, home, **gateway, ANTHROPIC_CUSTOM_HEADERS=headers, ANTHROPIC_DEFAULT_OPUS_MODEL="big")
    assert step.detail == "Connected with ANTHROPIC_AUTH_TOKEN with ANTHROPIC_BASE_URL"
    assert step.config["agent"]["anthropicHeaders"] == {"X-Gateway-Key": "***", "X-Team": "***"}
    assert sorted(run_secrets(accounts.config)) == ["gateway-good-hunter", "good-hunter"]
    assert "hunter" not in agent_for(accounts.config, RunOrder(agent="codex"), None, LabelChoices()).model_dump_json()

    models.fail_next(status=404)
    pasted = await connect.credentials.update({"anthropicApiKey": "Bearer gateway-good-2"})
    assert pasted.results["anthropic"].detail == "Connected with a bearer token (not checked with Anthropic)"
    assert accounts.config.agent.anthropic_headers["X-Gateway-Key"] == "good-hunter"

    elsewhere = {"ANTHROPIC_API_KEY": "good", "ANTHROPIC_BASE_URL": models.url}
    lent = discover("anthropic", elsewhere, home).credentials
    assert agent_for(accounts.config, RunOrder(), lent, LabelChoices()).anthropic_headers == {}
    await start(connect, home, **elsewhere)
    assert "x-gateway-key" not in models.requests[-1].headers
    assert accounts.config.agent.anthropic_headers == accounts.config.agent.claude_variables == {}


async def test_a_cloud_in_claudes_own_settings_is_connected_and_its_secrets_are_known(home, models):
    variables = {"CLAUDE_CODE_USE_BEDROCK": 1, "AWS_REGION": "eu-west-1", "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "128000"}
    variables["ANTHROPIC_BEDROCK_BASE_URL"] = None
    variables |= {
        "AWS_BEARER_TOKEN_BEDROCK": "hunter-key",
        "ANTHROPIC_CUSTOM_HEADERS": "Helicone-Auth: Bearer hunter-2",
    }
    write_files(home, {".claude/settings.json": json.dumps({"env": variables})})
    accounts, connect = services(home, {"agent": models.settings})
    step = await start(connect, home, AWS_REGION="us-west-2", ANTHROPIC_API_KEY="not-this")
    assert step.detail == "Connected with Bedrock in eu-west-1 (not checked with Bedrock)"
    assert "hunter" not in step.model_dump_json()
    assert accounts.statuses()["anthropic"].source == "Bedrock in eu-west-1"
    assert sorted(run_secrets(accounts.config)) == ["hunter-2", "hunter-key"]


@pytest.mark.parametrize(
    ("variables", "sentence"),
    [
        ({"CLAUDE_CODE_USE_VERTEX": "1"}, "set ANTHROPIC_VERTEX_PROJECT_ID"),
        ({"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "example.test/"}, r"are wrong \(region"),
        ({"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BEDROCK_BASE_URL": "gateway"}, "is not an http"),
        ({"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_CONFIG_FILE": "aws.ini"}, "relative path"),
        ({"CLAUDE_CODE_USE_FOUNDRY": "1"}, "cannot use CLAUDE_CODE_USE_FOUNDRY"),
        ({"ANTHROPIC_CUSTOM_HEADERS": "Bearer hunter: x"}, "cannot be sent"),
        ({"ANTHROPIC_CUSTOM_HEADERS": "Content-Length: 1"}, "cannot be sent"),
        ({"ANTHROPIC_CUSTOM_HEADERS": f"Authorization: Bearer {TOKEN}"}, "subscription"),
    ],
)
def test_wrong_variables_are_explained_and_never_fall_back_to_the_key(home, variables, sentence):
    with pytest.raises(InvalidError, match=sentence) as refusal:
        discover("anthropic", variables | {"ANTHROPIC_API_KEY": "key"}, home)
    assert "hunter" not in str(refusal.value)
