"""The commands that run a package's tests and lints."""

import re

from brevi.rules.stacks.ci import CiJob
from brevi.rules.stacks.folder import Folder, Table, string
from brevi.rules.stacks.node.managers import Manager
from brevi.rules.stacks.node.runners import RUNNERS, bare_runner, runner_in
from brevi.rules.stacks.node.scripts import ScriptCommand, Scripts
from brevi.rules.stacks.shell import leading_settings, parse_command, unique

TEST_SAMPLES = r"(?:test|tests|spec|__tests__)/[^/]*\.[cm]?[jt]sx?|test\.[cm]?[jt]s"

_MAX_CANDIDATES = 3
_TEST_SCRIPTS = ("test", "test:unit", "test-unit", "unit", "tests", "tests-only", "test:node", "test:ci", "test:run")
_LINT_SCRIPTS = (("lint", "test:lint"), ("typecheck", "type-check", "check-types", "test:types"))
_OTHER_KIND_OF_TEST = re.compile(r"e2e|browser|integration|bench|perf|smoke|deno|bun|cypress|playwright|karma|sauce")
_LINT_SCRIPT = re.compile(r"lint|format|prettier|style|type|spell|size|audit|docs?\b|dts")
_LINTER = re.compile(
    r"[\w-]*lint|xo|standard|semistandard|ts-standard|prettier|biome|oxfmt|jshint|jscs|stylelint|tsd|tstyche"
    r"|flow|attw|publint|knip|size-limit|markdownlint.*|cspell|evalmd|--noEmit|karma|playwright|cypress"
    r"|check-coverage|report|echo|date|safe-publish-latest"
)
_BUILT_FOLDER = re.compile(r"(?:\./)?(dist|build|lib|out|cjs|esm)/")
_ON_PATH = re.compile(
    r"node|bun|(?:ba)?sh|make|np[mx]|pnpm|yarn|rm|mkdir|cp|mv|ln|cat|touch|chmod|find|git|env|test|\["
)
_IMPORT = re.compile(r"""(?:from |require\(|import\()["']([^"'\n]{1,200})["']""")
_PLAIN_LINTERS = ("xo", "standard", "semistandard", "ts-standard", "eslint", "tsd", "tstyche")
_SHELL_STATE = re.compile(r"[({]|(?:cd|export|if|for|while|set|source|\.)\s")


