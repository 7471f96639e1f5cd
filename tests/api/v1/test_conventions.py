import json
import select
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import httpx
import pytest

from tests.api.agents import add, everything, ok, refusal


def test_fifty_concurrent_retries_make_one_task(host, agent):
    http = agent(host)

    def send(_):
        return http.post("tasks", json={"title": "Only once", "repo": "web"}, headers={"Idempotency-Key": "k"})

    with ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(send, range(50)))
    assert {(answer.status_code, answer.text) for answer in answers} == {(201, answers[0].text)}
    assert [answer.headers.get("Idempotency-Replayed") for answer in answers].count("true") == 49
    assert [task["title"] for task in everything(http, "tasks")].count("Only once") == 1


def test_of_two_patches_with_one_etag_exactly_one_wins(host, agent):
    http = agent(host)
    path = f"tasks/{add(http)['id']}"
    for _ in range(10):
        headers = {"If-Match": http.get(path).headers["ETag"]}
        with ThreadPoolExecutor(2) as pool:
            sent = [pool.submit(http.patch, path, json={"title": title}, headers=headers) for title in "ab"]
        winner, loser = sorted((each.result() for each in sent), key=lambda answer: answer.status_code)
        assert refusal(loser) == (409, "conflict_version")
        assert ok(http.get(path)) == ok(winner)


def test_a_key_is_required_belongs_to_its_token_and_fits_one_request(host, agent):
    first = agent(host)
    second = agent(host)
    key = {"Idempotency-Key": "same"}
    assert refusal(first.post("tasks", json={"title": "x"}, headers={"Idempotency-Key": ""})) == (
        400,
        "idempotency_key_required",
    )
    assert refusal(first.post("tasks", json={"title": "x"}, headers=key)) == (400, "unknown_repo")
    made = ok(first.post("tasks", json={"title": "x", "repo": "web"}, headers=key), 201)
    respaced = first.post("tasks", content='{ "repo":"web", "title":"x" }', headers={"Idempotency-Key": '"same"'})
    assert ok(respaced, 201) == made
    assert refusal(first.post("tasks", json={"title": "y", "repo": "web"}, headers=key)) == (
        422,
        "idempotency_key_reused",
    )
    assert ok(second.post("tasks", json={"title": "x", "repo": "web"}, headers=key), 201)["id"] != made["id"]


def test_a_replay_outlives_a_crash_but_not_its_expiry(own_host, agent):
    http = agent(own_host)

    def send(key):
        return http.post("tasks", json={"title": key, "repo": "web"}, headers={"Idempotency-Key": key})

    kept = send("kept")
    expired = send("expired")
    ok(http.patch(f"tasks/{kept.json()['id']}", json={"title": "Changed since"}))
    own_host.kill()
    with closing(sqlite3.connect(own_host.state / "brevi.db")) as database, database:
        database.execute("UPDATE replays SET expires_at = '2000' WHERE key NOT LIKE '% kept'")
    own_host.start()
    again = send("kept")
    assert again.status_code == 201
    assert again.text == kept.text
    assert again.headers["ETag"] == kept.headers["ETag"]
    assert again.headers["Idempotency-Replayed"] == "true"
    assert send("expired").json()["id"] != expired.json()["id"]
    with closing(sqlite3.connect(own_host.state / "brevi.db")) as database:
        assert database.execute("SELECT count(*) FROM replays").fetchone() == (2,)


def test_pages_neither_skip_nor_repeat_while_tasks_come_and_change(host, agent):
    http = agent(host)
    before = [add(http, repo="docs")["id"] for _ in range(7)]
    seen = []
    for task in everything(http, "tasks", repo="docs", limit=2):
        seen.append(task["id"])
        add(http, repo="docs")
        ok(http.patch(f"tasks/{before[0]}", json={"priority": len(seen) % 4}))
    assert seen == before[::-1]


def test_a_page_of_large_tasks_ends_early_and_loses_none(host, agent):
    http = agent(host)
    since = http.get("tasks").headers["Timeline-Cursor"]
    ids = [add(http, description="x" * 1_500_000, status="blocked")["id"] for _ in range(4)]
    assert len(ok(http.get("tasks", params={"since": since}))["items"]) == 3
    assert [task["id"] for task in everything(http, "tasks", since=since)] == ids[::-1]


def test_view_fields_and_etags_keep_answers_small(host, agent):
    http = agent(host)
    task = add(http, description="Long")
    path = f"tasks/{task['id']}"
    assert task.keys() == {"id", "title", "status", "repo", "priority", "run_id", "version"}
    assert ok(http.get(path, params={"view": "full"}))["created_by"] == http.id
    assert ok(http.get(path, params={"fields": "description"})) == {"id": task["id"], "description": "Long"}
    assert ok(http.get("runs", params={"fields": "status", "task_id": task["id"]}))["items"] == [
        {"id": task["run_id"], "status": "queued"}
    ]
    for place in (path, "tasks", f"runs/{task['run_id']}"):
        unchanged = {"If-None-Match": http.get(place).headers["ETag"]}
        assert http.get(place, headers=unchanged).status_code == 304
        ok(http.patch(path, json={"title": place}))
        assert http.get(place, headers=unchanged).status_code == 200


