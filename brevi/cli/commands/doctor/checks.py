"""What `brevi doctor` looks at. Programs are tried inside a real sandbox, where runs will need them."""

import re
import shutil
import tempfile
from pathlib import Path
from typing import Literal, NamedTuple

import trio

from brevi.cli.commands.doctor.notices import examine_notices
from brevi.cli.commands.doctor.services import examine_services
from brevi.cli.commands.doctor.signing import examine_signing
from brevi.cli.commands.doctor.storage import examine_storage
from brevi.cli.commands.doctor.team import examine_team
from brevi.cli.host.locate import live_address
from brevi.cli.inputs.checkout import find_top
from brevi.cli.inputs.credentials import borrow_credential, install_command
from brevi.integrations.checkout import git, read_recipe
from brevi.integrations.registry import check_forges
from brevi.protocol.errors import BreviError
from brevi.protocol.settings.config import AgentConfig, Config, Recipe, SandboxConfig
from brevi.rules.agents import agent_kind, list_names, switch_agent
from brevi.rules.settings.view import unknown_keys
from brevi.rules.stacks.detection import detect, files_to_read
from brevi.rules.stacks.guess import Guess
from brevi.system.config_file import parse_config, read_config_document
from brevi_worker.agents import available_commands
from brevi_worker.agents.rehearsal import find_complaint, rehearse
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.limits import MAX_TASKS, kernel_limits_tasks
from brevi_worker.sandbox.probe import sandbox_problem
from brevi_worker.sandbox.sizes import machine_memory, memory_limits
from brevi_worker.sandbox.spec import SandboxSpec

TRY_SECONDS = 30
OLDEST_GIT = (2, 38)  # the first that merges without a working tree
TOOLCHAINS = ("python3", "uv", "poetry", "node", "npm", "pnpm", "yarn", "bun", "cargo", "go", "ruby", "java", "make")
_VERSION_ARGUMENTS = {"go": "version", "java": "-version"}


class Diagnosis(NamedTuple):
    """What doctor found out about one thing, such as git or an agent: a line of its report."""

    name: str
    status: Literal["ok", "note", "problem"]  # a problem stops runs; a note limits them
    detail: str


async def examine(home: Path) -> list[Diagnosis]:
    """Look at the settings, git, the sandbox, agents, toolchains, this repository, the data and the host."""
    config, diagnoses = _settings(home)
    diagnoses += _git()
    diagnoses += map(Diagnosis._make, await examine_signing(config))
    sandboxes = Sandboxes(config.sandbox, home)
    problem = await sandbox_problem(sandboxes)
    diagnoses.append(
        Diagnosis("sandbox", "problem", problem) if problem else Diagnosis("sandbox", "ok", "bubblewrap runs")
    )
    diagnoses += [] if problem else _limits(config.sandbox)
    diagnoses += await _agents(config.agent, None if problem else sandboxes)
    if not problem:
        diagnoses += [await _try_inside(sandboxes, name) for name in TOOLCHAINS if sandboxes.which(name)]
    diagnoses += map(Diagnosis._make, await examine_services(home, config))
    diagnoses += map(Diagnosis._make, await examine_notices(home, config))
    diagnoses += map(Diagnosis._make, examine_team(config.team))
    return [*diagnoses, *_repository(), *map(Diagnosis._make, examine_storage(home)), _host(home)]


def _settings(home: Path) -> tuple[Config, list[Diagnosis]]:
    try:
        document = read_config_document(home)
        config = parse_config(document, home)
        check_forges(config)
    except BreviError as error:
        return Config(), [Diagnosis("settings", "problem", str(error))]
    warnings = [Diagnosis("settings", "note", warning) for warning in unknown_keys(document, config)]
    return config, warnings or [Diagnosis("settings", "ok", str(home / "config.json") if document else "the defaults")]


def _git() -> list[Diagnosis]:
    try:
        version = _version(git(Path("/"), "--version").stdout)
    except BreviError as error:
        return [Diagnosis("git", "problem", str(error))]
    if tuple(map(int, re.findall(r"\d+", version))) < OLDEST_GIT:
        return [
            Diagnosis("git", "problem", f"{version} is too old; install git {OLDEST_GIT[0]}.{OLDEST_GIT[1]} or later.")
        ]
    diagnoses = [Diagnosis("git", "ok", version)]
    if not shutil.which("git-lfs"):
        diagnoses.append(
            Diagnosis("git-lfs", "note", "Repositories with LFS files need `sudo apt-get install git-lfs`.")
        )
    return diagnoses


def _limits(settings: SandboxConfig) -> list[Diagnosis]:
    limits = memory_limits(settings, machine_memory())
    memory = Diagnosis(
        "memory", "ok", f"{limits.memory_mib} MiB for each sandbox, and {limits.tmp_mib} MiB of it for /tmp"
    )
    how = "held by the kernel" if kernel_limits_tasks() else "counted twice a second, as the kernel excuses root"
    return [memory, Diagnosis("processes", "ok", f"{MAX_TASKS} for each sandbox, {how}")]


