"""How a run's end, or its wait, is told."""

from pathlib import Path

from brevi.cli.output.outcome import show_outcome
from brevi.cli.output.screen import Screen
from brevi.protocol.work.runs import Run

START = "2030-01-01T10:00:00.000Z"


def outcome(capsys, **fields):
    ticket = {"id": "T-1", "identifier": "T-1", "title": "Fix", "updatedAt": START}
    times = {"createdAt": START, "startedAt": START, "finishedAt": "2030-01-01T10:01:05.000Z"}
    run = Run.model_validate({"id": "r1", "ticket": ticket} | times | fields).model_dump(exclude_none=True)
    show_outcome(Screen(), run, Path("/my repo"))
    return capsys.readouterr().out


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
