"""What a package's scripts run, once their pre and post scripts and the scripts that they call are followed."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import dropwhile

from brevi.rules.stacks.folder import Folder, string, table
from brevi.rules.stacks.makefile import Makefile
from brevi.rules.stacks.shell import Command, is_harmful, leading_settings, parse_command, split_commands

_MAX_STEPS = 100
_MAX_DEPTH = 8
_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_LAUNCHERS = ("npx", "cross-env", "env", "dotenv", "nyc", "c8")
_RUN_MANY = ("npm-run-all", "npm-run-all2", "run-s", "run-p", "concurrently", "conc")
_BUILT_IN = {"exec", "install", "dlx", "x", "audit", "publish", "pack", "workspace", "workspaces"}
_OTHER_PACKAGES = re.compile(r"-r|--recursive|--filter.*|-F|--workspaces?(?:=.*)?|-ws?|--prefix.*|-C|--dir|--cwd")


@dataclass(frozen=True)
class ScriptCommand:
    """One command that a script runs."""

    command: Command
    scripts: tuple[str, ...]  # those that lead to it, the outermost first


class Scripts:
    """The `scripts` of a folder's package.json."""

    def __init__(self, folder: Folder) -> None:
        self._makefile = Makefile(folder)
        written = table(folder.json("package.json"), "scripts")
        self.bodies = {name: string(written, name) for name in written if re.fullmatch(r"\w[\w:./-]*", name)}
        self._room = 0

    def steps(self, name: str) -> list[ScriptCommand]:
        """Every command that running the script would run, in order."""
        self._room = _MAX_STEPS
        return self._follow(name, ())

    def is_safe(self, name: str) -> bool:
        steps = self.steps(name)
        is_whole = self._room > 0
        return bool(steps) and is_whole and not any(map(self.is_harmful, steps))

    def is_harmful(self, step: ScriptCommand) -> bool:
        targets = step.command.words[1:5] if step.command.program == "make" else []
        reached = [command for target in targets for command in self._makefile.commands(target)]
        return not self._makefile.is_safe([step.command, *reached])

    def called_by(self, command: Command) -> list[str]:
        """The scripts of this package that a command runs."""
        words = command.words
        if command.program in _LAUNCHERS:
            words = list(dropwhile(lambda word: word not in (*_MANAGERS, *_RUN_MANY), words))
        if not words:
            return []
        operands = [word for word in words[1:] if not word.startswith("-")]
        if words[0] in _RUN_MANY:
            patterns = [re.sub(r"^(?:npm|pnpm|yarn|bun)(?::| run | )", "", word).partition(" ")[0] for word in operands]
            return [name for pattern in patterns for name in self.bodies if fnmatchcase(name, pattern[:100])]
        if words[0] == "node" and words[1:2] == ["--run"]:
            return [name for name in operands[:1] if name in self.bodies]
        if words[0] not in _MANAGERS or not operands or any(map(_OTHER_PACKAGES.fullmatch, words)):
            return []
        if operands[0] in ("run", "run-script"):
            operands = operands[1:] or [""]
        elif operands[0] in _BUILT_IN or words[:2] == ["bun", "test"]:
            return []
        name = "test" if operands[0] == "t" else operands[0]
        if name.startswith("/") and name.endswith("/"):
            return self._matching(name[1:-1])
        return [name] if name in self.bodies else []

    def _matching(self, expression: str) -> list[str]:
        """pnpm takes a regular expression. One from a repository could take forever, so only its start is used."""
        start = re.split(r"[^\w:-]", expression.removeprefix("^"))[0]
        return [name for name in self.bodies if (name.startswith(start) if expression[:1] == "^" else start in name)]

    def _follow(self, name: str, callers: tuple[str, ...]) -> list[ScriptCommand]:
        if name in callers:
            return []
        if len(callers) > _MAX_DEPTH:
            self._room = 0
        steps = []
        for part in (f"pre{name}", name, f"post{name}"):
            chain = (*callers, name) if part == name else (*callers, name, part)
            for command in split_commands(self.bodies.get(part, "")) if self._room > 0 else []:
                self._room -= 1
                called = self.called_by(command)
                inner = [step for other in called[:_MAX_STEPS] for step in self._follow(other, chain)]
                if settings := leading_settings(command.text.removeprefix("cross-env ")):
                    inner = [ScriptCommand(parse_command(settings + step.command.text), step.scripts) for step in inner]
                # What is passed on, as in `npm run lint -- --fix`, can be harmful by itself.
                is_kept = not called or is_harmful(command)
                steps += [*inner, ScriptCommand(command, chain)] if is_kept else inner
        return steps
