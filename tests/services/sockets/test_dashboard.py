import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from brevi.protocol.management.dashboard import RunPage
from brevi.protocol.management.health import ConnectorStatus
from brevi.protocol.management.live import BatchMessage, ConnectorStatusMessage, HelloMessage, Update
from tests.sockets import STAMP, Puppet, dashboard, line


def test_history_and_live_events_join_by_line_number(host):
    worker = Puppet(host)
    run_id = host.add_task()
    lease = worker.take()
    board = dashboard(host)
    assert board.hello.keys() >= {"type", "runs", "tickets", "config", "linearStatus", "githubStatus", "workers"}
    worker.send(line(lease, 1, "live"))
    message = board.until("run-event")
    assert host.events(run_id)[message["n"] - 1] == message["event"]
    worker.complete(lease, 2)
    assert board.until("run-updated")["run"]["status"] == "completed"


def test_a_subscription_narrows_events_to_its_runs(host):
    worker = Puppet(host, slots=2)
    _ = host.add_task()
    wanted = host.add_task()
    leases = [worker.take(), worker.take()]
    board = dashboard(host)
    board.send({"type": "subscribe", "runId": wanted})
    board.send("junk")
    host.get("/api/health")  # by its answer, the host has read both
    worker.send({"type": "batch", "frames": [line(lease, 1, "hello") for lease in leases]})
    assert board.until("run-event")["event"]["runId"] == wanted


def test_hello_can_be_limited_to_unfinished_runs_and_the_newest(host):
    waiting, *others = (host.add_task() for _ in range(4))
    for run_id in others:
        host.post(f"/api/runs/{run_id}/cancel")
    assert [run["id"] for run in dashboard(host, "&runs=1").hello["runs"]] == [others[-1], waiting]


def test_a_dashboard_can_ask_for_only_the_held_tickets(host):
    blocker = host.post("/api/v1/tasks", {"title": "Free"})["id"]
    host.add_task("Held", blocked_by=[blocker])
    boards = [dashboard(host), dashboard(host, "&tickets=held")]
    assert [titles(board.hello) for board in boards] == [["Free", "Held"], ["Held"]]
    host.add_task("Held too", blocked_by=[blocker])
    assert [titles(board.until("tickets")) for board in boards] == [["Free", "Held", "Held too"], ["Held", "Held too"]]


def titles(message):
    return [ticket["title"] for ticket in message["tickets"]]


def test_a_large_hello_arrives_whole(host):
    host.add_task("Large", description="x" * 300_000)
    hello = dashboard(host).hello
    assert [len(ticket["description"]) for ticket in (hello["runs"][0]["ticket"], *hello["tickets"])] == [300_000] * 2


def test_every_message_is_exactly_what_its_model_would_write(host):
    """Some are spliced from stored bytes, and never pass through their model on the host."""
    worker = Puppet(host)
    host.add_task("Before the dashboard connects")
    lease = worker.take()
    board = dashboard(host, "&batch=1")
    host.add_task("After")
    host.call("PUT", "/api/settings", {"patch": {"linear": {"webhookSecret": "hush"}}})
    worker.send({"type": "batch", "frames": [line(lease, seq, "output") for seq in (1, 2)]})
    worker.complete(lease, 3, "failed", errorCode="login", error="The key was refused.")
    adapter = TypeAdapter(HelloMessage | BatchMessage | Update)
    awaited = {"hello", "batch", "run-updated", "run-event", "tickets", "workers", "config", "alert"}
    message = board.hello
    assert message["runs"]
    while True:
        assert json.loads(adapter.validate_python(message).to_json()) == message
        awaited -= {each["type"] for each in [message, *message.get("messages", [])]}
        if not awaited:
            break
        message = board.receive()
    page = host.get("/api/dashboard/runs")
    assert json.loads(RunPage.model_validate(page).to_json()) == page


def test_a_connectors_status_is_named_after_it():
    message = ConnectorStatusMessage.of("linear", ConnectorStatus(state="connected"))
    assert json.loads(message.to_json()) == {"type": "linear-status", "linearStatus": {"state": "connected"}}


def peak_mib(process):
    [peak] = [row for row in Path(f"/proc/{process.pid}/status").read_text().splitlines() if row.startswith("VmHWM")]
    return int(peak.split()[1]) / 1024


def count_events(board, expected):
    seen = 0
    while seen < expected:
        message = board.receive()
        seen += sum(each["type"] == "run-event" for each in message.get("messages", [message]))
    return seen


def test_clients_that_stop_reading_hold_up_neither_the_others_nor_a_shutdown(host):
    deaf_worker = Puppet(host)
    _ = host.add_task(description="x" * 2_000_000)
    deaf_worker.raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    worker = Puppet(host)
    _ = host.add_task()
    lease = worker.take()
    deaf_board = dashboard(host, "&runs=0")
    board = dashboard(host, "&batch=1")
    before = peak_mib(host.process)
    with suppress(ConnectionError):
        for _ in range(20):
            deaf_worker.send({"type": "batch", "frames": [{"type": "heartbeat", "ts": STAMP}] * 400})
    with ThreadPoolExecutor() as pool:
        counting = pool.submit(count_events, board, 3000)
        for seq in range(1, 3001):
            worker.send(line(lease, seq, "x" * 50_000))
    assert counting.result() == 3000
    assert peak_mib(host.process) - before < 75, "150 MB went by"
    assert count_events(deaf_board, 100) == 100, "it is still owed them all"
    deaf_board.close()

    stuck_board = dashboard(host)
    stuck_board.raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    for seq in range(3001, 3100):
        worker.send(line(lease, seq, "x" * 50_000))
    host.process.terminate()
    assert host.process.wait(5) == 0
