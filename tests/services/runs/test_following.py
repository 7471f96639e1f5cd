"""Following a run, and paging through it, read as much of a long log as of a short one."""

from pathlib import Path

import pytest

from tests.services.rig import Rig

LINE = b'{"type":"log","ts":"2027-01-01T00:00:00.000Z","stream":"stdout","text":"%0500d"}'
LINES = 20_000
PAGE_LINES = 150
ALLOWED_BYTES = 600_000  # of a log of 11 MB


def bytes_read_so_far():
    return int(Path("/proc/thread-self/io").read_text().split()[1])


@pytest.mark.parametrize("start", [LINES // 3, 2 * LINES // 3, LINES - 4 * PAGE_LINES])
@pytest.mark.parametrize("step", [PAGE_LINES, -PAGE_LINES], ids=["forwards", "backwards"])
async def test_the_next_page_is_found_from_the_last(tmp_path, autojump_clock, start, step):
    """Every door reads through `History.read`: /api/v1, the management API and so `brevi logs`, and the dashboard."""
    async with Rig(tmp_path).running() as rig:
        history = rig.services.history
        run_id = await rig.task()
        earlier = history.log_of(run_id).lines
        history.append(run_id, [LINE % number for number in range(earlier, LINES)])
        list(await history.read(run_id, after=start, before=None, limit=PAGE_LINES))
        for after in range(start + step, start + 4 * step, step):
            before = bytes_read_so_far()
            lines = b"".join(await history.read(run_id, after=after, before=None, limit=PAGE_LINES))
            assert bytes_read_so_far() - before < ALLOWED_BYTES
            assert lines.splitlines() == [LINE % number for number in range(after, after + PAGE_LINES)]