def test_since_gives_only_what_changed(host, agent):
    http = agent(host)
    old = add(http)
    _untouched = add(http)
    since = http.get("tasks").headers["Timeline-Cursor"]
    assert ok(http.get("tasks", params={"since": since}))["items"] == []
    ok(http.patch(f"tasks/{old['id']}", json={"status": "cancelled"}))
    new = add(http)
    assert [task["id"] for task in everything(http, "tasks", since=since, limit=1)] == [new["id"], old["id"]]
    assert [run["id"] for run in everything(http, "runs", since=since, status="cancelled")] == [old["run_id"]]
    made_at = ok(http.get(f"tasks/{new['id']}?view=full"))["created_at"]
    assert next(everything(http, "tasks", since=made_at))["id"] == new["id"]
    assert ok(http.get("tasks?since=2999-01-01T00:00:00+02:00"))["items"] == []


def test_a_repository_is_named_in_any_case_and_a_byte_order_mark_is_ignored(host, agent):
    http = agent(host)
    task = ok(http.post("tasks", content='{"title": "From Notepad", "repo": "Web"}'.encode("utf-8-sig")), 201)
    assert next(everything(http, "tasks", repo="WEB")) == task
    assert next(everything(http, "events", repo="WEB", task_id=task["id"].lower()))["type"] == "task.created"


@pytest.mark.parametrize(
    ("method", "path", "content", "expected", "cause"),
    [
        ("GET", "nothing", None, (404, "unknown_route"), "/api/v1/nothing"),
        ("GET", "tasks/T-NONE", None, (404, "not_found"), "T-NONE"),
        ("DELETE", "tasks", None, (405, "method_not_allowed"), "DELETE"),
        ("POST", "tasks", "{", (400, "malformed_json"), "line 1"),
        ("POST", "tasks", "[" * 100_000, (400, "malformed_json"), "recursion"),
        ("POST", "tasks", '{"title": "x", "verfy": "x"}', (400, "invalid_request"), "verfy"),
        ("POST", "tasks", '{"title": "x", "priority": true}', (400, "invalid_request"), "priority"),
        ("POST", "tasks", '{"title": "x", "base": "--upload-pack=x"}', (400, "invalid_request"), "base"),
        ("POST", "tasks?fields=colour", '{"title": "x", "repo": "web"}', (400, "invalid_request"), "colour"),
        ("POST", "tasks", " " * (16 * 2**20 + 1), (413, "too_large"), "16 MiB"),
        ("GET", "runs?repo=wbe", None, (400, "unknown_repo"), "web, docs"),
        ("GET", "events/stream?repo=wbe", None, (400, "unknown_repo"), "web, docs"),
        ("GET", "tasks?limit=101", None, (400, "invalid_request"), "100"),
        ("GET", "tasks?stauts=todo", None, (400, "invalid_request"), "stauts"),
        ("GET", "tasks?status=todo&status=done", None, (400, "invalid_request"), "only once"),
        ("GET", "tasks?cursor=25", None, (400, "invalid_cursor"), "tasks"),
        ("GET", "events?since=yesterday", None, (400, "invalid_cursor"), "since"),
        ("GET", "events/stream?since=evt_999999", None, (400, "invalid_cursor"), "evt_999999"),
        ("GET", "events?type=run.done", None, (400, "invalid_request"), "run.completed"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_every_failure_is_a_problem_that_names_its_cause(host, agent, method, path, content, expected, cause):
    response = agent(host).request(method, path, content=content)
    assert refusal(response) == expected
    assert cause in response.json()["detail"]
    assert ok(httpx.get(response.json()["docs_url"], verify=False))["hint"] == response.json()["hint"]


def test_an_illegal_move_lists_the_legal_ones_and_a_cycle_is_refused(host, agent):
    http = agent(host)
    first = add(http)
    second = add(http, blocked_by=[first["id"]])
    refused = http.patch(f"tasks/{first['id']}", json={"status": "in_review"})
    assert refusal(refused) == (422, "invalid_transition")
    assert refused.json()["legal_transitions"] == ok(http.get(""))["task_transitions"]["todo"]
    for blocker in (first, second):
        assert refusal(http.patch(f"tasks/{first['id']}", json={"blocked_by": [blocker["id"]]})) == (
            422,
            "blocker_cycle",
        )


@pytest.mark.parametrize(
    ("path", "has_token", "status", "stays_open"),
    [("tasks?colour=red", True, 400, True), ("tasks", False, 401, False), ("nothing", True, 404, False)],
)
def test_a_refusal_waits_for_the_body_or_says_that_the_connection_ends(
    host, agent, path, has_token, status, stays_open
):
    token = agent(host).token if has_token else "unknown"
    with closing(HTTPConnection("127.0.0.1", host.port, timeout=30)) as connection:
        for _ in range(2):
            connection.request(
                "POST", f"/api/v1/{path}", None, {"Authorization": f"Bearer {token}", "Content-Length": 2}
            )
            select.select([connection.sock], [], [], 0.2)  # the host may answer before the body is sent
            connection.send(b"{}")
            with connection.getresponse() as response:
                assert response.status == status
                assert json.load(response)["status"] == status
                assert response.will_close != stays_open
