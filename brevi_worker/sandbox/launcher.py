"""The ways to run a command in a sandbox."""

import os
import shutil
import socket
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

import trio

from brevi.protocol.settings.config import SandboxConfig
from brevi_worker.concurrency import open_background
from brevi_worker.proxy.port import serve_port
from brevi_worker.proxy.routes import PORT
from brevi_worker.proxy.upstream import Upstream
from brevi_worker.registries.settings import NO_REGISTRIES, Registries, read_registries
from brevi_worker.registries.showing import show_registries
from brevi_worker.runlog import RunLog
from brevi_worker.sandbox.bwrap import Bwrap, open_bwrap
from brevi_worker.sandbox.commands import Sandbox
from brevi_worker.sandbox.interpreters import PinnedSandbox, interpreter_of
from brevi_worker.sandbox.layout import INIT_SCRIPT, SandboxLayout
from brevi_worker.sandbox.limits import MemoryWatch, limit_tasks, offer_to_oom_killer
from brevi_worker.sandbox.pipes import Stdio, Tail, memory_descriptor
from brevi_worker.sandbox.services import start_service
from brevi_worker.sandbox.sizes import machine_memory, memory_limits
from brevi_worker.sandbox.spec import CapturedOutput, SandboxError, SandboxSpec, Sink, StartError

MAX_CAPTURE_BYTES = 64 * 2**20
MAX_TERMINAL_PATHS = 8  # for which what was found on the machine is kept
NO_BWRAP = "bubblewrap is not installed; install it, for example with `sudo apt-get install bubblewrap`."


