import json
import subprocess
from contextlib import ExitStack

import httpx
import pytest

from brevi.client import ApiError, Client
from brevi.protocol.v1.scopes import SCOPES
from brevi.services.access.rate_limits import MAX_OPEN_REQUESTS
from tests.api.agents import CONFIG, add, everything, ok, refusal
from tests.cli.shell import Shell
from tests.harness import TOKEN, Host, eventually, files_holding
from tests.repos import make_repo
from tests.sockets import RefusedError, Socket


def test_each_route_takes_its_own_scope_and_no_other(host, agent):
    paths = host.get("/api/v1/openapi.json")["paths"]
    holders = {scope: agent(host, scope) for scope in SCOPES}
    operations = [(path, *each) for path, methods in paths.items() for each in methods.items()]
    for path, method, operation in operations:
        with host.http.stream(method, path, headers={"Authorization": ""}) as stranger:
            assert (stranger.status_code == 401) == bool(operation["security"]), path
        for scope, http in holders.items() if operation["security"] else ():
            with http.stream(method, path.removeprefix("/api/v1/")) as response:
                assert (response.status_code != 403) == (operation["security"] == [{"token": [scope]}]), (path, scope)


def test_an_agent_token_opens_nothing_else_and_is_logged(host, agent):
    http = agent(host)
    for path in ("/api/config", "/api/runs", "/api/v1/../config", "/api/v1x"):
        assert http.get(host.url + path).status_code == 403
    with pytest.raises(RefusedError):
        Socket(host.port, f"/ws?token={http.token}")
    assert refusal(http.post("tokens", json={"name": "more", "scopes": SCOPES})) == (403, "forbidden")
    assert refusal(http.get("tasks", headers={"Host": "rebound.test"})) == (403, "forbidden")
    assert refusal(http.post("tasks", json={"title": "x", "repo": "/etc"})) == (400, "unknown_repo")
    assert "hunter2" not in http.get("repos?view=full").text
    http.get("tasks/a%0Aforged")
    assert f"{http.id} (bot) from 127.0.0.1: GET '/api/v1/tasks/a\\nforged' 404" in host.log


def test_a_secret_is_shown_once_and_never_stored(host):
    request = {"json": {"name": "once", "scopes": ["tasks:read"]}, "headers": {"Idempotency-Key": "once"}}
    issued = ok(host.http.post("/api/v1/tokens", **request), 201)
    assert ok(host.http.post("/api/v1/tokens", **request), 201) == issued | {"token": None}
    assert "token" not in host.get(f"/api/v1/tokens/{issued['id']}?view=full")
    assert files_holding(host.home, issued["id"])
    assert not files_holding(host.home, issued["token"])


@pytest.mark.parametrize(
    "choice",
    [{"verify": "true"}, {"verify": []}, {"base": "fork"}, {"labels": ["agent:codex"]}, {"labels": ["Model:x"]}],
)
def test_choosing_the_checks_base_agent_or_model_takes_its_own_scope(host, agent, choice):
    plain = agent(host, "tasks:write")
    trusted = agent(host, "tasks:write", "tasks:override")
    refused = plain.post("tasks", json={"title": "x", "repo": "web", **choice})
    assert refusal(refused) == (403, "insufficient_scope")
    assert refused.json()["required_scope"] == "tasks:override"
    assert refusal(plain.patch(f"tasks/{add(plain)['id']}", json=choice)) == (403, "insufficient_scope")
    ok(plain.patch(f"tasks/{add(trusted, **choice)['id']}", json={"title": "It may still edit the rest", **choice}))


def test_an_agent_cannot_get_round_the_operators_choices(host, agent):
    plain = agent(host, "tasks:write")
    trusted = agent(host)
    path = f"tasks/{add(trusted, verify='make check', labels=['plan'])['id']}"
    for change in ({"labels": []}, {"verify": None}, {"repo": "docs"}):
        assert refusal(plain.patch(path, json=change)) == (403, "insufficient_scope")
    host.call("PUT", "/api/settings", {"patch": {"repos": {"docs": {"commits": {"branchPrefix": "Bots/"}}}}})
    for branch in ("brevi/t-abc123", "bots/t-abc123"):
        assert refusal(trusted.patch(path, json={"base": branch})) == (403, "forbidden")


