"""Finding out whether the worker's own copy of a tool starts in a sandbox, and which version it is."""

import math
import re
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import trio

from brevi.rules.tools import admits, normal_requirement
from brevi_worker.git.inventory import read_files
from brevi_worker.sandbox.programs import is_system
from brevi_worker.sandbox.spec import SandboxSpec, shell
from brevi_worker.toolchains.catalog import Tool
from brevi_worker.toolchains.store import ToolStore
from brevi_worker.toolchains.tools import ALIASES, Provided, Tools
from brevi_worker.workspace.job import Job

PROBE_SECONDS = 60
# How long an answer is trusted, as long as the programs that gave it are the same files.
DOUBTFUL_SECONDS = 600  # one from a copy that did not start, or from a shim whose real program is unknown
SHIM_SECONDS = 24 * 3600  # the version manager may have been told to use another version since

# A version manager's shim reads these, and fails if it lacks the version that they name.
_VERSION_FILES = (".python-version", ".nvmrc", ".tool-versions", "rust-toolchain", "rust-toolchain.toml")
_NO_DOWNLOADS = {"RUSTUP_AUTO_INSTALL": "0", "COREPACK_ENABLE_NETWORK": "0"}
_PYTHON_IS_PYTHON3 = '[ "$(python --version 2>&1)" = "$(python3 --version)" ]'


@dataclass(frozen=True)
class _Answer:
    """What a probe found."""

    starts: bool
    version: str = ""
    real_program: str = ""  # the one behind a shim
    real_changed_ns: int = 0
    needs_alias: bool = False


async def find_own(job: Job, tool: Tool, requirement: str, earlier: Tools) -> Provided | None:
    """The worker's copy, whether or not it meets the requirement. It runs on the `earlier` tools, as it would later."""
    program = job.sandboxes.which_inside(tool.program)
    if program is None:
        return None
    probe = _Probe(job, tool, program, Tools([other for other in earlier.described if other.name in tool.needs]))
    files = [name for name in _VERSION_FILES if name in job.base.files] if _is_shim(program) else []
    answer = await probe.answer(files)
    is_misled = bool(files and tool.locate) and not (answer.starts and admits(requirement, answer.version))
    if is_misled:
        answer = await probe.answer([])
    if not answer.starts:
        return None
    own = Provided(tool.name, answer.version, "worker", search_path=[ALIASES] if answer.needs_alias else [])
    real_program = Path(answer.real_program)
    # A system folder is put first only if it has to be, since it may hide the worker's choice of other tools.
    if answer.real_program and (is_misled or not is_system(real_program)):
        return _held_to(own, real_program)
    return own


def _held_to(own: Provided, real_program: Path) -> Provided:
    """Make a shim's tool run this program, whatever the files in any folder of the repository say."""
    installation = real_program.parent.parent
    if own.name == "rust" and installation.parent.name == "toolchains":
        return replace(own, env={"RUSTUP_TOOLCHAIN": installation.name})  # so that `cargo +nightly` still works
    return replace(own, search_path=[str(real_program.parent), *own.search_path])


@dataclass(frozen=True)
class _Probe:
    """Asks one program for its version, and remembers the answer for as long as the program is the same file."""

    job: Job
    tool: Tool
    program: Path
    needed: Tools

    async def answer(self, files: list[str]) -> _Answer:
        """In a folder that has these files of the base."""
        store = ToolStore(self.job.disk)
        key = self._key(files)
        known = store.recall(key, _Answer)
        if known and store.recall(key, _Answer, within=self._seconds_to_trust(known)):
            return known
        with trio.move_on_after(PROBE_SECONDS):
            answer = await self._ask(files)
            store.note(key, answer)
            return answer
        return _Answer(starts=False)

    def _seconds_to_trust(self, answer: _Answer) -> float:
        if answer.real_program:
            return SHIM_SECONDS if _changed_ns(answer.real_program) == answer.real_changed_ns else 0
        return math.inf if answer.starts and not _is_shim(self.program) else DOUBTFUL_SECONDS

    def _key(self, files: list[str]) -> object:
        status = self.program.stat()
        sandboxes = self.job.sandboxes
        program = [str(self.program), status.st_ino, status.st_ctime_ns]
        machine = [sandboxes.environ.get("PATH"), sandboxes.config.read_only_paths]
        blobs = {name: self.job.base.files[name].id for name in files}
        return [self.tool.probe, program, machine, self.needed.identity, blobs]

    async def _ask(self, files: list[str]) -> _Answer:
        contents = await read_files(self.job.mirror, self.job.base.files, files) if files else {}
        with tempfile.TemporaryDirectory(dir=self.job.workspace.path) as folder:
            for name, content in contents.items():
                Path(folder, name).write_bytes(content)
            spec = SandboxSpec(
                workspace=Path(folder),
                is_read_only=True,
                env=_NO_DOWNLOADS | self.needed.env,
                search_path=self.needed.search_path,
                binds=self.needed.binds(self.job.disk.tools),
            )
            return await self._ask_in(spec)

    async def _ask_in(self, spec: SandboxSpec) -> _Answer:
        said = await self._output(spec, self.tool.probe)
        if said is None:
            return _Answer(starts=False)
        answer = _Answer(starts=True, version=_version_in(self.tool, said))
        if self.tool.locate and _is_shim(self.program) and (real := await self._output(spec, self.tool.locate)):
            answer = replace(answer, real_program=real, real_changed_ns=_changed_ns(real))
        if self.tool.name == "python":
            answer = replace(answer, needs_alias=await self._output(spec, _PYTHON_IS_PYTHON3) is None)
        return answer

    async def _output(self, spec: SandboxSpec, command: str) -> str | None:
        """None if the command fails."""
        done = await self.job.sandboxes.capture(spec, shell(command))
        return None if done.exit_code else done.stdout.decode(errors="replace").strip()


def _is_shim(program: Path) -> bool:
    """Whether it belongs to a version manager, which chooses the real program each time it runs."""
    is_rustup_proxy = program.name == "cargo" and program.with_name("rustup").exists()
    return program.parent.name == "shims" or is_rustup_proxy


def _changed_ns(program: str) -> int:
    try:
        return Path(program).stat().st_ctime_ns
    except OSError:
        return 0


def _version_in(tool: Tool, output: str) -> str:
    found = re.search(r"[0-9]{1,9}(?:\.[0-9]{1,9}){1,5}", output) or re.search(r"\b[0-9]{1,9}\b", output)
    return normal_requirement(tool.name, found[0]) if found else ""  # which also turns Java's 1.8 into 8
