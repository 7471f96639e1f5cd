import hashlib
import json
import os

from brevi_worker.agents import ccusage
from brevi_worker.agents.ccusage import take_snapshots
from tests.repos import write_files

PROJECT = ".claude/projects/-workspace"


def reply(number, output_tokens=7, **changes):
    usage = {"input_tokens": 1, "output_tokens": output_tokens, "note": "private"}
    message = {"id": f"msg_{number}", "model": "m", "usage": usage, "content": [{"text": "private"}]} | changes
    return json.dumps(
        {"type": "assistant", "timestamp": "2027-01-01T00:00:00.000Z", "cwd": "private", "message": message}
    )


async def test_only_figures_and_names_leave_and_each_reply_counts_once(tmp_path):
    lines = [reply(1, 1), reply(1), '{"usage": cut', '["usage"]', reply(2, model="private words"), reply(3, usage=None)]
    files = {"s1.jsonl": "\n".join(lines), "s1/subagents/agent-a.jsonl": reply(4), "old.jsonl": reply(5)}
    write_files(tmp_path / "home" / PROJECT, files | {"no name.jsonl": reply(6)})
    write_files(tmp_path, {"outside.jsonl": reply(7)})
    (tmp_path / "home" / PROJECT / "link.jsonl").symlink_to(tmp_path / "outside.jsonl")
    os.utime(tmp_path / "home" / PROJECT / "old.jsonl", (0, 0))
    main, subagent = await take_snapshots(tmp_path / "home", 1000)
    assert [(one.project_key, one.session_id) for one in (main, subagent)] == [("-workspace", "s1")] * 2
    assert main.subagent_id is None
    assert subagent.subagent_id == "agent-a"
    assert [json.loads(line)["message"]["usage"]["output_tokens"] for line in main.jsonl.splitlines()] == [7, 0]
    assert "private" not in main.jsonl
    assert " " not in main.jsonl
    assert main.content_hash == hashlib.sha256(main.jsonl.encode()).hexdigest()


async def test_past_the_size_limit_the_newest_replies_stay(tmp_path, monkeypatch):
    monkeypatch.setattr(ccusage, "MAX_USAGE_SNAPSHOT_BYTES", 1000)
    write_files(tmp_path / PROJECT, {"s1.jsonl": "\n".join(map(reply, range(50)))})
    [snapshot] = await take_snapshots(tmp_path, 0)
    assert len(snapshot.jsonl) <= 1000
    assert "msg_49" in snapshot.jsonl