def test_the_operators_own_checkouts_are_out_of_an_agents_reach(home, tmp_path, agent):
    known = make_repo(tmp_path / "known")
    private = make_repo(tmp_path / "private")
    with Host(home, {"repos": {"web": {"remote": str(known)}}}) as host:
        order = {"agent": "exec", "agentArgs": ["false"]}
        shared, hidden = (
            host.post(
                "/api/runs", {"title": "Mine", "order": order | {"checkout": {"path": str(p), "commit": "a" * 40}}}
            )
            for p in (known, private)
        )
        http = agent(host)
        assert [run["id"] for run in everything(http, "runs")] == [shared["id"]]
        assert [task["run_id"] for task in everything(http, "tasks")] == [shared["id"]]
        assert {event["data"]["repo"] for event in everything(http, "events")} == {None, "web"}
        for path in (f"tasks/{hidden['ticket']['id']}", f"runs/{hidden['id']}", f"runs/{hidden['id']}/events"):
            assert refusal(http.get(path)) == (404, "not_found")
        assert refusal(http.patch(f"tasks/{shared['ticket']['id']}", json={"description": "x"})) == (403, "forbidden")
        assert refusal(http.post(f"runs/{shared['id']}/steer", json={"text": "x"})) == (403, "forbidden")


def test_a_revoke_ends_that_tokens_streams_and_no_others(host, agent):
    revoked = agent(host)
    other = agent(host)
    with revoked.stream("GET", "events/stream") as ending, other.stream("GET", "events/stream") as lasting:
        host.call("DELETE", f"/api/v1/tokens/{revoked.id}")
        task = add(other)
        assert task["id"] not in ending.read().decode()
        assert any(task["id"] in line for line in lasting.iter_lines())
    assert refusal(revoked.get("tasks")) == (401, "unauthorized")


def test_a_token_may_hold_only_so_many_streams_open(host, agent):
    http = agent(host)
    assert [http.head("events/stream").status_code for _ in range(2)] == [200, 200]  # these end by themselves
    with ExitStack() as streams:
        opened = [streams.enter_context(http.stream("GET", "events/stream")) for _ in range(MAX_OPEN_REQUESTS)]
        assert {each.status_code for each in opened} == {200}
        assert refusal(http.get("tasks")) == (429, "rate_limited")
    eventually(lambda: http.get("tasks").is_success, seconds=10)


def test_the_api_listener_serves_only_v1_over_tls_and_limits_each_token(home):
    config = CONFIG | {"api": {"host": "127.0.0.1", "port": 0, "requestsPerMinute": 3}}
    with Host(home, config, local_worker=False) as host:
        issued = host.post("/api/v1/tokens", {"name": "far", "scopes": ["repos:read"]})
        url, certificate, pin = issued["listener"].values()
        curl = subprocess.run(["curl", "-fsk", "--pinnedpubkey", pin, f"{url}/api/v1"], capture_output=True, check=True)
        assert json.loads(curl.stdout)["rate_limits"]["requests_per_minute"] == 3
        assert refusal(host.http.get(f"{url}/api/config")) == (404, "unknown_route")
        assert refusal(host.http.get(f"{url}/api/v1/repos?token={TOKEN}")) == (401, "unauthorized")
        with Client(url, issued["token"], retry_seconds=()) as wary, pytest.raises(httpx.ConnectError, match="CERT"):
            next(wary.repos())
        with Client(url, issued["token"], certificate=certificate, retry_seconds=()) as client:
            left = [client.request("GET", "repos").headers["RateLimit"].split(";")[1] for _ in range(3)]
            assert left == ["r=2", "r=1", "r=0"]
            with pytest.raises(ApiError, match="rate_limited"):
                next(client.repos())
        limited = host.http.get("/api/v1/repos", headers={"Authorization": f"Bearer {issued['token']}"})
        assert refusal(limited) == (429, "rate_limited")
        assert limited.json()["retryable"] is True
        assert 1 <= int(limited.headers["Retry-After"]) <= 60


def test_the_command_creates_lists_and_revokes(host):
    brevi = Shell(host.home)  # not entered: leaving it would stop the shared host
    issued = brevi.json("token", "create", "triage", "--scope", "tasks:read", "--machine", "laptop")
    headers = {"Authorization": f"Bearer {issued['token']}"}
    ok(host.http.get("/api/v1/tasks", headers=headers))
    [row] = [line for line in brevi("token", "list").stdout.splitlines() if "triage" in line]
    assert row.split() == [issued["id"], "triage", "-", "laptop", "just", "now", "tasks:read"]
    assert issued["id"] in brevi("token", "revoke", "triage").stdout
    assert host.http.get("/api/v1/tasks", headers=headers).status_code == 401
    assert "tasks:write" in brevi.refusal("token", "create", "x", "--scope", "everything")
