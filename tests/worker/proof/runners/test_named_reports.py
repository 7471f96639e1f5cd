import pytest

from tests.worker.proof.runners.rig import run_check

REPORT = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites><testsuite name="cart">
  <testcase classname="Shop.CartTest" name="adds[1]" file="./spec/cart.rb"/>
  <testcase classname="Shop.CartTest" name="totals">
    <failure message="got 1, want 2" type="ExpectationNotMetError">at cart.rb:3</failure>
    <system-out>its own print</system-out>
  </testcase>
  <testcase name="loads"><failure type="NameError">NameError: Tax</failure></testcase>
  <testcase name="crashes"><error message="out of memory"/></testcase>
  <testcase name="waits"><skipped/></testcase>
  <testcase name="waits" status="notrun"/>
  <system-out>the suite's print</system-out>
</testsuite></testsuites>
"""
ONE_TEST = '<testsuite><testcase name="{}"/></testsuite>'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_a_junit_file(tmp_path, encoding):
    report = REPORT.replace("UTF-8", encoding.removesuffix("-sig")).encode(encoding)
    checked = await run_check(tmp_path, {"sample": report}, "cp sample junit.xml", reports=["junit.xml"])
    assert checked.outcomes == {
        "Shop.CartTest.adds[1]": "passed",
        "Shop.CartTest.totals": "failed",
        "cart.loads": "failed",
        "cart.crashes": "failed",
        "cart.waits": "skipped",
        "cart.waits #2": "skipped",
    }
    assert checked.by_id["Shop.CartTest.adds[1]"].suite == "spec/cart.rb"
    assert checked.by_id["Shop.CartTest.adds[1]"].declared_as == ("CartTest", "adds")
    assert checked.by_id["Shop.CartTest.totals"].output == "got 1, want 2\nat cart.rb:3\nits own print"
    assert [result.cause for result in checked.reading.results if result.cause] == [
        "assertion",
        "missing-name",
        "error",
    ]


PLACES = ["top.xml", "out/a.xml", "out/deep/b.xml", "node_modules/c.xml", ".cache/d.xml"]
PATTERNS = {
    "./top.xml": ["top.xml"],
    "out": ["out/a.xml"],
    "*/*.xml": ["out/a.xml"],
    "out/**": ["out/a.xml", "out/deep/b.xml"],
    "**/*.xml": ["out/a.xml", "out/deep/b.xml", "top.xml"],
    ".cache/*.xml": [".cache/d.xml"],
    "link/a.xml": [],
    "../tree/top.xml": [],
    "absent.xml": [],
}


@pytest.mark.parametrize(("pattern", "found"), PATTERNS.items(), ids=PATTERNS)
async def test_patterns(tmp_path, pattern, found):
    files = {name: ONE_TEST.format(name) for name in PLACES}
    checked = await run_check(tmp_path, files, f"ln -s out link; touch {' '.join(PLACES)}", reports=[pattern, pattern])
    assert [result.id for result in checked.reading.results] == found
    assert checked.reading.problems == []


async def test_a_file_that_the_check_did_not_write_is_not_read(tmp_path):
    checked = await run_check(tmp_path, {"junit.xml": REPORT}, "true", reports=["junit.xml"])
    assert not checked.reading.has_runner


async def test_a_tap_file(tmp_path):
    checked = await run_check(tmp_path, {}, "(echo 1..1; echo ok 1 - adds) | tee out.tap", reports=["*.tap"])
    assert [result.id for result in checked.reading.results] == ["adds"]


async def test_the_report_of_a_runner_that_is_already_read_adds_nothing(tmp_path):
    files = {"test_a.py": "class TestCart:\n    def test_a(self): pass\n    def test_b(self): assert 0\n", "b": REPORT}
    checked = await run_check(tmp_path, files, "python -m pytest --junitxml=a.xml; cp b b.xml", reports=["*.xml"])
    assert len(checked.reading.results) == 2 + REPORT.count("<testcase")


UNUSABLE = {
    "cut off": (REPORT[:200], "not well-formed"),
    "entities": ('<!DOCTYPE a [<!ENTITY b "c">]><testsuite>&b;</testsuite>', "DOCTYPE"),
    "deep": ("<testsuite>" * 1000, "nested too deeply"),
    "another format": ("<coverage/>", "not a JUnit report"),
    "an unknown encoding": ('<?xml version="1.0" encoding="nonesuch"?><testsuite/>', "not well-formed"),
    "endless names": (f'<testsuite name="{"a" * 1000}">{"<testcase/>" * 70_000}</testsuite>', "too long"),
    "empty": ("", "neither JUnit XML nor TAP"),
}


@pytest.mark.parametrize(("report", "reason"), UNUSABLE.values(), ids=UNUSABLE)
async def test_an_unusable_report_costs_only_itself(tmp_path, report, reason):
    files = {"bad.xml": report, "good.xml": ONE_TEST.format("adds")}
    checked = await run_check(tmp_path, files, "touch *.xml", reports=["*.xml"])
    assert checked.outcomes == {"adds": "passed"}
    (problem,) = checked.reading.problems
    assert problem.startswith("The report bad.xml was not read: ")
    assert reason in problem


async def test_only_plain_files_of_a_bounded_size_are_read(tmp_path):
    command = "truncate -s 65M huge.xml; ln -s sample link.xml; mkfifo pipe.xml"
    checked = await run_check(tmp_path, {"sample": REPORT}, command, reports=["*.xml"])
    assert checked.reading.results == []
    assert len(checked.reading.problems) == 3