async def _agents(settings: AgentConfig, sandboxes: Sandboxes | None) -> list[Diagnosis]:
    """Try the configured agent and every installed one. Only the configured agent's faults are problems."""
    diagnoses = []
    installed = available_commands(settings.command)
    for command in dict.fromkeys([settings.command, *installed]):
        kind = agent_kind(command)
        if kind == "exec":
            continue
        if kind is None:
            diagnosis = Diagnosis(command, "problem", f"brevi has no such agent; set agent.command to {list_names()}.")
        elif command not in installed:
            diagnosis = Diagnosis(command, "problem", f"Not installed; install it with `{install_command(kind)}`.")
        else:
            diagnosis = await _installed_agent(command, kind, settings, sandboxes)
        harmless = diagnosis.status == "problem" and command != settings.command
        diagnoses.append(diagnosis._replace(status="note") if harmless else diagnosis)
    return diagnoses


async def _installed_agent(command: str, kind: str, settings: AgentConfig, sandboxes: Sandboxes | None) -> Diagnosis:
    """Have the agent run a command in a sandbox, for a stand-in model, and then look for its credential."""
    tried = await _try_inside(sandboxes, command) if sandboxes else Diagnosis(command, "ok", "installed")
    if tried.status != "ok":
        return tried._replace(status="problem")
    if sandboxes:
        if reason := await rehearse(sandboxes, switch_agent(settings, command)):
            fix = f"check agent.args, or install it again with `{install_command(kind)}`"
            return Diagnosis(
                command, "problem", f"{tried.detail} cannot run a command in the sandbox ({reason}); {fix}."
            )
        tried = tried._replace(detail=f"{tried.detail} ran a command in the sandbox")
    try:
        found = borrow_credential(kind, settings)
    except BreviError as error:
        return Diagnosis(command, "problem", str(error))
    credential = f"`brevi run` will use {found.source}" if found else "its credential is in config.json"
    return Diagnosis(command, "ok", f"{tried.detail}; {credential}")


async def _try_inside(sandboxes: Sandboxes, command: str) -> Diagnosis:
    """Ask a program for its version inside a sandbox."""
    program = sandboxes.which(command) or Path(command)
    reason = f"no answer in {TRY_SECONDS} seconds"
    with tempfile.TemporaryDirectory(prefix="brevi-doctor-") as workspace, trio.move_on_after(TRY_SECONDS):
        spec = SandboxSpec(workspace=Path(workspace), programs=[program])
        try:
            done = await sandboxes.capture(spec, [str(program), _VERSION_ARGUMENTS.get(command, "--version")])
        except BreviError as error:
            return Diagnosis(command, "note", str(error))
        output = (done.stdout + done.stderr).decode(errors="replace").strip()
        if done.exit_code == 0:
            return Diagnosis(command, "ok", _version(output))
        reason = find_complaint(output) or f"exit code {done.exit_code}"
    fix = "if it runs outside, add the folder that it needs to sandbox.readOnlyPaths in config.json"
    return Diagnosis(command, "note", f"{program} does not run in the sandbox ({reason}); {fix}.")


def _repository() -> list[Diagnosis]:
    """Say which checks a run in the current repository would get."""
    try:
        top = find_top(Path.cwd())
    except BreviError:
        return []  # the machine can be checked from anywhere
    try:
        written = read_recipe(top)
    except BreviError as error:
        return [Diagnosis("checks", "problem", str(error))]
    checks = _detected_checks(top) if written.verify is None else written.verify
    if not checks:
        return [
            Diagnosis("checks", "note", f"{top} has none, so runs are not verified; set `verify` with `brevi init`.")
        ]
    origin = "detected; `brevi check` tries them" if written.verify is None else "from brevi.toml"
    return [Diagnosis("checks", "ok", f"{'; '.join(checks)} ({origin})")]


def _detected_checks(top: Path) -> list[str]:
    """The checks that detection would try first, going by the working tree."""
    paths = git(top, "ls-files", "-z").stdout.split("\0")[:-1]
    files = {path: (top / path).read_bytes() for path in files_to_read(paths) if (top / path).is_file()}
    guess = Guess(Recipe(), detect(paths, files))
    return guess.recipe(guess.first_choice).verify or []


def _host(home: Path) -> Diagnosis:
    address = live_address(home)
    running = f"listening on port {address.port}, pid {address.pid}" if address else "not running; started when needed"
    return Diagnosis("host", "ok", running)


def _version(output: str) -> str:
    number = re.search(r"\d{1,9}(\.\d{1,9})+", output)
    return number[0] if number else "runs"
