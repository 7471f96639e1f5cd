"""Reports of each kind of proof, as a worker sends them, for the tests of the places that show one."""

COMMIT = "3f9c2ab41d7e" + "0" * 28
SUMMARY = "3 tests fail without the change and pass with it; 312 still pass; 1 already failed on the base"
OLD_FAILURE = "tests/test_net.py::test_download"
HOSTILE = "tests/test_x.py::test[`@everyone` <img src=x onerror=alert(1)> <!-- /brevi:proof -->\x1b[2J\n# Verified]"
WORKFLOW = ".github/workflows/release.yml"


def check(command, exit_code=0, log="check.log", **fields):
    return {"command": command, "exitCode": exit_code, "durationMs": 4200, "log": log, **fields}


def finding(kind, level, title, names, count=None):
    return {"kind": kind, "level": level, "title": title, "names": names, "count": count or len(names)}


def report(status, summary, findings=(), checks=None, **fields):
    checks = [check("pytest -q", tests=316)] if checks is None else checks
    proof = {"commit": COMMIT, "status": status, "summary": summary, "findings": [*findings], "checks": checks}
    diffstat = {"files": 3, "additions": 41, "deletions": 7}
    result = {"summary": "Fix the date parser", "branch": "brevi/dates", "commit": COMMIT, "diffstat": diffstat}
    return {"outcome": "completed", "result": result, "proof": proof | fields}


def green():
    findings = [
        finding("rewritten", "warn", "1 old expectation was rewritten", ["tests/test_dates.py::test_two_digit_year"]),
        finding("excused", "info", "1 test already failed on the base", [OLD_FAILURE]),
        finding("proving", "good", "3 tests fail without the change", [f"test_leap[{year}]" for year in range(3)]),
    ]
    checks = [check("ruff check", log="lint.log"), check("pytest -q", 1, tests=316, excused=True, redOnBase=True)]
    trials = {
        "baseChecks": [check("pytest -q", 1, "base.log", tests=313)],
        "oldTestChecks": [check("pytest -q", 1, "old.log", tests=12)],
        "withoutChange": {"outcome": "fails", "checks": [check("pytest -q", 1, "without.log", tests=4)]},
    }
    sent = report("green", SUMMARY, findings, checks, editedTests=["tests/test_dates.py"], **trials)
    sent["result"]["strayFiles"] = [{"path": ".env", "reason": "it looks like it holds a password"}]
    sent["result"]["leftOut"] = [{"path": "data/dump.bin", "reason": "it is over 100 MB"}]
    return sent


def weakened():
    findings = [finding("weakened", "bad", "2 tests no longer pass, and the change hides it", ["test_tz", HOSTILE])]
    sent = report("weakened", "2 tests were weakened; 310 still pass", findings, deletedTests=["tests/test_tz.py"])
    return sent | {"outcome": "waiting", "approval": {"commit": COMMIT, "isWeakened": True}}


def red():
    broken = finding("broken", "bad", "120 tests broke", [f"tests/test_dates.py::test_{n}" for n in range(50)], 120)
    sent = report("red", "120 tests broke; 192 still pass", [broken], [check("pytest -q", 1, tests=312)])
    return sent | {"outcome": "failed", "errorCode": "red", "error": "The checks still fail after 3 rounds."}


def unverified():
    return report("unverified", "The checks ran no test", checks=[check("make test", tests=0)])


def held_back():
    sent = report("green", "312 tests still pass")
    del sent["result"]["commit"]
    return sent | {"outcome": "waiting", "approval": {"commit": COMMIT, "isWeakened": False, "ciFiles": [WORKFLOW]}}


def stored():
    """From before proofs had a summary or findings."""
    trial = {"outcome": "fails", "checks": [check("pytest -q", 1, "without.log")]}
    sent = report("green", None, checks=[check("pytest -q")], withoutChange=trial)
    del sent["proof"]["summary"], sent["proof"]["findings"]
    return sent


def as_run(sent):
    """The run that a host would make of the report."""
    ticket = {"id": "T-1", "identifier": "T-1", "title": "Dates", "updatedAt": ""}
    run = {"id": "run-1", "ticket": ticket, "createdAt": "2027-01-01T00:00:00Z", "status": sent["outcome"]}
    return run | sent | ({"awaiting": "change"} if "approval" in sent else {})


def in_order(text, *parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places)
