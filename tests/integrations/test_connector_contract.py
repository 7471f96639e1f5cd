"""What every connector must do, by its kind, against its vendor's double and through the host's real accounts."""

import json
import time
from types import SimpleNamespace

import pytest

from brevi.integrations.connector import CredentialConnector, ModelConnector, StorageConnector, TokenConnector
from brevi.integrations.discovery import discover
from brevi.integrations.forges.named import NamedForgeConnector
from brevi.integrations.hooks import HookRequest
from brevi.integrations.http import CredentialError
from brevi.integrations.registry import CONNECTORS, FORGE_KINDS
from brevi.protocol.errors import ForbiddenError, InvalidError
from brevi.protocol.management.connect import ConnectRequest
from brevi.protocol.settings.config import AgentConfig
from brevi.rules.agents import AGENTS, has_credential
from brevi.rules.settings.marks import saved_by
from brevi.rules.settings.secrets import run_secrets
from brevi.services.accounts.connecting import Connecting
from brevi_worker.proxy.routes import every_route
from tests.doubles.wrangler import FakeWrangler
from tests.integrations.samples import names_of, running_sample, start_accounts


def every(kind):
    return pytest.mark.parametrize("name", names_of(kind))


@pytest.fixture
def host(name, home, client):
    with running_sample(name, home) as sample:
        accounts, settings = start_accounts(home, client)
        connector = accounts.connectors[name]
        connecting = Connecting(settings, accounts)

        async def paste(key):
            return (await connecting.credentials.update({connector.request_key: key})).results[name]

        yield SimpleNamespace(
            sample=sample, accounts=accounts, settings=settings, connector=connector, connecting=connecting, paste=paste
        )


def test_no_two_connectors_answer_to_one_name():
    names = [name for connector in CONNECTORS for name in {connector.name, connector.title.lower()}]
    assert len(names) == len(set(names))


@every(CredentialConnector)
async def test_a_good_key_is_saved_as_a_secret_until_it_is_disconnected(name, host):
    key = host.sample.good_key
    assert host.accounts.statuses()[name].state == "disconnected"
    assert (await host.paste(key)).ok
    assert host.connector.credential == key
    assert host.accounts.statuses()[name].state == "connected"
    assert run_secrets(host.settings.config) == [key]
    assert key not in json.dumps(host.settings.shown())

    assert (await host.paste("")).ok
    assert not host.connector.is_set_up
    assert key not in (host.accounts.home / "config.json").read_text()


@every(CredentialConnector)
async def test_a_bad_key_is_rejected_unquoted_and_the_saved_one_stays(host):
    await host.paste(host.sample.good_key)
    result = await host.paste("hunter")
    assert result.detail == f"{host.connector.vendor} rejected this credential"
    assert host.connector.credential == host.sample.good_key


@every(CredentialConnector)
async def test_an_unexpected_answer_is_no_verdict_on_a_key(host):
    host.sample.double.fail_next(status=404)
    result = await host.paste(host.sample.good_key)
    assert result.detail.startswith("Could not check")
    assert not host.connector.is_set_up


@every(NamedForgeConnector)
async def test_a_url_that_is_not_the_forges_front_page_is_named_as_the_cause(host):
    host.sample.double.fail_next(status=404)
    result = await host.paste(host.sample.good_key)
    assert f"{host.connector.url} is no {host.connector.vendor}'s front page" in result.detail


@every(CredentialConnector)
async def test_with_nothing_to_find_it_says_what_to_do(name, host, home):
    step = await host.connecting.start(name, ConnectRequest(environment={"HOME": str(home), "PATH": str(home)}), 1)
    assert step.status == "manual"
    assert step.reason.endswith(".")
    assert host.sample.double.requests == []


@every(TokenConnector)
async def test_an_account_lists_its_choices_and_a_dead_token_needs_a_person(name, host):
    account = host.accounts.by_name[name]
    host.sample.add_ticket("So that there is something to choose")
    await host.paste(host.sample.good_key)
    assert len(await host.connector.choices(account)) == 1
    assert host.connector.api_root.startswith(host.sample.double.url)

    host.settings.save(host.connector.patch_holding({host.connector.token_key: "revoked"}))
    with pytest.raises(CredentialError), account.in_use():
        await host.connector.choices(account)
    assert account.status.state == "auth-error"


@every(TokenConnector)
async def test_a_webhook_counts_only_if_it_is_signed_with_the_saved_secret(name, host):
    def check(secret, tampering=b""):
        headers, body = host.sample.webhook(secret, time.time())
        host.connector.check_webhook(HookRequest(headers.get, body + tampering, time.time()))

    with pytest.raises(ForbiddenError, match="are off"):
        check("")
    section = {name: {"webhookSecret": "shared"}}
    host.settings.update({"forges": section} if name in FORGE_KINDS else section)
    check("shared")
    with pytest.raises(ForbiddenError):
        check("another")
    if not hasattr(host.sample, "cannot_sign"):
        with pytest.raises(ForbiddenError):
            check("shared", tampering=b" ")


@every(TokenConnector)
async def test_a_fault_in_one_listener_costs_neither_the_key_nor_the_other_listeners(host, contained_faults):
    heard = []
    for reactions in (host.settings.reactions, host.accounts.reactions):
        reactions.add(lambda: 1 / 0, lambda: heard.append(host.connector.is_set_up))
    assert (await host.paste(host.sample.good_key)).ok
    assert heard == [True, True]
    assert ["ZeroDivisionError" in fault for fault in contained_faults] == [True, True]
    contained_faults.clear()


@every(ModelConnector)
async def test_a_model_key_serves_its_own_provider_and_agents_alone(name, host):
    provider = host.connector.provider
    await host.paste(host.sample.good_key)
    assert [route.provider.name for route in every_route(host.settings.config.agent)] == [provider]
    for setting in (each for each in saved_by(name) if each.secret):
        credentials = AgentConfig.model_validate({setting.key: "set", "claudeSubscription": "chosen"})
        for agent in AGENTS.values():
            assert has_credential(agent.name, credentials) == (agent.provider in (provider, None))


@every(ModelConnector)
async def test_discovery_reads_only_the_variables_that_it_declares(host, home):
    class Watched(dict):
        def get(self, variable, default=None):
            assert variable in host.connector.discovery_variables
            return default

    with pytest.raises(InvalidError, match="Found no"):
        discover(host.connector.provider, Watched(), home)


@every(StorageConnector)
async def test_storage_is_set_up_once_and_then_gives_a_file_an_address(name, home, client, monkeypatch):
    wrangler = FakeWrangler(home)
    wrangler.switch("logged-in")
    monkeypatch.setenv("PATH", str(wrangler.program.parent))
    storage = start_accounts(home, client)[0].connectors[name]
    assert not storage.is_set_up
    assert [(await storage.connect()).status for _ in range(2)] == ["connected"] * 2
    assert (await storage.status()).ready
    (home / "shot").write_bytes(b"pixels")
    assert (await storage.upload("a.png", home / "shot", "image/png")).endswith("/a.png")
    assert (wrangler.bucket(storage.place) / "a.png").read_bytes() == b"pixels"
