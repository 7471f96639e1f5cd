"""Failed checks that a change to the code will not mend: the CI's own troubles, and checks of a team's policy."""

import re
from collections.abc import Sequence

from brevi.protocol.management.pulls import PullCheck
from brevi.rules.pulls.ci import CheckFailure

_PULL = r"(?:pr|mr|pull request|merge request)"
_POLICY = re.compile(
    r"\b(?:(?:easy)?cla|cla ?(?:assistant|bot)|dco|contributor licen[sc]e|signed off|sign ?off|signed commits?"
    r"|labels?|label+er|milestones?|assignees?|wip|do not merge|mergeable|merge ?freeze|policy bot|pullapprove"
    r"|approvals?|required review(?:er)?s?|(?:linked|link) (?:issue|ticket)s?|task ?list|checklist"
    r"|commit ?lint|gitlint|commit messages?|(?:conventional|semantic) (?:commits?|title)|branch nam(?:e|ing)"
    rf"|{_PULL} (?:title|description|body|size|lint(?:er)?|template)|(?:semantic|conventional|lint|validate) {_PULL}"
    r"|(?:check|lint|validate|verify) title|title (?:check(?:er)?|lint|validation))\b|^title$"
)
_CODE = re.compile(r"\b(?:tests?|specs?|unit|e2e|integration|build|compile|coverage|change ?log|changesets?)\b")
_POLICY_REPORT = re.compile(
    rf"\b{_PULL} (?:title|description) (?:does not|doesn't|must|should|is (?:invalid|empty))|in pull request title"
    r"|sign (?:our|the) (?:cla|contributor license)|label error\. requires|missing (?:a )?required labels?",
    re.IGNORECASE,
)

_OUTAGE = re.compile(
    # The runner, in the words of GitHub, GitLab, Buildkite, CircleCI and Jenkins.
    r"runner has received a shutdown signal|lost communication with the server|was not acquired by runner"
    r"|job failed \(system failure\)|exited with status -1|infrastructure fail|agent was removed"
    r"|no space left on device|cannot connect to the docker daemon|failed to (?:download|resolve) action"
    # The network, as git, curl, package managers and Docker report it.
    r"|could not resolve host|temporary failure (?:in name resolution|resolving)|tls handshake timeout|\beai_again\b"
    r"|(?:npm (?:err!|error)|err_pnpm_|an unexpected error).*(?:econnreset|e(?:socket)?timedout|\be5\d\d\b)"
    r"|rpc failed; (?:curl|http 5)|the remote end hung up unexpectedly|requested url returned error: (?:5\d\d|429)"
    r"|curl: \((?:18|28|35|56)\)|httpsconnectionpool.*read timed out|spurious network error|hash sum mismatch"
    r"|dial tcp \S+:443: i/o timeout|toomanyrequests: |api rate limit exceeded|unexpected http \w+: 5\d\d"
    r"|(?:download|fetch|pull|transfer|upload|https://).*\b(?:bad gateway|service unavailable|gateway time-?out)",
    re.IGNORECASE,
)
_CODES_FAULT = re.compile(r"AssertionError|^E +assert |^--- FAIL: |^not ok \d|\berror(?: TS\d+|\[E\d+\])", re.MULTILINE)


def is_named_as_policy(name: str, base: Sequence[PullCheck] = ()) -> bool:
    """Whether a name says that its check judges the pull request itself: its title, labels, CLA, sign-off and so on.

    Such a check has nothing to judge on the base. One that does run there tests the code, whatever it is called.
    """
    if any(check.name == name and check.status != "skipped" for check in base):
        return False
    words = " ".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=PR)(?=[A-Z])", " ", name).lower()))
    return bool(_POLICY.search(words)) and not _CODE.search(words)


def is_policy(failure: CheckFailure, base: Sequence[PullCheck]) -> bool:
    """Whether a failure is that of a policy check. Its job may well be called `main`, so all else is looked at too."""
    check = failure.check
    if any(each.name == check.name and each.status != "skipped" for each in base):
        return False
    if _CODE.search(f"{check.name} {failure.step}".lower()):
        return False
    # The workflow's name alone would also excuse its other jobs, such as a linter in "PR title and style".
    name = failure.step or failure.job
    return is_named_as_policy(name) or bool(_POLICY_REPORT.search(f"{check.report}\n{failure.log}"))


def looks_like_cis_own(failure: CheckFailure) -> bool:
    """Whether the same commit may well pass if the check is run again. To be wrong costs only that run."""
    if failure.is_machines_fault or failure.check.status == "timed_out":
        return True
    text = f"{failure.check.report}\n{failure.log}"
    return bool(_OUTAGE.search(text)) and not _CODES_FAULT.search(text)


def never_ran(failure: CheckFailure) -> bool:
    """Whether the job failed without running any step, as when the account's minutes are used up."""
    return failure.is_machines_fault and not (failure.step or failure.log)
