"""Replaying fixes as they were made, to see whether brevi proves them."""

from brevi.cli.client import Json
from brevi.cli.errands import seconds_taken
from brevi.cli.replaying.fixes import Fix
from brevi.cli.screen import Part, Screen, Style, one_line
from brevi.cli.words import duration, shortened

SUBJECT_CHARS = 44
MAX_NAMED_TESTS = 3

_VERDICTS: dict[str, tuple[str, Style]] = {
    "green": ("✓ proved", "good"),
    "weakened": ("! weakened", "warn"),
    "unverified": ("! unverified", "warn"),
    "red": ("✗ red", "bad"),
    "error": ("✗ no proof", "bad"),
}


def patch_command(fix: Fix) -> str:
    """Gives each file that the fix changed its new form, whatever set-up did to it."""
    changed = f"git diff-tree -r -z --name-only --no-renames {fix.parent} {fix.commit}"
    restore = f"restore --source={fix.commit} --staged --worktree --pathspec-from-file=- --pathspec-file-nul"
    return f"{changed} | git --literal-pathspecs {restore}"


def result_of(fix: Fix, run: Json) -> Json:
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
            names = ", ".join(finding["names"][:MAX_NAMED_TESTS])
            more = ", …" if finding["count"] > MAX_NAMED_TESTS else ""
            reasons.append(f"{finding['title']}: {names}{more}." if names else f"{finding['title']}.")
    if hosts := run.get("refusedHosts"):
        reasons.append(f"The sandbox was refused {', '.join(hosts)}.")
    return " ".join(reasons) or f"{proof.get('summary', 'No reason was recorded')}; `brevi check` says more."


def show_results(screen: Screen, results: list[Json]) -> None:
    rows: list[list[Part]] = [
        [
            (result["commit"][:7], "accent"),
            shortened(one_line(result["subject"]), SUBJECT_CHARS),
            _VERDICTS[result["verdict"]],
            duration(result["seconds"]),
            result["summary"] or "",
        ]
        for result in results
    ]
    screen.table(["Commit", "Subject", "Verdict", "Time", "Proof"], rows, spare=["Time"])
    misses = [result for result in results if result["cause"]]
    for miss in misses:
        screen.line()
        screen.paragraph((f"{miss['commit'][:7]}  ", "accent"), one_line(miss["cause"]))
        screen.line((f"{'':9}brevi logs {miss['runId']}", "dim"))
    proved = len(results) - len(misses)
    took = duration(sum(result["seconds"] for result in results))
    screen.line()
    screen.line((f"{'!' if misses else '✓'} Proved {proved} of {len(results)} in {took}", "warn" if misses else "good"))
