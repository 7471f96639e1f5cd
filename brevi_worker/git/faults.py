"""Telling from git's words whether a remote is down or says no. git exits with the same code for both."""

import re
from typing import Literal

# `passing`: the remote, or the way to it, is down or busy. `denied`: it refuses the login. `lasting`: anything else.
FaultKind = Literal["passing", "denied", "lasting"]

_STATUS = r"(error:|HTTP|HTTP code( =)?|response) "  # what comes before an HTTP status

# The first that matches decides. git follows many a plain "no" with words about a connection that was lost.
_KINDS: list[tuple[FaultKind, str]] = [
    ("passing", r"rate limit|temporarily|(for|under|in) maintenance|maintenance mode|try again later"),
    (
        "denied",
        rf"{_STATUS}40[13]\b|denied|not (allowed|permitted|authorized)|unauthorized|forbidden|read.only|archived"
        r"|write access|authentication (failed|required)|authorization error|could not read username"
        r"|credentials for|service not enabled|no DAV locking|return code 22",
    ),
    ("passing", rf"{_STATUS}(408|429|5\d\d)\b|server error"),
    (
        "lasting",
        rf"{_STATUS}4\d\d\b|not found|not our ref|corrupt|bad object|no space left|quota|exceeds|fsck|certificate"
        r"|host key|does not appear to be",
    ),
    (
        "passing",
        r"could not resolve|unable to look up|no such host|(failed|unable) to connect|no route to host|unreachable"
        r"|connection (refused|reset|closed)|closed by remote|broken pipe|(recv|send) (failure|error)"
        r"|timed out|i/o timeout|too slow|no answer in|empty reply|transfer closed|not closed cleanly"
        r"|\bEOF\b|unexpected disconnect|hung up|non-properly terminated|SSL_ERROR_SYSCALL"
        r"|\Afatal: could not read from remote repository",  # it has no more to say of a git:// server that hangs up
    ),
]


def fault_kind(said: str, url: str) -> FaultKind:
    """What the error output of a git command that talked to `url` means."""
    words = said.replace(url, "")  # a repository may have any word in its name
    return next((kind for kind, pattern in _KINDS if re.search(pattern, words, re.IGNORECASE)), "lasting")
