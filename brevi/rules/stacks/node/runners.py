"""JavaScript's test runners: how to spot one in a command, and how to make it run once and report each test."""

import re

from brevi.rules.stacks.folder import Folder, string, table
from brevi.rules.stacks.shell import Command, is_harmful, parse_command
from brevi.rules.stacks.versions import first_number

RUNNER_SETTINGS = r"\.nycrc(?:\.json)?|(?:nyc|jest|vitest|vite)\.config\.\w+"
RUNNERS = ("vitest", "jest", "mocha", "ava", "tap", "jasmine")

_OTHER_RUNNERS = ("tape", "uvu", "qunit", "borp", "lab", "nodeunit", "jasmine-node", "ts-mocha")
_TEST_VERB_OF = ("bun", "react-scripts", "craco", "tsdx", "vp", "kcd-scripts")
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|[^\s"'])+""")
_UNWANTED = re.compile(
    r"--(?:coverage(?:\.enabled|=true|[.\w]+=.*)?|collectCoverage|check-coverage|100|experimental-test-coverage"
    r"|test-coverage-\w+=.*|watch(?:All)?|update(?:Snapshot|-snapshots)?|fail-fast)"
)
_UNWANTED_SHORT = {"jest": {"-u"}, "vitest": {"-u", "-w", "--ui"}, "ava": {"-u", "-w"}, "mocha": {"-w"}}
_TAP_FLAGS = {"ava": "--tap", "tap": "--reporter=tap", "lab": "--reporter tap", "borp": "--reporter=tap"}


def runner_in(command: Command) -> str:
    """The name of the test runner that a command starts, or nothing."""
    words = command.words
    if "--test" in words and {"node", "tsx"} & set(words):
        return "node"
    for index, word in enumerate(words):
        name = _name(word)
        if name in _TEST_VERB_OF:
            if words[index + 1 : index + 2] == ["test"]:
                return name
        elif name in (*RUNNERS, *_OTHER_RUNNERS) and words[index - 1 : index] not in (["--env"], ["--reporter"]):
            return "" if {"bench", "typecheck"} & set(words[index + 1 : index + 2]) else name
    return ""


def bare_runner(command: Command, folder: Folder) -> str:
    """The command without coverage, watching or updating of snapshots. Empty if it cannot be made safe."""
    runner = runner_in(command)
    words = _WORD.findall(command.text)
    if "|" in words:
        words = words[: words.index("|")]  # what follows turns TAP into something prettier
    package = folder.json("package.json")
    settings = "\n".join(folder.text(name) for name in folder.read_matching(RUNNER_SETTINGS))
    nyc_settings = folder.text(".nycrc") + folder.text(".nycrc.json") + str(table(package, "nyc"))
    words = _without_coverage_tool(words, runner, keeps_nyc=bool(re.search("require|extends", nyc_settings)))
    unwanted = _UNWANTED_SHORT.get(runner, set())
    words = [word for word in words if not _UNWANTED.fullmatch(word) and word not in unwanted]
    after = next((index + 1 for index, word in enumerate(words) if _name(word) == runner), len(words))
    if runner == "vitest" and not {"run", "--run"} & set(words):
        has_verb = words[after : after + 1] in (["watch"], ["dev"])
        words[after : after + has_verb] = ["run"]
    if runner == "vitest" and re.search(r"coverage: *\{[^{}]{0,500}enabled: *true", settings):
        words.append("--coverage.enabled=false")
    if runner == "jest" and re.search(r"collectCoverage\W{1,4}[tT]rue", settings + str(table(package, "jest"))):
        words += [] if "--coverage=false" in words else ["--coverage=false"]
    if runner == "tap":
        is_modern = first_number(string(package, "devDependencies", "tap")) >= (18,)
        words[after:after] = ["--disable-coverage", "--allow-empty-coverage"] if is_modern else ["--no-coverage"]
    if runner in _TAP_FLAGS and _TAP_FLAGS[runner] not in words:
        words.insert(after, _TAP_FLAGS[runner])
    line = " ".join(words)
    return "" if is_harmful(parse_command(line)) else line


def _name(word: str) -> str:
    """Of a program, also where it is given by its path in `node_modules`."""
    name = word.rpartition("/")[2].removesuffix(".js") if "node_modules/" in word else word
    return name.removeprefix("_")


def _without_coverage_tool(words: list[str], runner: str, *, keeps_nyc: bool) -> list[str]:
    """nyc can be what loads the compiler, by its settings or by `--require`, and must then stay."""
    tool = next((index for index, word in enumerate(words) if word in ("nyc", "c8")), None)
    starts = [index for index, word in enumerate(words) if word in (runner, "node", "tsx", "cross-env")]
    start = next((index for index in starts if tool is not None and index > tool), None)
    if tool is None or start is None:
        return words
    if words[tool] == "nyc" and (keeps_nyc or any(word.startswith(("--require", "-i")) for word in words[tool:start])):
        return [*words[: tool + 1], "--check-coverage=false", *words[tool + 1 :]]
    return words[:tool] + words[start:]
