import base64
import json
import time

import pytest

from brevi.cli.inputs.credentials import borrow_credential, for_one_run
from brevi.integrations.discovery import discover
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import AgentConfig
from brevi.rules.agents import AGENTS
from tests.repos import write_files

CLAUDE_LOGIN = ".claude/.credentials.json"
CODEX_LOGIN = ".codex/auth.json"


def claude_login(seconds_left):
    expires = (time.time() + seconds_left) * 1000
    return json.dumps({"claudeAiOauth": {"accessToken": "access", "refreshToken": "refresh", "expiresAt": expires}})


def codex_login(seconds_left):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": int(time.time()) + seconds_left}).encode()).rstrip(b"=")
    tokens = {"access_token": f"h.{claims.decode()}.s", "account_id": "acct", "refresh_token": "refresh"}
    return json.dumps({"OPENAI_API_KEY": None, "tokens": tokens})


def found(kind, environment, home, **options):
    result = discover(AGENTS[kind].provider, environment, home, **options)
    return result.source, result.credentials.model_dump(exclude_unset=True)


def test_claude_takes_a_key_and_only_when_asked_the_token_and_then_the_login(home):
    write_files(home, {CLAUDE_LOGIN: claude_login(3600)})
    environment = {"ANTHROPIC_API_KEY": " key\n", "CLAUDE_CODE_OAUTH_TOKEN": "token"}
    assert found("claude", environment, home) == ("ANTHROPIC_API_KEY", {"anthropicApiKey": "key"})
    token = found("claude", environment, home, subscription=True)
    assert token == ("CLAUDE_CODE_OAUTH_TOKEN", {"claudeCodeOauthToken": "token"})
    login = found("claude", {}, home, subscription=True)
    assert login == (str(home / CLAUDE_LOGIN), {"claudeCodeOauthToken": "access"})


@pytest.mark.parametrize(
    ("login", "sentence"), [(claude_login(-60), "has expired"), ("{", "is not valid JSON")], ids=["expired", "broken"]
)
def test_a_chosen_login_that_is_no_good_is_explained(home, login, sentence):
    write_files(home, {CLAUDE_LOGIN: login})
    with pytest.raises(InvalidError, match=sentence):
        discover("anthropic", {}, home, subscription=True)


def test_a_base_url_travels_with_a_key_from_the_environment_only(home):
    write_files(home, {CODEX_LOGIN: '{"OPENAI_API_KEY": "saved"}'})
    gateway = {"OPENAI_BASE_URL": "https://gateway.test/v1/"}
    assert found("codex", gateway, home)[1] == {"codexApiKey": "saved"}
    assert found("codex", gateway | {"OPENAI_API_KEY": "key"}, home) == (
        "OPENAI_API_KEY with OPENAI_BASE_URL",
        {"codexApiKey": "key", "openaiBaseUrl": "https://gateway.test/v1", "openaiHeaders": {}},
    )


def test_a_chatgpt_login_is_borrowed_without_its_refresh_token(home):
    write_files(home, {"elsewhere/auth.json": codex_login(3600)})
    login = discover("openai", {"CODEX_HOME": str(home / "elsewhere")}, home).credentials.codex_auth_json
    assert json.loads(login)["tokens"].keys() == {"access_token", "account_id"}


@pytest.mark.parametrize(
    ("kind", "files", "environment", "sentence"),
    [
        ("claude", {}, {}, "Found no Claude credential in ANTHROPIC_API_KEY.*make an API key"),
        ("codex", {CODEX_LOGIN: '{"tokens": []}'}, {}, "Found no Codex credential.*codex login"),
        ("codex", {CODEX_LOGIN: codex_login(-60)}, {}, "login in .*auth.json has expired"),
        ("claude", {".claude/settings.json": "{,}"}, {"ANTHROPIC_API_KEY": "k"}, "settings.json is not valid JSON"),
        ("claude", {}, {"ANTHROPIC_API_KEY": "k", "ANTHROPIC_BASE_URL": "gateway"}, "ANTHROPIC_BASE_URL is not"),
    ],
    ids=["none", "odd shape", "codex expired", "broken settings", "bad url"],
)
def test_nothing_usable_is_explained(home, kind, files, environment, sentence):
    write_files(home, files)
    with pytest.raises(InvalidError, match=sentence):
        discover(AGENTS[kind].provider, environment, home)


def test_a_saved_credential_wins_and_a_borrowed_one_keeps_the_saved_url(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key")
    assert borrow_credential("claude", AgentConfig(anthropic_api_key="saved")) is None
    saved = AgentConfig(anthropic_base_url="https://gateway.test", codex_api_key="other")
    lent = for_one_run([borrow_credential("claude", saved)], saved)
    assert lent.anthropic_api_key == "key"
    assert lent.anthropic_base_url == "https://gateway.test"
    assert lent.codex_api_key == ""
