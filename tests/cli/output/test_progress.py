from brevi.cli.output.progress import TAIL_LINES, ProgressView
from brevi.cli.output.screen import Screen

START = "2030-01-01T10:00:00.000Z"


def log(text, stream="stdout", **fields):
    return {"type": "log", "ts": START, "stream": stream, "text": text, **fields}


def told(capsys, events, *, brief):
    progress = ProgressView(Screen(), brief=brief)
    for event in events:
        progress.show(event)
    progress.flush()
    return capsys.readouterr().out.splitlines()


def test_the_brief_view_keeps_the_end_of_long_output_and_the_full_view_all_of_it(capsys):
    events = [log("Installing", "system", phase="setup"), log("\n".join(map(str, range(100)))), log("10%\r99%\r")]
    brief = told(capsys, events, brief=True)
    full = told(capsys, events, brief=False)
    assert brief[:3] == ["● Set up", "  Installing", f"  │ … {101 - TAIL_LINES} more lines in `brevi logs`"]
    assert brief[3:] == full[-TAIL_LINES:]
    assert len(full) == 103
    assert full[-1] == "  │ 99%"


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
    progress = ProgressView(Screen(), brief=True)
    for _ in range(3):
        progress.show_delay({"status": "queued", "queueReason": "every worker is busy"})
    assert capsys.readouterr().out == "  Queued: every worker is busy\n"


def test_output_that_repeats_but_for_its_timing_is_shown_once(capsys):
    outputs = ["F\n1 failed in 0.31s", "F\n1 failed in 0.29s", "F\n2 failed in 0.29s"]
    events = [event for output in outputs for event in (log("$ pytest", "system"), log(output))]
    shown = [line.removeprefix("  │ ") for line in told(capsys, events, brief=True) if "│" in line]
    assert shown == ["F", "1 failed in 0.31s", "(ends as before)", "F", "2 failed in 0.29s"]


def test_a_wait_for_the_forge_is_said_unless_the_log_has_just_said_it(capsys):
    run = {"status": "finalizing", "wait": {"kind": "forge", "reason": "GitHub is down."}}
    ProgressView(Screen(), brief=True).show_delay(run)
    assert capsys.readouterr().out == "  Waiting to write the pull request: GitHub is down.\n"
    progress = ProgressView(Screen(), brief=True)
    progress.show(log("It has to wait. GitHub is down.", "system"))
    progress.show_delay(run)
    assert capsys.readouterr().out == "  It has to wait. GitHub is down.\n"
