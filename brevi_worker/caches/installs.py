"""Telling the set-up commands that only install dependencies from those that may do anything."""

import re
import shlex
from collections.abc import Sequence
from itertools import takewhile

_INSTALL = re.compile(
    r"""(
        (corepack\ )?(npm|pnpm|yarn|bun)\ (ci|clean-install|install|i) | yarn(?=$|\ -)
        | uv\ (sync|venv|pip\ install|pip\ sync) | virtualenv | python[0-9.]*\ -m\ (venv|pip\ install)
        | (pip[0-9.]*|poetry|pdm|pipenv)\ (install|sync)
        | cargo\ fetch | go\ mod\ download | bundle\ (check|install) | composer\ install
    )(\ .*)?""",
    re.VERBOSE,
)
# What people write around an install. Each does the same every time, given the same files to read.
_PLUMBING = re.compile(r"(cd|cksum|cmp|echo) .*|(mkdir -p|test -[defx]) (\S*/)?(\.?venv|node_modules)(/\S*)?")
_EXPANDED_PATTERN = re.compile(r"\$\(echo [\w./*-]+\)")
_VARIABLE = re.compile(r"\w+=")
_SEPARATORS = ("&&", "||", "|", ";", "(", ")", "{", "}")


def leading_installs(commands: Sequence[str]) -> list[str]:
    """The commands that come before the first that does more than install."""
    plain = list(takewhile(_only_installs, commands))
    has_install = any(_INSTALL.fullmatch(step) for command in plain for step in _steps(command))
    return plain if has_install else []


def deletes_node_modules(commands: Sequence[str]) -> bool:
    """Whether restoring that folder for these commands would be wasted."""
    steps = (step for command in leading_installs(commands) for step in _steps(command))
    return any(step.startswith(("npm ci", "npm clean-install")) for step in steps)


def _only_installs(command: str) -> bool:
    steps = _steps(command)
    return bool(steps) and all(_INSTALL.fullmatch(step) or _PLUMBING.fullmatch(step) for step in steps)


def _steps(command: str) -> list[str]:
    """Each simple command, from its program's name on. Empty if the line is too involved to tell."""
    command = _EXPANDED_PATTERN.sub("pattern", command.strip())
    if re.search(r"[`\n]|\$\(", command):
        return []
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return []
    steps: list[list[str]] = [[]]
    for word in words:
        if word in _SEPARATORS:
            steps.append([])
        elif word != ">" and re.fullmatch(r"[();<>|&]+", word):
            return []
        elif steps[-1]:
            steps[-1].append(word)
        elif not _VARIABLE.match(word):
            steps[-1].append(word.rpartition("/")[2])
    return [" ".join(step) for step in steps if step]
