"""What the rules of a base branch make of a pull request, and GitHub's word for that (`MergeStateStatus`).

    repo.protect(checks=["build"], strict=True, approvals=1)

| Word | When | A merge is |
| --- | --- | --- |
| `behind` | A strict rule wants the base's tip in the head | Refused |
| `blocked` | A required check has not passed, or a required review is missing or asks for changes | Refused |
| `unstable` | Some other check is failing or pending | Allowed |
"""

from fnmatch import fnmatch

PASSED = ("success", "neutral", "skipped")
VERDICTS = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")


def protection(checks, strict, approvals):
    """The rules, as a ruleset lists them."""
    rules = []
    if checks:
        required = [{"context": name} for name in checks]
        parameters = {"required_status_checks": required, "strict_required_status_checks_policy": strict}
        rules.append({"type": "required_status_checks", "parameters": parameters})
    if approvals is not None:
        others = (
            "dismiss_stale_reviews_on_push",
            "require_code_owner_review",
            "require_last_push_approval",
            "required_review_thread_resolution",
        )
        parameters = {"required_approving_review_count": approvals} | dict.fromkeys(others, False)
        rules.append({"type": "pull_request", "parameters": parameters})
    return rules


def merge_state(pull, mergeable):
    """`mergeable_state`, in which `mergeable` is the result of the background job."""
    if not mergeable:
        return "unknown" if mergeable is None else "dirty"
    if pull.draft:
        return "draft"
    for state, _message in _obstacles(pull, _rulesets_of(pull)):
        return state
    return "clean" if all(result in PASSED for result in _results(pull).values()) else "unstable"


def refusal(pull):
    """Why GitHub answers a merge with a 405, or None. A ruleset that the viewer may bypass refuses nothing."""
    binding = [ruleset for ruleset in _rulesets_of(pull) if ruleset.bypass == "never"]
    messages = dict.fromkeys(message for _state, message in _obstacles(pull, binding))
    return "\n\n".join(["Repository rule violations found", *messages, ""]) if messages else None


def standing_verdicts(pull, *, writers_only):
    """Each reviewer's last approval or request for changes. A comment changes neither; a dismissal ends it."""
    newest = {review.author: review for review in pull.reviews if review.state in VERDICTS}
    standing = [review for review in newest.values() if review.state != "DISMISSED"]
    return [each for each in standing if not writers_only or pull.repo.permissions.get(each.author, "read") != "read"]


def _rulesets_of(pull):
    return [ruleset for ruleset in pull.repo.rulesets or () if fnmatch(pull.base, ruleset.branches)]


def _obstacles(pull, rulesets):
    """Each as the state that it makes, and GitHub's sentence. Being behind comes first."""
    found = []
    for rule in (rule for ruleset in rulesets for rule in ruleset.rules):
        if rule["type"] == "required_status_checks":
            found += _unmet_checks(pull, rule["parameters"])
        if rule["type"] == "pull_request":
            found += _unmet_reviews(pull, rule["parameters"]["required_approving_review_count"])
    return sorted(found, key=lambda obstacle: obstacle[0] != "behind")


def _unmet_checks(pull, parameters):
    is_strict = parameters["strict_required_status_checks_policy"]
    is_behind = is_strict and not pull.repo.git.is_ancestor(pull.base_sha, pull.head_sha)
    results = {} if is_behind else _results(pull)  # they were not for the tree that would be merged
    for name in (check["context"] for check in parameters["required_status_checks"]):
        result = results.get(name, "expected")
        if result not in PASSED:
            word = result if result in ("expected", "pending", "in progress") else "failing"
            yield "behind" if is_behind else "blocked", f'Required status check "{name}" is {word}.'


def _unmet_reviews(pull, needed):
    verdicts = [review.state for review in standing_verdicts(pull, writers_only=True)]
    if objections := verdicts.count("CHANGES_REQUESTED"):
        reviews = "1 review" if objections == 1 else f"{objections} reviews"
        yield "blocked", f"{reviews} requesting changes by reviewers with write access."
    elif verdicts.count("APPROVED") < needed:
        reviews = "1 approving review is" if needed == 1 else f"{needed} approving reviews are"
        yield "blocked", f"At least {reviews} required by reviewers with write access."


def _results(pull):
    """How each check of the head stands, by its name."""
    checks = pull.repo.checks.get(pull.head_sha)
    if checks is None:
        return {}
    of_runs = {run["name"]: run["conclusion"] or "in progress" for run in reversed(checks.runs)}
    return of_runs | {status["context"]: status["state"] for status in checks.statuses}
