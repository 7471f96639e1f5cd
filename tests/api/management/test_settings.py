"""What the host refuses, mends or does once, whichever form or command it comes from."""

import json
import socket
import time

import pytest

from tests.harness import Host, eventually
from tests.repos import make_remote
from tests.sockets import dashboard

CONFIG = {
    "repos": {"web": {"remote": "ssh://git.test/web", "verify": ["one"], "setupSecrets": {"NPM_TOKEN": "hunter2"}}},
    "agent": {"anthropicApiKey": "working-key", "anthropicBaseUrl": "http://127.0.0.1:9"},
}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with Host(tmp_path_factory.mktemp("host"), CONFIG, local_worker=False) as running:
        yield running


def stored(host):
    return (host.state / "config.json").read_text()


def refusal(host, patch, status=400, **more):
    before = stored(host)
    response = host.http.put("/api/settings", json={"patch": patch} | more)
    assert (response.status_code, stored(host)) == (status, before), response.text
    return response.json()["error"]


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        ({"fleet": {"host": "127.0.0.1", "port": 4400}}, "fleet.port: 4400 is already server.port"),
        ({"api": {"host": "192.0.2.1", "port": 0}}, "api.host: is no address of this machine"),
        ({"api": {"host": "127.0.0.1", "port": 0, "tls": {"certFile": "/no", "keyFile": "/no"}}}, "api.tls: Cannot"),
        ({"fleet": {"host": "127.0.0.1", "tls": {"certFile": "/no", "keyFile": "/no"}}}, "fleet.tls: Cannot"),
        ({"repos": {"web": {"defaultBranch": "no such branch.."}}}, "git allows no such name"),
        ({"repos": {".": {"remote": "acme/web"}}}, "name needs a letter or a digit"),
        ({"repos": {"web": {"env": {"1A": "x"}}}}, "repos.web.env.1A: may have only letters, digits and underscores"),
        ({"repos": {"web": {"setupSecrets": {"NPM_TOKEN": "***new"}}}}, "only stands for a hidden secret"),
        ({"sandbox": {"concurrency": 0}}, "sandbox.concurrency: must be at least 1"),
    ],
)
def test_what_cannot_work_is_refused_in_plain_words(host, patch, words):
    assert words in refusal(host, patch)


def test_a_port_that_another_program_holds_is_refused(host):
    with socket.create_server(("127.0.0.1", 0)) as other:
        assert "in use" in refusal(host, {"fleet": {"host": "127.0.0.1", "port": other.getsockname()[1]}})


def test_a_port_cannot_be_put_back_once_another_listener_has_taken_it(host):
    api = {"host": "127.0.0.1", "port": 4400}
    host.call("PUT", "/api/settings", {"patch": {"server": {"port": 0}, "api": api}})
    assert "4400 is already" in refusal(host, {"server": {"port": 4400}})
    host.call("PUT", "/api/settings", {"patch": {"server": None, "api": None}})


def test_a_secret_in_the_place_of_a_name_is_not_repeated(host):
    assert "sk-live" not in refusal(host, {"repos": {"web": {"setupSecrets": {"sk-live-123": ""}}}})


def test_spaces_do_not_erase_a_key(host):
    answer = host.call("PUT", "/api/settings/credentials", {"anthropicApiKey": "  "})
    assert not answer["results"]["anthropic"]["ok"]
    assert "working-key" in stored(host)


def test_a_value_that_has_changed_since_it_was_shown_is_not_overwritten(host):
    patch = {"repos": {"web": {"verify": ["one", "mine"]}}}
    assert "changed elsewhere" in refusal(host, patch, 409, seen={"repos": {"web": {"verify": None}}})
    for _ in range(2):  # as after a lost answer
        host.call("PUT", "/api/settings", {"patch": patch, "seen": {"repos": {"web": {"verify": ["one"]}}}})
    assert "mine" in stored(host)


def test_an_invalid_hand_edit_raises_an_alert_and_blames_no_other_field(host):
    socket = dashboard(host)
    sound = stored(host)
    host.configure(json.loads(sound) | {"memory": {"maxEntries": "many"}})
    assert "memory.maxEntries" in socket.until("alert")["alert"]["message"]
    assert refusal(host, {"budget": {"dailyUsd": 5}}).startswith("config.json has a hand edit")
    host.configure(json.loads(sound))
    assert socket.until("alert")["alert"]["resolvedAt"]
    socket.close()


def test_a_pasted_repository_is_normalised_or_refused(host, tmp_path):
    bare, checkout = make_remote(tmp_path / "shop.git", {"a.txt": "a"})[:2]

    def added(remote):
        answer = host.http.post("/api/repos", json={"remote": remote}).json()
        return answer.get("error") or (answer["key"], answer["config"]["repos"][answer["key"]]["remote"])

    assert added(" https://github.com/Acme/Site.git ") == ("site", "Acme/Site")
    assert added(str(bare)) == ("shop", str(bare))
    assert added(f"{checkout}/.git")[1] == str(checkout)
    assert "already a repository" in added("git@github.com:other/site")
    assert all("no repository" in added(typed) for typed in (".", "not a repo"))
    assert "no git checkout" in added("/mistyped")


def test_a_label_that_could_never_run_is_refused(host):
    response = host.http.post("/api/v1/tasks", json={"title": "x", "repo": "web", "labels": ["agent:nope"]})
    assert "must name one of" in response.json()["detail"]


def test_a_message_that_is_sent_again_with_its_key_arrives_once(host):
    run_id = host.add_task(repo="web")
    for _ in range(2):
        sent = host.http.post(f"/api/runs/{run_id}/steer", json={"text": "Once"}, headers={"Idempotency-Key": "k"})
        assert sent.json()["id"] == run_id
    assert host.console(run_id).count("Once") == 1


def test_search_finds_any_words_in_any_script_and_case_archived_or_not(host):
    titles = [
        'The "Save" button',
        r"Crash in C:\temp",
        "ÜBERWEISUNG prüfen",
        "Исправить ОПЛАТУ",
        "修复登录页面",
        "Straße",
    ]
    ids = {title: host.add_task(title, repo="web", description=f"Body number{at}x") for at, title in enumerate(titles)}
    host.post(f"/api/runs/{ids['Straße']}/cancel")
    host.post(f"/api/runs/{ids['Straße']}/archive")

    def found(words):
        runs = host.http.get("/api/dashboard/runs", params={"q": words}).json()["runs"]
        return [run["ticket"]["title"] for run in runs]

    queries = ['"Save"', r"C:\temp", "überweisung", "оплату", "登录", "STRASSE"]
    assert [found(words) for words in queries] == [[title] for title in titles]
    assert found("body NUMBER2") == [titles[2]]
    assert found('NEAR( OR "') == []
    task_id = host.run(ids[titles[0]])["ticket"]["id"]
    host.call("PATCH", f"/api/v1/tasks/{task_id}", {"title": "Renamed"})
    eventually(lambda: [found("save"), found("renamed")] == [[], ["Renamed"]])


def test_a_connection_goes_on_after_a_late_body_that_its_route_has_no_use_for(host):
    def late_body():
        time.sleep(0.1)
        yield b"{}"

    assert host.http.post("/api/workers/pair", content=late_body()).is_success
    assert host.http.get("/api/health", timeout=20).is_success
