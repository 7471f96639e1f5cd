"""Reading a journal of the first release, which kept all its fields side by side."""

from typing import Any

# Today's parts, each with the old fields that it has under the same names.
_PARTS = {
    "start": ("assignment", "mirror", "base", "baseBranch"),
    "progress": ("attempt", "step", "turn", "fixRounds", "isReviewed", "errorCode", "hasEnded"),
    "work": ("head", "tree", "rebase", "rebasedHead", "hasTerminalWork"),
    "backup": ("safeHead", "bundledHead", "bundle", "holdsCredential"),
    "delivery": ("branch", "remoteHead", "sideRef", "sideHead", "knownCommits", "result"),
    "conversation": ("sessionId", "isMidTurn", "hasAgentWork"),
    "outputs": ("summary", "replies", "memories"),
    "racing": ("candidate", "agent"),
    "checking": ("proof",),
    "reported": ("costs", "artifacts", "steeredThrough", "refusedHosts"),
}
# The first release added words like these as it made a fix round's prompt. Today a request comes whole.
_FAILED_CHECKS = "## Checks that failed\n\nThese fail on a fresh checkout of your work. Fix the causes, not the checks."


def is_first_format(stored: object) -> bool:
    return isinstance(stored, dict) and "head" in stored


def upgrade(old: dict[str, Any]) -> dict[str, Any]:
    """The same journal in today's format, still to be validated."""
    new = {part: {name: old[name] for name in names if name in old} for part, names in _PARTS.items()}
    new["racing"]["standings"] = old.get("race") or []
    if old.get("turn") == "fix":
        new["progress"]["request"] = f"{_FAILED_CHECKS}\n\n{old.get('feedback', '')}"
    elif old.get("turn") == "review-fix":
        new["progress"]["request"] = old.get("findings", "")
    return new
