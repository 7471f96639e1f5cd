import os

import pytest

from brevi_worker.proof.runners import hook_reports
from brevi_worker.proof.runners.hook_reports import read_hook_reports
from brevi_worker.proof.runners.runner import MAX_FAILURE_CHARS, MAX_REPORT_BYTES, Reading

PASSED = b'["test", "a", "passed", "a.py", []]\n'
END = b'["end"]\n'


def report_path(folder, number):
    return folder / f"pytest-{number:012x}.results"


def read(folder, *reports):
    for number, report in enumerate(reports):
        report_path(folder, number).write_bytes(report)
    reading = Reading()
    read_hook_reports(folder, reading)
    return reading


@pytest.mark.parametrize(
    "malformed",
    [b"nonsense\n", b'["test", "b", "won", "", []]\n', b'["test", "\xff", "passed", "", []]\n', b"[" * 10**5 + b"\n"],
    ids=["not JSON", "no outcome", "not UTF-8", "nested"],
)
def test_a_malformed_report_costs_only_itself(tmp_path, malformed):
    reading = read(tmp_path, PASSED + malformed + END, PASSED + END)

    assert len(reading.results) == 1
    assert reading.problems == ["A report from pytest was not used: it is malformed."]


def test_links_pipes_and_huge_files_are_not_read(tmp_path):
    (tmp_path / "elsewhere").write_bytes(PASSED + END)
    report_path(tmp_path, 1).symlink_to("elsewhere")
    os.mkfifo(report_path(tmp_path, 2))
    with report_path(tmp_path, 3).open("wb") as huge:
        huge.truncate(MAX_REPORT_BYTES + 1)
    reading = read(tmp_path)

    assert reading.results == []
    assert len(reading.problems) == 3


def test_a_link_in_place_of_the_folder_is_not_followed(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "link").symlink_to("elsewhere")

    assert read(tmp_path / "link", PASSED + END).results == []


@pytest.mark.parametrize(("limit", "value"), [("MAX_REPORTS", 2), ("MAX_TOTAL_BYTES", 2 * len(PASSED + END))])
def test_reports_are_bounded_together(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(hook_reports, limit, value)
    reading = read(tmp_path, *[PASSED + END] * 3)

    assert len(reading.results) == 2
    assert len(reading.problems) == 1


def test_a_report_that_ends_in_the_middle_of_a_line_keeps_the_rest(tmp_path):
    reading = read(tmp_path, PASSED + PASSED[:9])

    assert len(reading.results) == 1
    assert reading.is_cut_short


def test_a_failure_stands_and_its_output_is_shortened(tmp_path):
    failed = b'["test", "a", "failed", "a.py", [], true, "", "%s"]\n' % (b"x" * 2 * MAX_FAILURE_CHARS)
    [result] = read(tmp_path, PASSED + failed + PASSED + END).results

    assert result.cause == "assertion"
    assert len(result.output) < MAX_FAILURE_CHARS + 10
