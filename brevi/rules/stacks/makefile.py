"""What a Makefile's targets run, as far as that can be told without running make."""

import re

from brevi.rules.stacks.folder import Folder
from brevi.rules.stacks.shell import Command, is_harmful, split_commands, values_of

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
RUFF_SETTINGS = ("pyproject.toml", "ruff.toml", ".ruff.toml")

_TEST_TARGETS = ("test", "tests", "check", "unittest", "unit-test", "unit-tests", "test-unit", "run-tests", "runtests")
_MAX_TARGETS = 200

_RULE = re.compile(r"([^\s:=#][^:=#]*)::?(?![:=])([^;#]*)(?:;(.*))?")
_TEST_LIKE = re.compile(r"(?:run[-_]?)?(?:\w+[-_])?tests?(?:[-_](?:all|run))?")
_OTHER_KIND_OF_TEST = re.compile(r"clean|build|install|bench|perf|fuzz|e2e|integration|docker|mem|valgrind")
_COMPILER = re.compile(r"\$[({](?:CC|CXX|LD|LINK\.\w+)[)}]|cc|c\+\+|gcc|g\+\+|clang(?:\+\+)?")
_RUFF_FIXES = re.compile(r"^(?:fix|fix-only) *= *true", re.MULTILINE)
_VARIABLE = re.compile(r"(?:export +)?(\w+)[ \t]*[:?+]{0,2}=(.*)")
_REFERENCE = re.compile(r"\$[({](\w+)[)}]")


class Makefile:
    """A folder's Makefile. Where there is none, it has no name and no targets."""

    def __init__(self, folder: Folder) -> None:
        self.name = folder.first(*MAKEFILES) or ""
        self._needs: dict[str, list[str]] = {}
        self._recipes: dict[str, list[str]] = {}
        self._variables = {"MAKE": "make"}
        self._ruff_fixes = any(_RUFF_FIXES.search(folder.text(name)) for name in RUFF_SETTINGS)
        self._parse(folder.text(self.name))

    def test_targets(self) -> list[str]:
        """Those that are safe to run, the likeliest first."""
        usual = [name for name in _TEST_TARGETS if name in self._needs]
        others = [name for name in self._needs if _TEST_LIKE.fullmatch(name) and not _OTHER_KIND_OF_TEST.search(name)]
        return [name for name in usual or others[:3] if self.is_safe(self.commands(name))]

    def has_target(self, name: str) -> bool:
        return name in self._needs

    def is_safe(self, commands: list[Command]) -> bool:
        runs_ruff = any("ruff" in command.text and "--no-fix" not in command.words for command in commands)
        return not any(map(is_harmful, commands)) and not (runs_ruff and self._ruff_fixes)

    def program_left_unrun(self, target: str) -> str:
        """The program that a target compiles, if compiling is all that it does."""
        commands = [one for one in self.commands(target) if one.program not in ("echo", "mkdir", "rm", "ar", "ranlib")]
        if not commands or not all(_COMPILER.fullmatch(command.program) for command in commands):
            return ""
        outputs = values_of(commands[0].words, "-o")
        program = outputs[0].replace("$@", target) if outputs and self._recipes.get(target) else ""
        return program if re.fullmatch(r"[\w./-]+", program) else ""

    def test_commands(self) -> list[Command]:
        """What the test targets run, safe or not."""
        return [command for name in (*_TEST_TARGETS, "ci") for command in self.commands(name)]

    def commands(self, target: str) -> list[Command]:
        """Its own, and those of the targets that it needs or calls."""
        commands: list[Command] = []
        targets = [target]
        for name in targets:  # which grows
            own = split_commands("\n".join(self._expand(line) for line in self._recipes.get(name, [])))
            called = [word for command in own if command.program == "make" for word in command.words[1:]]
            needed = self._expand(" ".join(self._needs.get(name, []))).split()
            reached = [other for other in dict.fromkeys(needed + called) if other in self._needs]
            targets += [other for other in reached if other not in targets][: _MAX_TARGETS - len(targets)]
            commands += own
        return commands

    def _parse(self, text: str) -> None:
        recipe: list[str] = []
        for line in text.replace("\\\n", " ").splitlines():
            if line.startswith("\t"):
                recipe.append(line.lstrip("\t @+-"))
            elif variable := _VARIABLE.fullmatch(line):
                self._variables[variable[1]] = f"{self._variables.get(variable[1], '')[:500]} {variable[2]}".strip()
            elif rule := _RULE.match(line):
                recipe = [rule[3]] if rule[3] else []
                for name in rule[1].split()[:_MAX_TARGETS]:
                    self._needs.setdefault(name, []).append(rule[2])
                    if not self._recipes.get(name):
                        self._recipes[name] = recipe

    def _expand(self, line: str) -> str:
        for _ in range(3):  # a variable can name another
            line = _REFERENCE.sub(lambda match: self._variables.get(match[1], match[0])[:500], line[:2000])
        return line