class Checks:
    """Chooses among one package's scripts."""

    def __init__(self, folder: Folder, package: Table, manager: Manager, ci: list[CiJob]) -> None:
        self._folder = folder
        self._package = package
        self._manager = manager
        self._scripts = Scripts(folder)
        commands = [command for job in ci for command in job.commands_in(folder)]
        self._in_ci = unique([name for command in commands for name in self._scripts.called_by(command)])

    def tests(self) -> list[str]:
        """Candidates, the best first."""
        names = self._test_scripts()
        bare = unique([self._only_tests(name) for name in names])[:2]
        whole = [self.run(name) for name in names if self._scripts.is_safe(name)][:1]
        # For when what prepares for the tests is what fails, or a task runner hides them.
        alone = [self._only_tests(name, is_prepared=False) for name in names[:1]] if bare else self._installed_runner()
        candidates = bare[:1] + alone + whole + bare[1:] if bare else whole + alone
        # Few, so that the worker also gets to the other ways of setting up.
        return self.with_build(unique(candidates))[:_MAX_CANDIDATES]

    def lints(self) -> list[str]:
        choices = [[name for name in names if self._scripts.is_safe(name)] for names in _LINT_SCRIPTS]
        chosen = [names[0] for names in choices if names]
        covered = [step.command.program for name in chosen for step in self._scripts.steps(name)]
        # Those that `test` runs beside the tests, and that `tests` leaves out.
        steps = self._scripts.steps("test") if self._runs_tests("test") else []
        beside = [
            self._preparation(step, [step])
            for step in steps
            if step.command.program in _PLAIN_LINTERS
            and step.command.program not in covered
            and not self._scripts.is_harmful(step)
        ]
        return [*map(self.run, chosen), *beside[:2]]

    def run(self, script: str) -> str:
        return f"{self._manager.name} run {script}"

    def with_build(self, tests: list[str]) -> list[str]:
        """Adds a candidate that builds first, which leads if the tests need what is built."""
        names = [name for name in ("build", "compile") if self._scripts.is_safe(name)]
        if not tests or not names or " && " in tests[0]:
            return tests
        built = f"{self.run(names[0])} && {tests[0]}"
        return [built, *tests] if self._needs_build(names[0]) else [tests[0], built, *tests[1:]]

    def _needs_build(self, script: str) -> bool:
        """Whether the tests load an entry point that is not committed, going by their imports or by CI."""
        if any(script in step.scripts for step in self._scripts.steps("test")):
            return False
        folder = self._folder
        entries = str([self._package.get(key) for key in ("main", "exports", "bin")])
        missing = [name for name in _BUILT_FOLDER.findall(entries) if not folder.exists(name)]
        test_script = self._scripts.bodies.get("test", "")
        if any(f" {name}/" in test_script for name in missing):
            return True
        relative = [path.lstrip("./").partition("/")[0] for path in imported_by_tests(folder) if path.startswith(".")]
        if missing and any(name in ("", *missing) for name in relative):
            return True
        order = [name for name in self._in_ci if name == script or "test" in name]
        is_built_first = order[:1] == [script] and len(order) > 1
        is_workspace = "workspaces" in self._package or folder.has("pnpm-workspace.yaml")
        return is_built_first and "src" not in relative and bool(missing or is_workspace)

    def _test_scripts(self) -> list[str]:
        bodies = self._scripts.bodies
        others = [name for name in [*self._in_ci, *bodies][:100] if not _OTHER_KIND_OF_TEST.search(name)]
        others = [name for name in others if re.search(r"test|spec|cov|jest|mocha", name) and self._runs_tests(name)]
        # `npm init` writes a test script that only fails.
        usual = [name for name in _TEST_SCRIPTS if name in bodies and not re.match(r"echo|exit|true", bodies[name])]
        names = unique(usual + [name for name in others if not name.startswith(("pre", "post"))])
        return sorted(names, key=lambda name: not self._runs_tests(name) and not self._runs_a_file(name))

    def _runs_tests(self, name: str) -> bool:
        return any(runner_in(step.command) for step in self._scripts.steps(name))

    def _runs_a_file(self, name: str) -> bool:
        return any(_is_test_file_run(step) for step in self._scripts.steps(name))

    def _only_tests(self, name: str, *, is_prepared: bool = True) -> str:
        """The script's test runners and what prepares for them, without its lints, gates and uploads."""
        steps = self._scripts.steps(name)
        runs = [step for step in steps if runner_in(step.command)] or list(filter(_is_test_file_run, steps))
        runs = [step for step in runs if not _OTHER_KIND_OF_TEST.search(" ".join(step.scripts))] or runs
        if not runs or any(_SHELL_STATE.match(step.command.text) for step in steps):
            return ""
        earlier = steps[: steps.index(runs[0])] if is_prepared else []
        before = [step for step in earlier if _prepares(step) and not self._scripts.is_harmful(step)]
        chosen = _without_repeats(runs)
        lines = [bare_runner(step.command, self._folder) for step in chosen]
        if not all(lines):
            return ""
        is_whole = len(before + chosen) == len(steps)
        if is_whole and lines == [step.command.text for step in chosen]:
            return self.run(name)
        return " && ".join(
            unique([self._preparation(step, before) for step in before] + list(map(self._launch, lines)))
        )

    def _preparation(self, step: ScriptCommand, wanted: list[ScriptCommand]) -> str:
        """The outermost script that runs the step and nothing unwanted, or else the step by itself."""
        commands = [one.command for one in wanted]
        for name in step.scripts:
            if all(inner.command in commands for inner in self._scripts.steps(name)):
                return self.run(name)
        return self._launch(step.command.text)

    def _launch(self, line: str) -> str:
        """Outside a script, the installed packages' programs are not on PATH."""
        command = parse_command(line)
        if not command.words or _ON_PATH.fullmatch(command.program) or "/" in command.words[0]:
            return line
        settings = leading_settings(line)
        return f"{settings}{self._manager.launcher} {line.removeprefix(settings)}"

    def _installed_runner(self) -> list[str]:
        installed = [name for name in RUNNERS if string(self._package, "devDependencies", name)]
        return [self._launch(bare_runner(parse_command(name), self._folder)) for name in installed[:1]]


def imported_by_tests(folder: Folder) -> list[str]:
    """As far as the few test files that were read tell."""
    return [path for name in folder.read_matching(TEST_SAMPLES) for path in _IMPORT.findall(folder.text(name))]


def _without_repeats(runs: list[ScriptCommand]) -> list[ScriptCommand]:
    """A runner that goes over the same files again, as under other time zones, would report each test twice."""

    def operands(step: ScriptCommand) -> tuple[str, ...]:
        words = step.command.words
        runner = runner_in(step.command)
        arguments = words[words.index(runner) + 1 :] if runner in words else words
        return tuple(word for word in arguments if not word.startswith("-") and word != "run")

    chosen: dict[tuple[str, ...], ScriptCommand] = {}
    for step in runs:
        chosen.setdefault((runner_in(step.command), *operands(step)), step)
    run_in_full = {key[0] for key in chosen if len(key) == 1}
    return [step for key, step in chosen.items() if len(key) == 1 or key[0] not in run_in_full]


def _is_test_file_run(step: ScriptCommand) -> bool:
    words = step.command.words
    is_node = any(word in ("node", "tsx", "ts-node", "babel-node") for word in words)
    return is_node and any(re.search(r"test|spec", word) for word in words) and not _is_lint(step)


def _is_lint(step: ScriptCommand) -> bool:
    return bool(_LINT_SCRIPT.search(" ".join(step.scripts[1:]))) or any(map(_LINTER.fullmatch, step.command.words))


def _prepares(step: ScriptCommand) -> bool:
    is_build = any(re.search(r"build|compile", name) for name in step.scripts)
    return not runner_in(step.command) and (is_build or not _is_lint(step))
