"""The parts of Connect that wait, on a clock that the test moves."""

import json
import time

import httpx
import trio
from trio.testing import wait_all_tasks_blocked

from brevi.integrations.discovery import Found, discover
from brevi.protocol.settings.config import AgentCredentials
from brevi.services.accounts import model_logins
from brevi.services.accounts.connecting import Connecting
from brevi.services.accounts.directory import Accounts
from brevi.services.feeds.broadcast import Broadcast
from brevi.services.settings import Settings
from tests.doubles.github import GithubDouble
from tests.doubles.linear import LinearDouble
from tests.doubles.model_keys import ModelKeysDouble
from tests.logins import install, log_in_to_claude


def services(home, config):
    (home / "config.json").write_text(json.dumps(config))
    settings = Settings(home, Broadcast())
    accounts = Accounts(home, settings, Broadcast())
    return accounts, Connecting(settings, accounts)


async def test_a_state_lasts_ten_minutes(home, mock_clock):
    with LinearDouble() as linear:
        _, connect = services(home, {"linear": linear.settings, "connect": {"linearClientId": linear.oauth.client_id}})
        sign_in = connect.sign_ins["linear"]
        first, second = (httpx.URL(sign_in.start(4400).url).params["state"] for _ in range(2))
        mock_clock.jump(599)
        assert "access_denied" in (await sign_in.finish(first, "", "access_denied")).detail
        mock_clock.jump(1)
        assert "expired" in (await sign_in.finish(second, "code", "")).detail
        mock_clock.jump(60)
        assert (await sign_in.poll()).status == "error"
        assert linear.requests == []


async def test_the_device_poll_keeps_githubs_pace_outlasts_an_outage_and_expires(home, mock_clock):
    with GithubDouble() as github:
        _, connect = services(home, {"github": github.settings, "connect": {"githubClientId": github.oauth.client_id}})
        sign_in = connect.sign_ins["github"]
        await sign_in.start()
        github.fail_next()
        for seconds, asked in ((4, 0), (1, 1), (1, 1), (15, 2), (1, 2)):
            mock_clock.jump(seconds)
            assert (await sign_in.poll()).status == "pending"
            assert github.count("access_token") == asked
        mock_clock.jump(900)
        assert "expired" in (await sign_in.poll()).detail


async def test_a_borrowed_login_is_read_again_until_a_key_replaces_it(home, mock_clock, nursery, monkeypatch, caplog):
    async def in_this_thread(function, *arguments, **_):
        return function(*arguments)

    async def token_after_a_check():
        mock_clock.jump(model_logins.CHECK_SECONDS)
        await wait_all_tasks_blocked()
        return accounts.config.agent.claude_code_oauth_token

    monkeypatch.setattr(trio.to_thread, "run_sync", in_this_thread)
    with ModelKeysDouble() as models:
        accounts, connect = services(home, {"agent": models.settings})
        expired = Found(AgentCredentials(claude_code_oauth_token="first"), "the login", time.time() - 1)
        accounts.models.save("anthropic", expired, {"HOME": str(home)})
        log_in_to_claude(home, "first", seconds_left=-1)
        nursery.start_soon(accounts.models.keep_fresh)
        assert [await token_after_a_check() for _ in range(3)] == ["first"] * 3
        assert accounts.statuses()["anthropic"].state == "auth-error"
        assert caplog.text.count("has expired") == 1

        log_in_to_claude(home, "second", seconds_left=300)
        assert await token_after_a_check() == "second"
        assert accounts.statuses()["anthropic"].state == "connected"
        assert models.requests == [], "no provider is asked for a new token"

        await connect.credentials.update({"anthropicApiKey": "good"})
        log_in_to_claude(home, "third")
        assert await token_after_a_check() == ""


def test_on_a_mac_the_claude_login_is_in_the_keychain(home, monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    script = """[ "$3" = "Claude Code-credentials" ] && echo '{"claudeAiOauth": {"accessToken": "kept"}}'"""
    found = discover("anthropic", {"PATH": install(home, "security", script)}, home, subscription=True)
    assert found.source == "the macOS Keychain"
    assert found.credentials.claude_code_oauth_token == "kept"
