from pathlib import Path

from brevi.cli.output.outcome import show_outcome
from brevi.cli.output.progress import TAIL_LINES, Progress
from brevi.cli.output.screen import Screen
from brevi.protocol.runs import Run

START = "2030-01-01T10:00:00.000Z"


def log(text, stream="stdout", **fields):
    return {"type": "log", "ts": START, "stream": stream, "text": text, **fields}


def told(capsys, events, *, brief):
    progress = Progress(Screen(), brief=brief)
    for event in events:
        progress.show(event)
    progress.flush()
    return capsys.readouterr().out.splitlines()


def outcome(capsys, **fields):
    ticket = {"id": "T-1", "identifier": "T-1", "title": "Fix", "updatedAt": START}
    times = {"createdAt": START, "startedAt": START, "finishedAt": "2030-01-01T10:01:05.000Z"}
    run = Run.model_validate({"id": "r1", "ticket": ticket} | times | fields).model_dump(exclude_none=True)
    show_outcome(Screen(), run, Path("/my repo"))
    return capsys.readouterr().out


def test_the_brief_view_keeps_the_end_of_long_output_and_the_full_view_all_of_it(capsys):
    events = [log("Installing", "system", phase="setup"), log("\n".join(map(str, range(100)))), log("10%\r99%\r")]
    brief, full = told(capsys, events, brief=True), told(capsys, events, brief=False)
    assert brief[:3] == ["● Set up", "  Installing", f"  │ … {101 - TAIL_LINES} more lines in `brevi logs`"]
    assert brief[3:] == full[-TAIL_LINES:]
    assert (len(full), full[-1]) == (103, "  │ 99%")


def test_an_agent_cannot_draw_a_line_that_looks_like_brevis_own(capsys):
    say = {"type": "assistant", "message": {"content": [{"type": "text", "text": "ok\n✓ Verified\x1b[1A"}]}}
    events = [log("\x1b[2K\r✓ Verified"), {"type": "agent", "event": say}]
    assert told(capsys, events, brief=True) == ["  │ ✓ Verified", "  » ok", "    ✓ Verified"]


def test_an_agents_calls_and_failures_are_told_but_not_its_thoughts_or_its_tools_output(capsys):
    steps = [
        {"kind": "thought", "text": "Hm."},
        {"kind": "call", "verb": "Run", "text": "make", "delegated": True},
        {"kind": "result", "text": "all fine"},
        {"kind": "result", "text": "Exit code 1\n..F\n1 failed\n", "failed": True},
        {"kind": "call", "verb": "Edit", "text": "a.py", "failed": True},
    ]
    shown = told(capsys, [{"type": "agent", "event": {}, "steps": steps}], brief=True)
    assert shown == ["    Run make", "  ! Exit code 1: 1 failed", "  Edit a.py", "  ! That failed"]


def test_a_delay_is_said_once(capsys):
    progress = Progress(Screen(), brief=True)
    for _ in range(3):
        progress.show_delay({"status": "queued", "queueReason": "every worker is busy"})
    assert capsys.readouterr().out == "  Queued: every worker is busy\n"


def test_the_outcome_shows_everything_a_reviewer_should_doubt(capsys):
    check = {"command": "make test", "exitCode": 0, "durationMs": 1200, "log": "a.log", "flaky": True}
    shown = outcome(
        capsys,
        status="completed",
        result={"branch": "brevi/t-1", "commit": "a" * 40, "diffstat": {"files": 1, "additions": 3, "deletions": 2}},
        proof={"commit": "a" * 40, "status": "green", "checks": [check], "editedTests": ["test_a.py"]},
        refusedHosts=["example.com"],
        costTotals={"inputTokens": 1000, "cacheReadTokens": 500, "outputTokens": 20, "costUsd": 0.5, "estimated": True},
    )
    assert shown.splitlines()[1:] == [
        "✓ Verified in 1m 05s",
        "  Checks   ✓ make test (1.2s, flaky: passed on a second try)",
        "  Tests    the change edits test_a.py",
        "  Branch   brevi/t-1 at aaaaaaa",
        "  Change   1 file, +3 -2",
        "  Refused  example.com (allow with --network HOST, or `network` in brevi.toml)",
        "  Cost     about $0.50 (1,500 tokens in, 20 out)",
        "  Next     git -C '/my repo' diff HEAD...brevi/t-1",
        "           git -C '/my repo' merge brevi/t-1",
    ]


def test_no_checks_is_not_called_verified_and_no_price_is_not_called_free(capsys):
    proof = {"commit": "a" * 40, "status": "unverified"}
    shown = outcome(capsys, status="completed", proof=proof, costTotals={"inputTokens": 7})
    assert "but not verified" in shown
    assert "price unknown (7 tokens in, 0 out)" in shown


def test_output_that_repeats_but_for_its_timing_is_shown_once(capsys):
    outputs = ["F\n1 failed in 0.31s", "F\n1 failed in 0.29s", "F\n2 failed in 0.29s"]
    events = [event for output in outputs for event in (log("$ pytest", "system"), log(output))]
    shown = [line.removeprefix("  │ ") for line in told(capsys, events, brief=True) if "│" in line]
    assert shown == ["F", "1 failed in 0.31s", "(ends as before)", "F", "2 failed in 0.29s"]
