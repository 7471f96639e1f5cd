import json
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest

from tests.doubles.github import GithubDouble
from tests.doubles.linear import LinearDouble
from tests.doubles.model_keys import ModelKeysDouble
from tests.harness import Host, eventually
from tests.logins import CLAUDE_LOGIN, install_gh, log_in_to_claude, saved
from tests.repos import write_files
from tests.sockets import dashboard

SECRET_SIGNS = ("hunter", "lin_api_", "lin_oauth_", "lin_refresh_", "ghp_", "gho_", "ghr_", "linear-test-secret")


@pytest.fixture
def world(home):
    """A host with nothing connected. At the end, no secret may be in anything that it said or stored elsewhere."""
    with ExitStack() as stack:
        linear, github, models = (stack.enter_context(each()) for each in (LinearDouble, GithubDouble, ModelKeysDouble))
        config = {"linear": linear.settings | {"apiKey": ""}, "github": github.settings | {"token": ""}}
        environment = {"PATH": install_gh(home, github, "$GH_TOKEN") + ":/usr/bin:/bin", "XAI_API_KEY": "hunter-good"}
        host = Host(home, config | {"agent": models.settings}, local_worker=False, env=environment)
        said = []
        host.http.event_hooks["response"] = [lambda response: said.append(response.read().decode())]
        stack.enter_context(host)
        world = SimpleNamespace(host=host, linear=linear, github=github, models=models, board=dashboard(host))
        yield world
        host.stop()
        said += [json.dumps(world.board.rest()), host.log]
        others = [path for path in host.state.rglob("*") if path.is_file() and path.name != "config.json"]
        said += [path.read_text("latin-1") for path in others]
        assert [sign for sign in SECRET_SIGNS if sign in "".join(said)] == []


def paste(host, **keys):
    results = host.call("PUT", "/api/settings/credentials", keys)["results"]
    return {provider: (result["ok"], result["detail"]) for provider, result in results.items()}


def patch(host, **sections):
    host.call("PUT", "/api/settings", {"patch": sections})


def states(host):
    return {provider: status["state"] for provider, status in host.get("/api/connect").items()}


def test_each_pasted_key_is_checked_and_saved_on_its_own(world):
    host = world.host
    linear = world.linear
    github = world.github
    assert set(states(host).values()) == {"disconnected"}
    for path in ("/api/github/repos", "/api/linear/projects"):
        refusal = host.http.get(path)
        assert refusal.status_code == 400
        assert "brevi connect" in refusal.text

    results = paste(host, linearApiKey=f" {linear.api_key}\n", githubToken="ghp_bad", anthropicApiKey="hunter-bad")
    assert results["linear"][1].startswith("Connected as ")
    assert results["github"] == (False, "GitHub rejected this credential")
    assert results["anthropic"] == (False, "Anthropic rejected this credential")
    assert saved(host)["linear"]["apiKey"] == linear.api_key
    assert saved(host)["github"]["token"] == ""

    for field, key, verdict in [
        ("codexApiKey", "hunter-bad", "OpenAI rejected"),
        ("codexApiKey", "hunter-restricted", "Connected"),
        ("xaiApiKey", "hunter-bad", "xAI rejected"),
        ("xaiApiKey", "hunter-good-blocked", "xAI rejected"),
        ("xaiApiKey", "hunter-good", "Connected"),
        ("anthropicApiKey", "***", "*** only stands"),
        ("anthropicApiKey", "hunter-good\r\nX-More: 1", "This credential holds a space"),
        ("anthropicApiKey", "hunter-good" * 1000, "This is over"),
        ("anthropicApiKey", "sk-ant-oat01-hunter-good", "This is a Claude subscription's token"),
        ("anthropicApiKey", "hunter-good", "Connected with an API key"),
        ("githubToken", github.token, f"Connected as {github.viewer}"),
    ]:
        [(ok, detail)] = paste(host, **{field: key}).values()
        assert ok == verdict.startswith("Connected")
        assert detail[: len(verdict)] == verdict
    assert [name for name, state in states(host).items() if state != "connected"] == ["jira"]

    for status, count in ((429, 1), (503, 2)):
        world.models.fail_next(count, status=status)
        assert paste(host, anthropicApiKey="hunter-good-2")["anthropic"][1].startswith("Could not check")
    assert saved(host)["agent"]["anthropicApiKey"] == "hunter-good"
    assert saved(host)["agent"]["claudeCodeOauthToken"] == ""

    github.add_repo("acme/web", {"README.md": "Hello"}, default_branch="trunk")
    linear.add_issue(project="Website", labels=[])
    [repo] = host.get("/api/github/repos")
    assert repo["fullName"] == "acme/web"
    assert repo["defaultBranch"] == "trunk"
    assert repo["private"] is True
    assert [project["name"] for project in host.get("/api/linear/projects")] == ["Website"]

    assert paste(host, linearApiKey="", xaiApiKey="") == {
        "linear": (True, "Disconnected"),
        "grok": (True, "Disconnected"),
    }
    assert [name for name, state in states(host).items() if state == "disconnected"] == ["linear", "jira", "grok"]


