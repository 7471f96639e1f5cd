"""What stands between an open pull request and its merge."""

from collections.abc import Iterable

from brevi.protocol.work.runs import Objection, PullTrouble


def objection_among(are_of_head: Iterable[bool]) -> Objection | None:
    """What the standing requests for changes come to, given for each whether it was made of the present head."""
    found = set(are_of_head)
    if not found:
        return None
    return "changes" if True in found else "re-review"


def troubles_of(
    before: Iterable[PullTrouble],
    *,
    is_mergeable: bool | None,
    is_red: bool | None,
    objection: Objection | None,
    is_unproven: bool,
) -> list[PullTrouble]:
    """Its troubles by a forge's answer. Conflicts and CI stay as they were `before` where the forge cannot tell."""
    known = set(before)
    found: dict[PullTrouble, bool] = {
        "conflict": "conflict" in known if is_mergeable is None else not is_mergeable,
        "ci": "ci" in known if is_red is None else is_red,
        "changes": objection == "changes",
        "re-review": objection == "re-review",
        "unproven": is_unproven,
    }
    return [trouble for trouble, is_so in found.items() if is_so]


def objection_in(troubles: Iterable[PullTrouble]) -> Objection | None:
    return next((each for each in troubles if each == "changes" or each == "re-review"), None)


def after_push(troubles: Iterable[PullTrouble]) -> list[PullTrouble]:
    """Those that outlast a new head: only a request for changes, which then waits for its reviewer."""
    return ["re-review"] if objection_in(troubles) else []
