"""Reading a stretch of a run's log."""

from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from brevi.store.event_log import SEARCH_BYTES, LogExtent, read_lines


def write_log(path, filed, tail=(), uncommitted=b""):
    path.write_bytes(b"".join(filed) + uncommitted)
    lines = [*filed, *tail]
    return LogExtent(sum(map(len, lines)), len(lines), b"".join(tail))


def bytes_read_so_far():
    return int(Path("/proc/thread-self/io").read_text().split()[1])


LENGTHS = st.lists(st.sampled_from([2, 100, SEARCH_BYTES - 2, SEARCH_BYTES, 2 * SEARCH_BYTES + 1]), max_size=9)


@given(LENGTHS, st.integers(0, 2), st.randoms())
def test_any_stretch_is_read_exactly(tmp_path_factory, lengths, tail_lines, chance):
    path = tmp_path_factory.getbasetemp() / "events.jsonl"
    filed = [b"%d" % number * (length - 1) + b"\n" for number, length in enumerate(lengths)]
    tail = [b"tail %d\n" % number for number in range(tail_lines)]
    log = write_log(path, filed, tail, uncommitted=b"not\nyet")
    bookmarks = []
    for skip in chance.sample(range(log.lines + 2), log.lines + 2):
        for count in (0, 1, 3, log.lines):
            blocks = read_lines(path, log, skip=skip, count=count, bookmarks=bookmarks)
            assert b"".join(blocks) == b"".join([*filed, *tail][skip:][:count])


def test_the_newest_lines_are_read_without_the_rest(tmp_path):
    lines = [b"%0100d\n" % number for number in range(20_000)]
    log = write_log(tmp_path / "events.jsonl", lines)
    before = bytes_read_so_far()
    assert b"".join(read_lines(tmp_path / "events.jsonl", log, skip=19_998, count=1000)) == b"".join(lines[-2:])
    assert bytes_read_so_far() - before < log.size / 20


def test_a_file_that_lost_its_end_is_counted_from_its_start(tmp_path):
    lines = [b"%d\n" % number for number in range(10)]
    log = write_log(tmp_path / "events.jsonl", lines)
    (tmp_path / "events.jsonl").write_bytes(b"".join(lines[:9]))
    assert b"".join(read_lines(tmp_path / "events.jsonl", log, skip=7, count=3)) == b"7\n8\n"
