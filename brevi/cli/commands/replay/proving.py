"""Replaying fixes as they were made, to see whether brevi proves them."""

from brevi.cli.commands.replay.fixes import Fix
from brevi.cli.output.rows import listed
from brevi.cli.output.screen import Screen, Style, StyledText, one_line
from brevi.cli.output.words import duration, seconds_taken
from brevi.protocol.documents import Json

MAX_NAMED_TESTS = 3

_VERDICTS: dict[str, tuple[str, Style]] = {
    "green": ("✓ proved", "good"),
    "weakened": ("! weakened", "warn"),
    "unverified": ("! unverified", "warn"),
    "red": ("✗ red", "bad"),
    "error": ("✗ no proof", "bad"),
}


def patch_command(fix: Fix) -> str:
    """A shell command that gives each file that the fix changed its new form, whatever set-up did to it."""
    changed = f"git diff-tree -r -z --name-only --no-renames {fix.parent} {fix.commit}"
    restore = f"restore --source={fix.commit} --staged --worktree --pathspec-from-file=- --pathspec-file-nul"
    return f"{changed} | git --literal-pathspecs {restore}"


def result_of(fix: Fix, run: Json) -> Json:
    """One replayed fix, as `--json` prints it."""
    proof = run.get("proof", {})
    verdict = proof.get("status", "error")
    return {
        "commit": fix.commit,
        "subject": fix.subject,
        "verdict": verdict,
        "summary": proof.get("summary"),
        "seconds": seconds_taken(run),
        "cause": None if verdict == "green" else _cause(run),
        "errorCode": run.get("errorCode"),
        "refusedHosts": run.get("refusedHosts", []),
        "proof": proof or None,
        "runId": run["id"],
    }


def _cause(run: Json) -> str:
    proof = run.get("proof", {})
    reasons = [run["error"]] if "error" in run and not proof else []
    for finding in proof.get("findings", []):
        if finding["level"] in ("bad", "warn") or finding["kind"] == "dropped":
            names = listed(finding["names"][:MAX_NAMED_TESTS], finding["count"])
            reasons.append(f"{finding['title']}: {names}." if finding["names"] else f"{finding['title']}.")
    if hosts := run.get("refusedHosts"):
        reasons.append(f"The sandbox was refused {', '.join(hosts)}.")
    return " ".join(reasons) or f"{proof.get('summary', 'No reason was recorded')}."


def show_results(screen: Screen, results: list[Json]) -> None:
    rows: list[list[StyledText]] = []
    for result in results:
        verdict = _VERDICTS[result["verdict"]]
        rows.append([(result["commit"][:7], "accent"), verdict, duration(result["seconds"]), result["subject"]])
        if result["summary"]:
            rows.append(["", "", "", (result["summary"], "dim")])
    screen.table(["Commit", "Verdict", "Time", "Subject and proof"], rows)
    misses = [result for result in results if result["cause"]]
    for miss in misses:
        show_miss(screen, miss)
    proved = len(results) - len(misses)
    took = duration(sum(result["seconds"] for result in results))
    screen.line()
    screen.line((f"{'!' if misses else '✓'} Proved {proved} of {len(results)} in {took}", "warn" if misses else "good"))


def show_miss(screen: Screen, miss: Json, who: str = "") -> None:
    """Say why a fix was not proved or solved, and where its log is."""
    screen.line()
    screen.paragraph(
        (f"{miss['commit'][:7]}  ", "accent"), one_line(f"{who}: {miss['cause']}" if who else miss["cause"])
    )
    screen.line((f"{'':9}brevi logs {miss['runId']}", "dim"))
