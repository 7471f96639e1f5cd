"""A check's report, for the terminal."""

from collections.abc import Iterator

from brevi.cli.output.rows import LabelledRow, group_rows, listed, show_rows
from brevi.cli.output.screen import Screen, Style, one_line
from brevi.cli.output.words import count, duration, seconds_taken
from brevi.protocol.documents import Json

OUTPUT_LINES = 15

_MARKS: dict[str, tuple[str, Style]] = {"passed": ("✓", "good"), "unverified": ("!", "warn"), "failed": ("✗", "bad")}


def report_of(run: Json) -> Json:
    """A finished check's report, as `--json` prints it.

    One that could not run has only a status, a summary and the error.
    """
    report = run.get("checkReport") or {"status": "failed", "summary": "The recipe could not be run"}
    error = {name: run[name] for name in ("error", "errorCode") if name in run}
    return {**report, **error, "seconds": seconds_taken(run), "runId": run["id"]}


def show_report(screen: Screen, report: Json) -> None:
    mark, style = _MARKS[report["status"]]
    where = f"{report['commit'][:7]}, " if "commit" in report else ""
    screen.paragraph((f"{mark} ", style), f"{report['summary']} ({where}{duration(report['seconds'])})", style)
    if "recipe" in report:
        show_rows(screen, _rows(report))
    for obstacle in report.get("obstacles", []):
        screen.line()
        show_rows(screen, [("Cause", obstacle["cause"], "bad")])
        for line in obstacle.get("output", "").splitlines()[-OUTPUT_LINES:]:
            screen.clipped((f"{'':11}│ {line}", "dim"))
        show_rows(screen, [("Fix", obstacle["fix"], "bold")])
    if "error" in report:
        show_rows(screen, [("Cause", report["error"], "bad"), ("Log", f"brevi logs {report['runId']}", "")])


def _rows(report: Json) -> Iterator[LabelledRow]:
    recipe = report["recipe"]
    if report["tools"]:
        yield "Tools", ", ".join(report["tools"]), ""
    for command in recipe.get("setup", []):
        yield "Set-up", one_line(command), ""
    for command in recipe.get("start", []):
        yield "Start", one_line(command), ""
    yield from map(_check_row, report["checks"])
    yield from _tests(report["unlistedFailures"], "✗ Fail on the base, and are not in `known_failures`", "bad")
    yield from _tests(report["listedFailures"], "Fail on the base, and are in `known_failures`", "")
    yield from _tests(report["listedButPassing"], "! Pass now, so take them out of `known_failures`", "warn")
    yield from _tests(report["flaky"], "! Flaky: they failed in one try and passed in the other", "warn")
    if hosts := report["refusedHosts"]:
        yield "Refused", f"{listed(hosts)} (allow with `network` in brevi.toml)", "warn"
    for dropped in report["dropped"]:
        yield "Dropped", f"{one_line(dropped['command'])}: {one_line(dropped['reason'])}", "dim"
    for note in report["notes"]:
        yield "Notes", one_line(note), "dim"
    if report["checks"]:
        in_checks = sum(check["durationMs"] for check in report["checks"]) / 1000
        yield "Time", f"{duration(in_checks)} in the checks, {duration(report['setupMs'] / 1000)} around them", ""


def _check_row(check: Json) -> LabelledRow:
    counts = check.get("tests", {})
    facts = [f"{counts[outcome]:,} {outcome}" for outcome in ("passed", "failed", "skipped") if counts.get(outcome)]
    if counts and not facts:
        facts.append("no tests")
    if check["exitCode"] and not counts.get("failed"):
        facts.append(f"exit {check['exitCode']}")
    facts.append(duration(check["durationMs"] / 1000))
    mark, style = _MARKS["passed" if check["isSound"] else "failed"]
    return "Checks", f"{mark} {one_line(check['command'])} ({', '.join(facts)})", style


def _tests(tests: Json, title: str, style: Style) -> Iterator[LabelledRow]:
    if tests["count"]:
        yield from group_rows(
            "Tests", f"{title} ({count(tests['count'], 'test')})", style, tests["names"], tests["count"]
        )