def test_github_tries_gh_then_the_device_flow_then_asks_for_a_key(world):
    host = world.host
    github = world.github
    manual = host.post("/api/connect/github")
    assert manual["status"] == "manual"
    assert "`gh` is not logged in" in manual["reason"]
    assert host.post("/api/connect/github/poll")["status"] == "error"
    assert host.http.post("/api/connect/gitlab").status_code == 404

    github.oauth.interval = 0
    patch(host, connect={"githubClientId": github.oauth.client_id})
    github.oauth.decide(host.post("/api/connect/github")["userCode"], approve=False)
    assert "access_denied" in host.post("/api/connect/github/poll")["detail"]

    prompt = host.post("/api/connect/github", {"environment": host.env | {"GH_TOKEN": "ghp_revoked"}})
    assert prompt.keys() == {"status", "provider", "userCode", "verificationUri", "interval", "expiresIn"}
    assert host.post("/api/connect/github/poll") == {"status": "pending"}
    github.oauth.decide(prompt["userCode"])
    done = host.post("/api/connect/github/poll")
    assert done["status"] == "connected"
    assert done["config"]["github"]["token"] == "***"
    assert all(saved(host)["github"][key] for key in ("refreshToken", "tokenExpiresAt"))

    found = host.post("/api/connect/github", {"environment": host.env | {"GH_TOKEN": github.token}})
    assert found["status"] == "connected"
    assert "`gh`" in found["detail"]
    assert saved(host)["github"] == github.settings | {"refreshToken": "", "tokenExpiresAt": ""}

    github.fail_next(2, status=401, match="/user/repos")
    assert host.http.get("/api/github/repos").status_code == 400
    assert states(host)["github"] == "auth-error"
    paste(host, githubToken=github.token)
    assert states(host)["github"] == "connected", "the same token, accepted again, ends the pause"


def test_linear_signs_in_through_the_browser_once_for_each_state(world):
    host = world.host
    linear = world.linear
    assert "connect.linearClientId" in host.post("/api/connect/linear")["reason"]
    patch(host, connect={"linearClientId": linear.oauth.client_id, "linearClientSecret": linear.oauth.client_secret})
    with httpx.Client() as browser:
        state = httpx.URL(host.post("/api/connect/linear")["url"]).params["state"]
        callback = f"{host.url}/api/connect/linear/callback"
        forged = browser.get(callback, params={"state": "guess", "error": "call this number"})
        assert forged.status_code == 400
        assert "call this" not in forged.text
        assert host.post("/api/connect/linear/poll") == {"status": "pending"}
        denied = browser.get(callback, params={"state": state, "error": "<script>{title}</script>"})
        assert "&lt;script&gt;{title}" in denied.text
        assert host.post("/api/connect/linear/poll")["status"] == "error"

        back = browser.get(host.post("/api/connect/linear")["url"]).headers["location"]
        assert back.startswith(f"http://localhost:{host.port}/api/connect/linear/callback?")
        page = browser.get(back)
        assert page.status_code == 200
        assert "You can close this window" in page.text
        assert "lin_" not in page.text
        assert "already used" in browser.get(back).text
    assert linear.count("/oauth/token") == 1
    world.board.until("config", lambda message: message["config"]["linear"]["refreshToken"] == "***")
    assert host.post("/api/connect/linear/poll")["detail"].startswith("Connected as ")

    paste(host, linearApiKey=linear.api_key)
    assert saved(host)["linear"] == linear.settings | {"refreshToken": "", "tokenExpiresAt": ""}


def test_a_model_credential_is_the_first_that_its_provider_accepts(world, home):
    host = world.host

    def connect(provider, **variables):
        answer = host.post(f"/api/connect/{provider}", {"environment": {"HOME": str(home), **variables}})
        return answer.get("detail") or answer["reason"]

    assert host.post("/api/connect/grok")["detail"] == "Connected with XAI_API_KEY"
    assert connect("grok").startswith("Found no Grok credential"), "the caller's environment replaces the host's"
    grok = {"key": "hunter-grok", "refresh_token": "hunter-refresh", "expires_at": "2999-01-01T00:00:00.123456789Z"}
    codex = {"tokens": {"access_token": "hunter-codex", "refresh_token": "hunter-refresh"}}
    write_files(
        home, {".grok/auth.json": json.dumps({"https://auth.x.ai::c": grok}), ".codex/auth.json": json.dumps(codex)}
    )
    assert connect("grok") == f"Connected with {home}/.grok/auth.json (not checked with xAI)"
    assert connect("codex", OPENAI_API_KEY="hunter-bad").startswith(f"Connected with {home}/.codex/auth.json")
    assert "hunter-grok" in saved(host)["agent"]["grokAuthJson"]
    assert saved(host)["agent"]["xaiApiKey"] == ""

    assert (
        connect("anthropic", ANTHROPIC_API_KEY="hunter-bad") == "ANTHROPIC_API_KEY: Anthropic rejected this credential."
    )
    log_in_to_claude(home, "hunter-good-1", seconds_left=300)
    world.models.fail_next(status=429)
    assert "Could not check" in connect("anthropic", ANTHROPIC_API_KEY="hunter-good")
    assert states(host)["anthropic"] == "disconnected"
    [notice] = filter(None, (each.get("subscriptionNotice") for each in host.get("/api/connectors")))
    chosen = host.call("POST", "/api/connect/claude", {"acceptedNotice": notice, "environment": {"HOME": str(home)}})
    assert chosen["detail"] == f"Connected with {home / CLAUDE_LOGIN}"

    host.stop()
    log_in_to_claude(home, "hunter-good-2")
    host.start()
    eventually(lambda: saved(host)["agent"]["claudeCodeOauthToken"] == "hunter-good-2")
    assert host.get("/api/connect")["anthropic"] == {"state": "connected", "source": str(home / CLAUDE_LOGIN)}
    assert "hunter-refresh" not in json.dumps(saved(host))

    paste(host, anthropicApiKey="hunter-good-3")
    assert host.get("/api/connect")["anthropic"] == {"state": "connected"}
    assert saved(host)["agent"]["claudeCodeOauthToken"] == ""
