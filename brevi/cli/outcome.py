"""How a run ended: its branch, its proof, its cost, and what to do next."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from brevi.cli.client import Json
from brevi.cli.progress import awaits_approval, delay_of
from brevi.cli.screen import Screen, Style, one_line
from brevi.cli.words import count, dollars, duration, seconds_between

MAX_LISTED = 8

Row = tuple[str, str, Style]

_WITHOUT_CHANGE: dict[str, tuple[str, Style]] = {
    "fails": ("✓ they fail without the change, and pass with it", "good"),
    "passes": ("! they pass without the change too, so they do not show that it works", "warn"),
    "inconclusive": ("not known to need the change: what failed without it can fail anyway", ""),
    "only tests": ("the change is only tests, and they pass on the code as it was", ""),
}
_POINTED_OUT: dict[str, tuple[str, str, Style]] = {
    "editedTests": ("Tests", "edits", ""),
    "deletedTests": ("Tests", "deletes", "warn"),
    "skippedTests": ("Tests", "skips tests at", "warn"),
    "editedConfig": ("Config", "edits", "warn"),
}


def show_heading(screen: Screen, run: Json) -> None:
    screen.paragraph((f"{run['ticket']['identifier']}  ", "accent"), one_line(run["ticket"]["title"]), "bold")


def show_outcome(screen: Screen, run: Json, checkout: Path | None = None) -> None:
    """`checkout` is where the branch was delivered, when that is known."""
    if awaits_approval(run):
        show_plan(screen, run)
    show_standing(screen, run, checkout)


def show_plan(screen: Screen, run: Json) -> None:
    screen.line()
    for line in run["plan"]["text"].strip().split("\n"):
        screen.paragraph(("  │ ", "accent"), line)


def show_standing(screen: Screen, run: Json, checkout: Path | None) -> None:
    mark, verdict, style = _verdict(run)
    screen.line()
    screen.paragraph((f"{mark} ", style), verdict, style)
    last_label = None
    for label, text, style in _rows(run):
        screen.paragraph((f"  {'' if label == last_label else label:<9}", "dim"), text, style)
        last_label = label
    for number, command in enumerate(_next_steps(run, checkout)):
        screen.line((f"  {'' if number else 'Next':<9}", "dim"), (command, "bold"))  # unwrapped, to be pasted


def _verdict(run: Json) -> tuple[str, str, Style]:
    started = (run.get("attempts") or [run])[-1].get("startedAt")
    took = f" in {duration(seconds_between(started, run['finishedAt']))}" if started and "finishedAt" in run else ""
    match run["status"]:
        case "completed" if run.get("proof", {}).get("status") == "green":
            return "✓", f"Verified{took}", "good"
        case "completed":
            return "!", f"Completed{took}, but not verified", "warn"
        case "failed":
            return "✗", f"Failed: {run.get('error', 'no reason was recorded')}", "bad"
        case "cancelled":
            return "✗", "Cancelled", "warn"
        case "waiting" if awaits_approval(run):
            return "…", "The plan waits for approval; nothing has been changed yet", "accent"
    return "…", delay_of(run) or f"Still {run['status']}", "accent"


def _rows(run: Json) -> Iterator[Row]:
    result = run.get("result", {})
    if branch := result.get("branch"):
        yield "Branch", branch + (f" at {result['commit'][:7]}" if "commit" in result else ""), ""
    if url := run.get("prUrl"):
        yield "PR", url, ""
    if stat := result.get("diffstat"):
        yield "Change", f"{count(stat['files'], 'file')}, {_size(stat)}", ""
    if proof := run.get("proof"):
        yield from _proof_rows(proof)
    yield from _race_rows(run.get("race", []))
    if hosts := run.get("refusedHosts"):
        yield "Refused", f"{_listed(hosts)} (allow with --network HOST, or `network` in brevi.toml)", "warn"
    if cost := _cost(run.get("costTotals")):
        yield "Cost", cost, ""


def _proof_rows(proof: Json) -> Iterator[Row]:
    if not proof["checks"]:
        yield "Proof", "none: there was no check to run; add one with --verify CMD or `brevi init`", "warn"
    for check in proof["checks"]:
        passed = check["exitCode"] == 0
        notes = [f"{check['durationMs']}ms" if check["durationMs"] < 1000 else duration(check["durationMs"] / 1000)]
        notes += [] if passed else [f"exit {check['exitCode']}"]
        notes += ["flaky: passed on a second try"] if check.get("flaky") else []
        notes += ["fails on the base too"] if check.get("redOnBase") else []
        text = f"{'✓' if passed else '✗'} {one_line(check['command'])} ({', '.join(notes)})"
        yield "Proof", text, "bad" if not passed else "warn" if check.get("flaky") else "good"
    if trial := proof.get("withoutChange"):
        yield "Tests", *_WITHOUT_CHANGE[trial["outcome"] if trial["checks"] else "only tests"]
    for field, (label, doing, style) in _POINTED_OUT.items():
        if items := proof.get(field):
            yield label, f"the change {doing} {_listed(items)}", style


def _race_rows(race: list[Json]) -> Iterator[Row]:
    for one in race:
        notes = [one["status"], *([_size(one["diffstat"])] if "diffstat" in one else [])]
        fate = "won" if one.get("won") else f"kept as {one['diff']}" if "diff" in one else one.get("error", "lost")
        yield "Race", f"{one['number']}. {one['agent']} ({', '.join(notes)}): {fate}", "" if one.get("won") else "dim"


def _size(stat: Json) -> str:
    return f"+{stat['additions']:,} -{stat['deletions']:,}"


def _cost(totals: Json | None) -> str:
    if not totals:
        return ""
    read = sum(totals.get(name, 0) for name in ("inputTokens", "cacheReadTokens", "cacheWriteTokens"))
    tokens = f"{read:,} tokens in, {totals.get('outputTokens', 0):,} out"
    if "costUsd" not in totals:
        return f"price unknown ({tokens})" if read else ""
    return f"{'about ' if totals.get('estimated') else ''}{dollars(totals['costUsd'])} ({tokens})"


def _next_steps(run: Json, checkout: Path | None) -> list[str]:
    name = shlex.quote(run["ticket"]["identifier"])
    branch = run.get("result", {}).get("branch")
    git_steps = []
    if checkout and branch:
        git = "git" if Path.cwd().is_relative_to(checkout) else f"git -C {shlex.quote(str(checkout))}"
        git_steps = [f"{git} diff HEAD...{branch}", f"{git} merge {branch}"]
    match run["status"]:
        case "completed":
            return git_steps
        case "failed":
            return [*git_steps[:1], *([f"brevi logs {name}"] if checkout else []), f"brevi retry -f {name}"]
        case "cancelled":
            return [f"brevi retry -f {name}"]
        case "waiting" if awaits_approval(run):
            return [f"brevi approve -f {name}", f'brevi steer -f {name} "WHAT TO CHANGE"']
    return [f"brevi logs -f {name}"]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return ", ".join(map(one_line, names[:MAX_LISTED])) + more
