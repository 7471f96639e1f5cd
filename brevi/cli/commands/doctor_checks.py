"""What `brevi doctor` looks at. Programs are tried inside a real sandbox, where runs will need them."""

import re
import shutil
import tempfile
from pathlib import Path
from typing import Literal, NamedTuple

import trio

from brevi.cli.host.locate import live_address
from brevi.cli.inputs.checkout import find_top, git, read_recipe
from brevi.cli.inputs.credentials import borrow_credential, install_command
from brevi.protocol.config import AgentConfig, Config, Recipe, SandboxConfig
from brevi.protocol.errors import BreviError
from brevi.rules.agents import agent_kind, list_names
from brevi.rules.config_view import unknown_keys
from brevi.rules.stacks.detection import detect, files_to_read
from brevi.rules.stacks.guess import Guess
from brevi.system.config_file import parse_config, read_config_document
from brevi_worker.agents import available_commands
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.limits import MAX_TASKS, kernel_limits_tasks
from brevi_worker.sandbox.probe import sandbox_problem
from brevi_worker.sandbox.spec import SandboxSpec

TRY_SECONDS = 30
OLDEST_GIT = (2, 38)  # the first that merges without a working tree
TOOLCHAINS = ("python3", "uv", "poetry", "node", "npm", "pnpm", "yarn", "bun", "cargo", "go", "ruby", "java", "make")
_VERSION_ARGUMENTS = {"go": "version", "java": "-version"}


class Finding(NamedTuple):
    name: str
    status: Literal["ok", "note", "problem"]  # a problem stops runs; a note limits them
    detail: str


async def examine(home: Path) -> list[Finding]:
    config, findings = _settings(home)
    findings += _git()
    sandboxes = Sandboxes(config.sandbox, home)
    problem = await sandbox_problem(sandboxes)
    findings.append(Finding("sandbox", "problem", problem) if problem else Finding("sandbox", "ok", "bubblewrap runs"))
    findings += [] if problem else _limits(config.sandbox)
    findings += await _agents(config.agent, None if problem else sandboxes)
    if not problem:
        findings += [await _try_inside(sandboxes, name) for name in TOOLCHAINS if sandboxes.which(name)]
    return [*findings, *_repository(), _host(home)]


def _settings(home: Path) -> tuple[Config, list[Finding]]:
    try:
        document = read_config_document(home)
        config = parse_config(document, home)
    except BreviError as error:
        return Config(), [Finding("settings", "problem", str(error))]
    warnings = [Finding("settings", "note", warning) for warning in unknown_keys(document, config)]
    return config, warnings or [Finding("settings", "ok", str(home / "config.json") if document else "the defaults")]


def _git() -> list[Finding]:
    try:
        version = _version(git(Path("/"), "--version").stdout)
    except BreviError as error:
        return [Finding("git", "problem", str(error))]
    if tuple(map(int, re.findall(r"\d+", version))) < OLDEST_GIT:
        return [
            Finding("git", "problem", f"{version} is too old; install git {OLDEST_GIT[0]}.{OLDEST_GIT[1]} or later.")
        ]
    findings = [Finding("git", "ok", version)]
    if not shutil.which("git-lfs"):
        findings.append(Finding("git-lfs", "note", "Repositories with LFS files need `sudo apt-get install git-lfs`."))
    return findings


def _limits(settings: SandboxConfig) -> list[Finding]:
    memory = Finding("memory", "ok", "no limit; set sandbox.memoryMib for one")
    if settings.memory_mib:
        memory = Finding("memory", "ok", f"{settings.memory_mib} MiB for each sandbox, measured twice a second")
    how = "held by the kernel" if kernel_limits_tasks() else "counted twice a second, as the kernel excuses root"
    return [memory, Finding("processes", "ok", f"{MAX_TASKS} for each sandbox, {how}")]


async def _agents(settings: AgentConfig, sandboxes: Sandboxes | None) -> list[Finding]:
    """Only the configured agent's faults are problems."""
    findings = []
    installed = available_commands(settings.command)
    for command in dict.fromkeys([settings.command, *installed]):
        kind = agent_kind(command)
        if kind == "exec":
            continue
        if kind is None:
            finding = Finding(command, "problem", f"brevi has no such agent; set agent.command to {list_names()}.")
        elif command not in installed:
            finding = Finding(command, "problem", f"Not installed; install it with `{install_command(kind)}`.")
        else:
            finding = await _installed_agent(command, kind, settings, sandboxes)
        harmless = finding.status == "problem" and command != settings.command
        findings.append(finding._replace(status="note") if harmless else finding)
    return findings


async def _installed_agent(command: str, kind: str, settings: AgentConfig, sandboxes: Sandboxes | None) -> Finding:
    tried = await _try_inside(sandboxes, command) if sandboxes else Finding(command, "ok", "installed")
    if tried.status != "ok":
        return tried._replace(status="problem")
    try:
        found = borrow_credential(kind, settings)
    except BreviError as error:
        return Finding(command, "problem", str(error))
    credential = f"`brevi run` will use {found.source}" if found else "its credential is in config.json"
    return Finding(command, "ok", f"{tried.detail}; {credential}")


async def _try_inside(sandboxes: Sandboxes, command: str) -> Finding:
    program = sandboxes.which(command) or Path(command)
    reason = f"no answer in {TRY_SECONDS} seconds"
    with tempfile.TemporaryDirectory(prefix="brevi-doctor-") as workspace, trio.move_on_after(TRY_SECONDS):
        spec = SandboxSpec(workspace=Path(workspace), programs=[program])
        try:
            done = await sandboxes.capture(spec, [str(program), _VERSION_ARGUMENTS.get(command, "--version")])
        except BreviError as error:
            return Finding(command, "note", str(error))
        output = (done.stdout + done.stderr).decode(errors="replace").strip()
        if done.exit_code == 0:
            return Finding(command, "ok", _version(output))
        reason = _complaint(output) or f"exit code {done.exit_code}"
    fix = "if it runs outside, add the folder that it needs to sandbox.readOnlyPaths in config.json"
    return Finding(command, "note", f"{program} does not run in the sandbox ({reason}); {fix}.")


def _repository() -> list[Finding]:
    try:
        top = find_top(Path.cwd())
    except BreviError:
        return []  # the machine can be checked from anywhere
    try:
        written = read_recipe(top)
    except BreviError as error:
        return [Finding("checks", "problem", str(error))]
    checks = _detected_checks(top) if written.verify is None else written.verify
    if not checks:
        return [Finding("checks", "note", f"{top} has none, so runs are not verified; set `verify` with `brevi init`.")]
    origin = "detected; `brevi check` tries them" if written.verify is None else "from brevi.toml"
    return [Finding("checks", "ok", f"{'; '.join(checks)} ({origin})")]


def _detected_checks(top: Path) -> list[str]:
    """The first candidates, going by the working tree."""
    paths = git(top, "ls-files", "-z").stdout.split("\0")[:-1]
    files = {path: (top / path).read_bytes() for path in files_to_read(paths) if (top / path).is_file()}
    guess = Guess(Recipe(), detect(paths, files))
    return guess.recipe(guess.first_choice).verify or []


def _host(home: Path) -> Finding:
    address = live_address(home)
    running = f"listening on port {address.port}, pid {address.pid}" if address else "not running; started when needed"
    return Finding("host", "ok", running)


def _version(output: str) -> str:
    number = re.search(r"\d{1,9}(\.\d{1,9})+", output)
    return number[0] if number else "runs"


def _complaint(output: str) -> str:
    lines = output.splitlines() or [""]
    return next((line for line in lines if "error" in line.lower()), lines[-1])[:200]
