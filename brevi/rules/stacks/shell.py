"""Taking a project's shell commands apart, and judging which of them must never be a check."""

import re
import shlex
from dataclasses import dataclass
from itertools import dropwhile

_MAX_COMMANDS = 200
_MAX_COMMAND_CHARACTERS = 4000

_TOKEN = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|(?<!\S)#[^\n]*|&&|\|\||[;\n]|[^'"\\#&|;\n]+|.""", re.DOTALL)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SETTINGS = re.compile(r"""(?:\w+=(?:"[^"]*"|'[^']*'|[^\s"'])* +)*""")

_HARMFUL_FLAG = re.compile(
    r"--(?:fix(?:-only|-type)?|unsafe-fixes|write|apply(?:-unsafe)?|in-place|replace|auto-?correct(?:-all)?|bless"
    r"|update(?:-?snapshots?)?|(?:test-)?update-snapshots|snapshot(?:-update)?|watch(?:-?all)?)"
    r"(?:=(?!false).*)?",
    re.IGNORECASE,
)
_HARMFUL_SHORT_FLAGS = {
    "jest": {"-u"},
    "vitest": {"-u", "-w", "--ui", "watch", "dev"},
    "ava": {"-u", "-w"},
    "bun": {"-u"},
    "playwright": {"-u", "--ui"},
    "cypress": {"open"},
    "mocha": {"-w"},
    "tsc": {"-w"},
    "rollup": {"-w", "-cw", "-wc"},
    "webpack": {"-w", "serve"},
    "babel": {"-w"},
    "prettier": {"-w"},
    "gofmt": {"-w"},
    "gofumpt": {"-w"},
    "goimports": {"-w"},
    "shfmt": {"-w"},
    "codespell": {"-w"},
    "sed": {"-i"},
    "clang-format": {"-i"},
    "yapf": {"-i"},
    "autopep8": {"-i"},
    "rubocop": {"-a", "-A", "-x"},
    "git": {"push", "commit", "tag", "add", "checkout", "reset", "clean", "stash"},
    "go": {"fmt", "fix", "tidy", "-update"},
}
_HARMFUL_PROGRAMS = re.compile(
    r"twine|codecov|coveralls|nodemon|ptw|pytest-watch|watch|onchange|chokidar|np|semantic-release|release-it"
    r"|gh-pages|goreleaser|pip-audit|safety|snyk|nsp|aud|audit-ci|govulncheck|pre-commit|prek|lint-staged|pyupgrade"
    r"|docker|docker-compose|sudo|scp|ssh|kubectl|terraform"
)
_HARMFUL_VERBS = {"publish", "deploy", "release", "upload", "audit"}
_FORMATTERS = {"black", "isort", "rustfmt", "autoflake"}
_FORMAT_VERBS = {"fmt", "format", "fix"}
_ONLY_LOOKS = re.compile(r"--check(?:-only)?|--diff|--dry-run|--list-different|-c")


@dataclass(frozen=True)
class Command:
    """One command of a line, or one pipeline."""

    text: str  # as written, with its quotes and patterns
    words: list[str]  # without the variables that are set in front of it

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""


def split_commands(script: str) -> list[Command]:
    """The commands between `&&`, `||`, `;` and line ends. Comments are dropped."""
    pieces: list[list[str]] = [[]]
    for token in _TOKEN.findall(script.replace("\\\n", " ")):
        if token in ("&&", "||", ";", "\n"):
            pieces.append([])
        elif not (token.startswith("#") and len(token) > 1):
            pieces[-1].append(token)
    texts = [text for text in ("".join(piece).strip() for piece in pieces) if text]
    return [parse_command(text) for text in texts[:_MAX_COMMANDS]]


def parse_command(text: str) -> Command:
    start = text[:_MAX_COMMAND_CHARACTERS]
    try:
        words = shlex.split(start)
    except ValueError:
        words = start.split()
    return Command(text, list(dropwhile(_ASSIGNMENT.match, words)))


def leading_settings(text: str) -> str:
    """The variables that are set in front of a command, as written, with the space after them."""
    match = _SETTINGS.match(text)
    return match[0] if match else ""


def is_harmful(command: Command) -> bool:
    """Whether it rewrites files, watches, publishes, deploys or audits.

    Any word may be the program, since launchers such as `npx` and `uv run` stand in front of it, and a quoted
    word may be a whole command.
    """
    words = [part for word in command.words for part in word.split()]
    names = {word.removeprefix("node_modules/.bin/").removeprefix("./node_modules/.bin/") for word in words}
    names.add(command.program)
    if any(_HARMFUL_FLAG.fullmatch(word) for word in words):
        return True
    if any(_HARMFUL_PROGRAMS.fullmatch(name) for name in names):
        return True
    if any(names & _HARMFUL_SHORT_FLAGS.get(name, set()) for name in names):
        return True
    has_verb = command.program not in ("echo", "mkdir", "rm", "cd") and _HARMFUL_VERBS.intersection(words[:3])
    if has_verb or command.program.partition(".")[0] in _HARMFUL_VERBS:
        return True
    if words[:2] == ["ng", "test"]:  # which watches unless it is told not to
        return not {"--watch=false", "--no-watch"} & names
    is_formatter = bool(names & _FORMATTERS or _FORMAT_VERBS.intersection(words[1:4]))
    return is_formatter and not any(_ONLY_LOOKS.fullmatch(word) for word in words)


def values_of(words: list[str], *flags: str) -> list[str]:
    """What follows each of `flags`, written as `--flag value` or as `--flag=value`."""
    values = []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        flag, equals, value = word.partition("=")
        if flag in flags:
            values.append(value if equals else following)
    return [value for value in values if value]


def unique(values: list[str]) -> list[str]:
    """Without repeats or empty strings, in the same order."""
    return [value for value in dict.fromkeys(values) if value]
