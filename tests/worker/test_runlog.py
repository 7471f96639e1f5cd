from functools import partial

import pytest
import trio

from brevi.protocol.work.runs import MAX_ARTIFACT_BYTES, CostEntry, LimitInfo
from brevi.protocol.worker.frames import Patch
from brevi_worker.redactor import Redactor
from brevi_worker.runlog import MAX_LINE_BYTES, MAX_OUTPUT_BYTES, TAIL_BYTES, RunLog
from tests.worker.sandbox.bench import Reports

SECRET = "12345678"


@pytest.fixture
def reports():
    return Reports()


@pytest.fixture
def log(reports):
    return RunLog("run-1", reports, Redactor([SECRET]), [CostEntry(label="earlier", provider="claude")])


async def test_no_kind_of_report_carries_a_secret(log, reports):
    log.phase("setup", SECRET)
    log.status("failed", Patch(error=SECRET))
    log.agent(b'{"text": "%s"}' % SECRET.encode(), [{"kind": "say", "text": SECRET}])
    log.limit(LimitInfo(provider="claude", kind="unknown", message=SECRET))
    artifact = log.artifact(f"{SECRET}.log", "log", SECRET.encode())
    with log.output("stderr") as output:
        await output.write(SECRET.encode())
    assert [event.type for event in reports.events] == ["log", "status", "agent", "limit", "artifact", "log"]
    assert SECRET not in repr([reports.raw, reports.patches, reports.artifacts, output.tail])
    assert reports.events[0].phase == "setup"
    assert reports.patches[0].to_json() == b'{"error":"***","status":"failed"}'
    assert artifact.size == 3
    assert reports.artifacts == {"***.log": b"***"}


def test_agent_json_is_passed_on_as_it_came(log, reports):
    log.agent(b'{"b": 1.50,  "a": "\\u00e9"}\r', [])
    assert reports.raw[0].endswith(b'"type":"agent","steps":[],"event":{"b": 1.50,  "a": "\\u00e9"}}')


def test_agent_json_that_masking_breaks_becomes_text(log, reports):
    log.agent(b'{"pin": %s}' % SECRET.encode(), [])
    assert reports.text("stdout") == '{"pin": ***}'


def test_costs_are_patched_as_the_whole_list(log, reports):
    log.cost(CostEntry(label="now", provider="codex"))
    assert reports.of_type("cost")[0].entry.label == "now"
    assert [entry.label for entry in reports.patches[0].costs] == ["earlier", "now"]


def test_an_artifact_over_the_limit_is_noted(log, reports):
    assert log.artifact("film.mp4", "recording", bytes(MAX_ARTIFACT_BYTES + 1)) is None
    assert "film.mp4" in reports.text("system")
    assert reports.artifacts == log.artifacts == {}


async def test_the_lines_of_a_write_share_an_event_and_no_character_is_split(log, reports):
    with log.output("stdout") as output:
        for chunk in (b"one\n\ntwo\ncaf\xc3", b"\xa9\n", b"last"):
            await output.write(chunk)
    assert [event.text for event in reports.events] == ["one\n\ntwo", "café", "last"]


async def test_a_long_line_is_cut_after_it_is_masked(log, reports):
    start = b"x" * (MAX_LINE_BYTES - 4)
    with log.output("stdout") as output:
        await output.write(b"first\n" + start + SECRET.encode() + b"y" * 101 + b"\nnext\n")
    assert reports.text("stdout") == f"first\n{start.decode()}***y [100 bytes cut]\nnext"


async def test_huge_output_keeps_its_start_and_its_end(log, reports):
    block = (b"x" * 1022 + b".\n") * 64
    with log.output("stdout") as output:
        for _ in range(2 * MAX_OUTPUT_BYTES // len(block)):
            await output.write(block)
        await output.write(b"the error\n")
    assert len(reports.text("stdout")) == MAX_OUTPUT_BYTES + TAIL_BYTES - 1
    assert reports.text("stdout").endswith("\nthe error")
    assert output.tail.endswith("\nthe error")
    assert f"Cut {MAX_OUTPUT_BYTES + 10 - TAIL_BYTES} bytes" in reports.text("system")


async def test_output_waits_for_a_host_that_is_behind(log, reports, autojump_clock):
    reports.room = partial(trio.sleep, 5)
    with log.output("stdout") as output:
        await output.write(b"line\n")
    assert trio.current_time() == 5
