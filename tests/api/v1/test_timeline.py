import json
import ssl
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, takewhile

import pytest
import trio
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from brevi.client import Client
from brevi.integrations import webhook_post
from brevi.protocol.errors import UnavailableError
from tests.api.agents import add, everything, ok, refusal, subscriber
from tests.harness import eventually


def deliveries(http, hook, count):
    def logged():
        found = [*everything(http, f"webhooks/{hook['id']}/deliveries")]
        return found[::-1] if len(found) >= count else None

    return eventually(logged)


def test_a_stream_that_reconnects_across_a_crash_gives_every_event_once(own_host, agent):
    http = agent(own_host)
    seen = []

    def listen():
        with Client(own_host.url, http.token) as client:
            for event in takewhile(lambda event: event.type != "task.done", client.events(since="evt_0")):
                seen.append(event.model_dump())

    def write():
        with Client(own_host.url, http.token, retry_seconds=[0.1] * 600) as client:
            return [client.create_task(str(number), repo="web").id for number in range(60)]

    with ThreadPoolExecutor() as pool:
        listener = pool.submit(listen)
        writer = pool.submit(write)
        eventually(lambda: len(seen) >= 10)
        own_host.kill()
        own_host.start()
        ids = writer.result()
        ok(http.patch(f"tasks/{ids[0]}", json={"status": "done"}))
        listener.result()
    assert seen == [*takewhile(lambda event: event["type"] != "task.done", everything(http, "events", limit=100))]
    assert [event["data"]["task_id"] for event in seen if event["type"] == "task.created"] == ids


def test_last_event_id_wins_over_since_and_a_new_stream_says_where_it_starts(host, agent):
    http = agent(host)
    add(http)
    with http.stream("GET", "events/stream") as fresh:
        start = next(fresh.iter_lines()).removeprefix("id: ")
    add(http, repo="docs")
    task = add(http)
    query = {"since": "evt_0", "type": "run.*", "repo": "web"}
    with http.stream("GET", "events/stream", params=query, headers={"Last-Event-ID": start}) as resumed:
        _, _, identifier, kind, data = islice(resumed.iter_lines(), 5)
    event = json.loads(data.removeprefix("data: "))
    assert identifier == f"id: {event['id']}"
    assert kind == "event: run.queued"
    assert event["data"]["run_id"] == task["run_id"]


def test_deliveries_are_signed_filtered_retried_in_order_and_logged(host, agent):
    http = agent(host)
    with subscriber(302) as target:
        hook = ok(http.post("webhooks", json={"url": target.url, "events": ["task.created"], "repo": "web"}), 201)
        first = add(http)
        _elsewhere = add(http, repo="docs")
        second = add(http)
        log = deliveries(http, hook, 3)
        ok(http.delete(f"webhooks/{hook['id']}"))
    events = [Webhook(hook["secret"]).verify(each.body, each.headers) for each in target.received]
    assert [event["data"]["task_id"] for event in events] == [first["id"], first["id"], second["id"]]
    failed, repeated, following = (each.headers["webhook-id"] for each in target.received)
    assert failed == repeated != following
    assert {each.path for each in target.received} == {"/hook"}
    assert [(each["attempt"], each["outcome"], each["response_status"]) for each in log] == [
        (1, "retrying", 302),
        (2, "delivered", 204),
        (1, "delivered", 204),
    ]
    with pytest.raises(WebhookVerificationError):
        Webhook(hook["secret"]).verify(target.received[2].body, target.received[0].headers)


def test_410_disables_a_webhook_which_resumes_where_it_stopped_after_a_crash(own_host, agent):
    http = agent(own_host)
    with subscriber(410) as target:
        hook = ok(http.post("webhooks", json={"url": target.url, "events": ["task.created"]}), 201)
        refused = add(http)
        missed = add(http)
        deliveries(http, hook, 1)
        own_host.kill()
        own_host.start()
        shown = ok(http.get(f"webhooks/{hook['id']}"))
        assert shown["active"] is False
        assert "410" in shown["disabled_reason"]
        assert "secret" not in shown
        ok(http.patch(f"webhooks/{hook['id']}", json={"active": True}))
        assert [each["outcome"] for each in deliveries(http, hook, 3)] == ["failed", "delivered", "delivered"]
    assert [json.loads(each.body)["data"]["task_id"] for each in target.received[1:]] == [refused["id"], missed["id"]]


async def test_an_https_subscriber_must_prove_its_name_though_it_is_dialled_by_address(tmp_path, monkeypatch):
    pem = tmp_path / "subscriber.pem"
    subject = "-subj /CN=localhost -addext subjectAltName=DNS:localhost"
    await trio.run_process(f"openssl req -x509 -newkey ed25519 -nodes {subject} -keyout {pem} -out {pem}".split())
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    allowed = ["localhost", "127.0.0.1"]
    tls.load_cert_chain(pem)
    with subscriber(tls=tls) as target:
        async with webhook_post.new_transport() as transport:
            named = target.url.replace("127.0.0.1", "localhost")
            assert await webhook_post.post(transport, named, allowed, {}, b"{}") == 204
            with pytest.raises(UnavailableError, match="mismatch"):
                await webhook_post.post(transport, target.url, allowed, {}, b"{}")
    assert [each.headers["host"].split(":")[0] for each in target.received] == ["localhost"]


def test_a_private_address_needs_the_operators_say(host, agent):
    http = agent(host)
    with subscriber() as target:
        for unlisted in ("localhost", "[::ffff:127.0.0.1]"):
            url = target.url.replace("127.0.0.1", unlisted)
            assert refusal(http.post("webhooks", json={"url": url})) == (422, "private_address")
        for url in (target.url.replace("http", "ftp"), target.url.replace("//", "//pat:pw@")):
            assert refusal(http.post("webhooks", json={"url": url})) == (400, "invalid_request")


def test_a_webhook_is_its_tokens_own_and_goes_with_it(host, agent):
    owner = agent(host)
    other = agent(host)
    with subscriber() as target:
        path = f"webhooks/{ok(owner.post('webhooks', json={'url': target.url}), 201)['id']}"
        assert refusal(other.delete(path)) == (404, "not_found")
        assert [*everything(other, "webhooks")] == []
        assert host.get(f"/api/v1/{path}")["created_by"] == owner.id
        host.call("DELETE", f"/api/v1/tokens/{owner.id}")
        assert host.http.get(f"/api/v1/{path}").status_code == 404