class Sandboxes:
    """Makes the worker's sandboxes. When a call here returns, raises or is cancelled, none of its processes is left.

    A sandbox that cannot be made raises SandboxError. Errors come out as themselves, not in groups.
    """

    def __init__(self, config: SandboxConfig, brevi_home: Path, environ: Mapping[str, str] = os.environ) -> None:
        """`environ` is the worker's own. It says where toolchains, CAs and the upstream proxy are."""
        self.config = config
        self._limits = memory_limits(config, machine_memory())
        self._brevi_home = brevi_home
        self.environ = dict(environ)
        self._upstream = Upstream(self.environ)
        self._workers_own = self  # in those made by `for_terminal`, the one with the worker's PATH
        self._for_terminal = lru_cache(MAX_TERMINAL_PATHS)(self._with_path)

    def for_terminal(self, search_path: str | None) -> "Sandboxes":
        """Sandboxes that have the tools on the PATH of a person's terminal, in place of the worker's."""
        return self if search_path in (None, self.environ.get("PATH")) else self._for_terminal(search_path)

    def _with_path(self, search_path: str) -> "Sandboxes":
        other = Sandboxes(self.config, self._brevi_home, self.environ | {"PATH": search_path})
        other._workers_own = self._workers_own
        return other

    def which(self, command: str) -> Path | None:
        """Where a command is on the worker's PATH, or before that on the terminal's."""
        paths = (sandboxes.environ.get("PATH", os.defpath) for sandboxes in (self, self._workers_own))
        found = shutil.which(command, path=os.pathsep.join(paths))
        return Path(found).absolute() if found else None

    def which_inside(self, command: str) -> Path | None:
        """Where a command is on the part of a sandbox's PATH that comes from the worker."""
        found = shutil.which(command, path=self._layout.search_path)
        return Path(found) if found else None

    def registries(self) -> Registries:
        """Those that the worker's pip, uv and npm use. They are read at each call, since tokens are renewed."""
        return read_registries(self.environ)

    async def run(
        self,
        spec: SandboxSpec,
        argv: Sequence[str],
        *,
        stdin: bytes | int = b"",
        stdout: Sink | None = None,
        stderr: Sink | None = None,
        log: RunLog | None = None,
    ) -> int:
        """One command in a sandbox of its own; see `Sandbox.run`. Cheapest with no network and no services."""
        if spec.has_port or spec.services:
            async with self.open(spec, log) as sandbox:
                return await sandbox.run(argv, stdin=stdin, stdout=stdout, stderr=stderr)
        return await self._run_alone(spec, argv, stdin, stdout, stderr)

    async def capture(
        self, spec: SandboxSpec, argv: Sequence[str], *, stdin: bytes = b"", limit: int = MAX_CAPTURE_BYTES
    ) -> CapturedOutput:
        """Like `run`, keeping the output, which is not redacted. More than `limit` bytes of stdout is an error."""
        output = bytearray()
        errors = Tail()

        async def keep(chunk: bytes) -> None:
            output.extend(chunk)
            if len(output) > limit:
                raise SandboxError(f"{argv[0]} printed more than the {limit} bytes that brevi reads from it.")

        exit_code = await self.run(spec, argv, stdin=stdin, stdout=keep, stderr=errors.write)
        return CapturedOutput(exit_code, bytes(output), errors.data)

    @asynccontextmanager
    async def open(self, spec: SandboxSpec, log: RunLog | None = None) -> AsyncIterator[Sandbox]:
        """A sandbox for several commands, with its services ready. Their output goes to `log`.

        A service that fails to start raises ServiceError.
        """
        registries = NO_REGISTRIES if spec.egress is None else self.registries()
        with show_registries(spec, registries, self._layout.ca_files) as shown:
            async with self._open(shown, registries, log) as sandbox:
                yield sandbox

    @asynccontextmanager
    async def _open(self, spec: SandboxSpec, registries: Registries, log: RunLog | None) -> AsyncIterator[Sandbox]:
        interpreters = self._find_interpreters(spec)
        spec = replace(spec, programs=[*spec.programs, *(Path(words[0]) for words in interpreters.values())])
        async with self._open_init(spec) as (init_pid, control, listener), open_background() as nursery:
            sandbox = PinnedSandbox(control, self._layout.environment(spec), interpreters)
            limit_tasks(init_pid)
            offer_to_oom_killer(init_pid)
            watch = MemoryWatch(init_pid, self._limits, log.system if log else lambda _: None)
            nursery.start_soon(watch.poll)
            nursery.start_soon(sandbox.receive_exits)
            if listener is not None:
                nursery.start_soon(
                    serve_port, listener, spec, self.config.private_hosts, self._upstream, registries.all
                )
            for command in spec.services:
                await start_service(command, sandbox, init_pid, nursery, log)
            try:
                yield sandbox
            finally:
                watch.tell_of_full_folders()

    def _find_interpreters(self, spec: SandboxSpec) -> dict[str, list[str]]:
        """For each of the spec's programs that is a script, its interpreter and options, found where it was."""
        interpreters = {}
        for program in spec.programs:
            words = interpreter_of(program)
            owner = self._workers_own if self._workers_own.which(program.name) == program else self
            if words and (interpreter := owner.which(words[0])):
                interpreters[str(program)] = [str(interpreter), *words[1:]]
        return interpreters

    @cached_property
    def _layout(self) -> SandboxLayout:
        return SandboxLayout(self.environ, self._brevi_home, self.config.read_only_paths, self._limits.tmp_mib)

    @cached_property
    def _bwrap(self) -> str:
        program = self._workers_own.which("bwrap")
        if program is None:
            raise SandboxError(NO_BWRAP)
        return str(program)

    async def _run_alone(
        self, spec: SandboxSpec, argv: Sequence[str], stdin: bytes | int, stdout: Sink | None, stderr: Sink | None
    ) -> int:
        arguments = self._layout.arguments(spec)
        for name, value in self._layout.environment(spec).items():
            arguments += ["--setenv", name, value]
        complaint = Tail(1024)
        if stderr is None:
            stdout = _tee(complaint.write, stdout)
        else:
            stderr = _tee(complaint.write, stderr)
        with ExitStack() as closing:
            stdio = Stdio(stdin, stdout, stderr, closing)
            async with open_bwrap(self._bwrap, arguments, argv, stdio.descriptors) as bwrap:
                exit_code = await stdio.pump_until(bwrap.wait)
        if bwrap.command_ran:
            return exit_code
        if complaint.data.startswith(b"bwrap: execvp"):
            return 127
        raise StartError(complaint.data)

    @asynccontextmanager
    async def _open_init(
        self, spec: SandboxSpec
    ) -> AsyncIterator[tuple[int, trio.socket.SocketType, trio.socket.SocketType | None]]:
        script = Path(__file__).with_name("init.py")
        arguments = [*self._layout.arguments(spec), "--ro-bind", str(script), INIT_SCRIPT, "--as-pid-1"]
        with ExitStack() as closing:
            control, theirs = map(closing.enter_context, trio.socket.socketpair(type=socket.SOCK_SEQPACKET))
            port = PORT if spec.has_port else 0
            argv = [str(self._layout.python), "-I", "-S", INIT_SCRIPT, str(theirs.fileno()), str(port)]
            nothing = memory_descriptor(b"", closing)
            complaints = memory_descriptor(b"", closing)
            stdio = (nothing, complaints, complaints)
            async with open_bwrap(self._bwrap, arguments, argv, stdio, [theirs.fileno()]) as bwrap:
                theirs.close()
                listener = await _await_ready(bwrap, control, complaints)
                assert bwrap.init_pid is not None
                yield bwrap.init_pid, control, listener and closing.enter_context(listener)


async def _await_ready(bwrap: Bwrap, control: trio.socket.SocketType, complaints: int) -> trio.socket.SocketType | None:
    """The listener that process 1 hands over, if it was asked for one."""
    message, attached, _, _ = await control.recvmsg(16, socket.CMSG_SPACE(4), socket.MSG_CMSG_CLOEXEC)
    if not message:
        await bwrap.wait()
        raise StartError(os.pread(complaints, 4096, 0))
    return trio.socket.socket(fileno=memoryview(attached[0][2]).cast("i")[0]) if attached else None


def _tee(first: Sink, second: Sink | None) -> Sink:
    async def write(chunk: bytes) -> None:
        await first(chunk)
        if second is not None:
            await second(chunk)

    return write
