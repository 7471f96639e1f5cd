"""SSH, by the user's own config, agent and known hosts. Slow to import, and the only place where asyncio runs."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

import asyncssh
import trio
import trio_asyncio  # type: ignore[import-untyped]
from asyncssh import SSHKey

from brevi.protocol.errors import BreviError, ConflictError, InvalidError, UnavailableError
from brevi.protocol.management.provisioning import HostKey, SshTarget

T = TypeVar("T")

CONNECT_SECONDS = 30
KEEPALIVE_SECONDS = 15
MAX_LINE_BYTES = 4096
WITHOUT_CERTIFICATES = "-*-cert-v01@openssh.com"


class Machine:
    """A machine that brevi has logged in to."""

    def __init__(self, connection: asyncssh.SSHClientConnection, host_key: HostKey) -> None:
        self.host_key = host_key
        self._connection = connection

    async def run(self, command: str, stdin: bytes, on_line: Callable[[str], None]) -> int | None:
        """Its exit status. Its stdin stays open, so it can tell from the end of that that we are gone."""
        try:
            process = await _awaited(self._connection.create_process(command, encoding=None, stderr=asyncssh.STDOUT))
            process.stdin.write(stdin)
            rest = b""
            while chunk := await _awaited(process.stdout.read(2**16)):
                *lines, rest = (rest + chunk).split(b"\n")
                rest = rest[:MAX_LINE_BYTES]
                for line in lines:
                    on_line(line[:MAX_LINE_BYTES].decode(errors="replace"))
            on_line(rest.decode(errors="replace"))
            await _awaited(process.wait_closed())
        except (OSError, asyncssh.Error) as error:
            raise UnavailableError(f"The SSH connection broke off ({error}); run this again.") from error
        return process.returncode


@asynccontextmanager
async def connect(target: SshTarget) -> AsyncIterator[Machine]:
    """Logs in, and records the host's key if it is new."""
    async with _asyncio_loop():
        attempt = await _Attempt.prepare(target)
        connection = await attempt.log_in()
        try:
            yield Machine(connection, attempt.keys.settle(connection))
        finally:
            connection.abort()


async def look_at_host_key(target: SshTarget) -> HostKey:
    """Records nothing, and logs in only to a host that is known already."""
    async with _asyncio_loop():
        attempt = await _Attempt.prepare(target)
        attempt.keys.accepts_new = False
        try:
            connection = await attempt.log_in()
        except _UnconfirmedKeyError as unconfirmed:
            return unconfirmed.host_key
        try:
            return attempt.keys.settle(connection)
        finally:
            connection.abort()


class _UnconfirmedKeyError(BreviError):
    """The machine showed a host key that nobody has confirmed."""

    def __init__(self, host_key: HostKey) -> None:
        self.host_key = host_key


class _HostKeys(asyncssh.SSHClient):
    """Trust as OpenSSH's `accept-new` has it, narrowed to one fingerprint if the user gave one."""

    def __init__(self, options: asyncssh.SSHClientConnectionOptions, expected: str | None) -> None:
        own = cast(list[str], options.config.get("UserKnownHostsFile")) or ["~/.ssh/known_hosts"]
        shared = cast(list[str], options.config.get("GlobalKnownHostsFile", ["/etc/ssh/ssh_known_hosts"]))
        files = [Path(name).expanduser() for name in (*own, *shared)]
        self.accepts_new = True
        self._file = files[0]
        self._known = asyncssh.read_known_hosts([str(file) for file in files if file.is_file()])
        self._alias = options.host_key_alias
        self._expected = expected
        self._name = ""
        self._untrusted: SSHKey | None = None
        self.has_authority = bool(self.match(self._alias or options.host, "", options.port)[1])

    def match(self, host: str, _address: str, port: int | None) -> tuple[Sequence[SSHKey], ...]:
        """Trusted keys, authorities and revoked keys. Another port of a known host is a host of its own."""
        self._name = host.lower() if self._alias or port in (None, 22) else f"[{host.lower()}]:{port}"
        _, authorities, revoked, *_ = self._known.match(host, "", port)
        return self._recorded(), authorities, revoked

    def validate_host_public_key(self, host: str, addr: str, port: int, key: SSHKey) -> bool:
        self._untrusted = key
        return self.accepts_new and not self._recorded() and self._is_expected(key)

    def settle(self, connection: asyncssh.SSHClientConnection) -> HostKey:
        key = cast(SSHKey, connection.get_server_host_key())
        if not self._is_expected(key):
            raise self._unexpected(key)
        if not self._untrusted:
            return self._describe(key, "known")
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        last = self._file.read_bytes()[-1:] if self._file.exists() else b""
        with self._file.open("ab") as file:
            file.write((b"" if last in (b"", b"\n") else b"\n") + f"{self._name} ".encode() + key.export_public_key())
        return self._describe(key, "recorded")

    def refusal(self, error: asyncssh.Error) -> BreviError:
        key = self._untrusted
        has_other_kind = isinstance(error, asyncssh.KeyExchangeFailed) and "host key" in error.reason
        if self._recorded() and (key or has_other_kind):
            shown = f" to {key.get_fingerprint()}" if key else ""
            return ConflictError(
                f"The host key of {self._name} has changed{shown}, so someone may be posing as it; if you know why, "
                f"remove the old key with `ssh-keygen -R '{self._name}' -f '{self._file}'`."
            )
        if key:
            return _UnconfirmedKeyError(self._describe(key, "new")) if self._is_expected(key) else self._unexpected(key)
        return ConflictError(f"Cannot trust the way to {self._name} ({error.reason}); try it with `ssh` first.")

    def _recorded(self) -> Sequence[SSHKey]:
        return self._known.match(self._name, "", None)[0]

    def _is_expected(self, key: SSHKey) -> bool:
        return self._expected in (None, key.get_fingerprint())

    def _unexpected(self, key: SSHKey) -> BreviError:
        return ConflictError(
            f"The {key.get_algorithm()} host key of {self._name} is {key.get_fingerprint()}, "
            f"not {self._expected}; check the address and the fingerprint."
        )

    def _describe(self, key: SSHKey, status: Literal["known", "new", "recorded"]) -> HostKey:
        fingerprint = key.get_fingerprint()
        algorithm = key.get_algorithm()
        return HostKey(fingerprint=fingerprint, algorithm=algorithm, status=status, file=str(self._file))


class _Attempt:
    """One try at logging in to a machine."""

    def __init__(self, target: SshTarget) -> None:
        self._target = target
        self._given: dict[str, Any] = {"host": target.host, "port": target.port or (), "username": target.user or ()}
        self._options = asyncssh.SSHClientConnectionOptions(**self._given, config=(), client_keys=None)
        self.keys = _HostKeys(self._options, target.host_key)

    @classmethod
    async def prepare(cls, target: SshTarget) -> "_Attempt":
        try:
            return await trio.to_thread.run_sync(cls, target, abandon_on_cancel=True)  # `Match exec` runs commands
        except (OSError, ValueError) as error:
            raise InvalidError(f"Cannot read your SSH config or known hosts ({error}); mend that file.") from error

    async def log_in(self) -> asyncssh.SSHClientConnection:
        options = self._options
        where = f"{options.host} port {options.port}"
        try:
            return await _awaited(asyncssh.connect(**self._given, **self._identities(), **self._policy()))
        except (asyncssh.HostKeyNotVerifiable, asyncssh.KeyExchangeFailed) as error:
            raise self.keys.refusal(error) from error
        except asyncssh.PermissionDenied as error:
            raise InvalidError(
                f"{where} accepted no key for the user {options.username}; name a key that is in their "
                "authorized_keys, or load it with `ssh-add` if it has a passphrase."
            ) from error
        except ValueError as error:
            raise InvalidError(f"Cannot use your SSH key or config ({error}); name a private key.") from error
        except (OSError, asyncssh.Error) as error:
            raise UnavailableError(
                f"Cannot reach {where} over SSH ({_cause(error)}); check the address, and that sshd runs there."
            ) from error

    def _identities(self) -> dict[str, Any]:
        config = self._options.config
        named = self._target.identity_file
        if named and not Path(named).expanduser().is_file():
            raise InvalidError(f"There is no key file {named} on the host's machine; check the path.")
        candidates = [named] if named else cast(list[str], config.get("IdentityFile", []))
        # As with ssh, a configured key that is missing is passed over, and a locked one is left to the agent.
        files = [str(path) for name in candidates if (path := Path(name).expanduser()).is_file()]
        uses_ours = config.get("IdentityAgent", "SSH_AUTH_SOCK") == "SSH_AUTH_SOCK"
        return {
            "client_keys": files if candidates else (),
            "ignore_encrypted": True,
            "agent_path": (self._target.agent_socket or ()) if uses_ours else (),
        }

    def _policy(self) -> dict[str, Any]:
        # ssh falls back to the plain key of a certificate whose authority it does not know; asyncssh would refuse.
        has_choice = self.keys.has_authority or self._options.config.get("HostKeyAlgorithms")
        return {
            "client_factory": lambda: self.keys,
            "known_hosts": self.keys.match,
            "server_host_key_algs": () if has_choice else WITHOUT_CERTIFICATES,
            "connect_timeout": self._options.connect_timeout or CONNECT_SECONDS,
            "keepalive_interval": KEEPALIVE_SECONDS,
            "agent_forwarding": False,  # that machine is about to run agents
            "x11_forwarding": False,
            "request_pty": False,
        }


def _cause(error: OSError | asyncssh.Error) -> str:
    if isinstance(error, asyncssh.Error):
        return error.reason
    if isinstance(error, TimeoutError):
        return "no answer"
    if error.filename:  # of a ProxyCommand, or a jump host's key
        return f"{error.filename}: {error.strerror}"
    return os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or str(error)


@asynccontextmanager
async def _asyncio_loop() -> AsyncIterator[None]:
    """Ends every asyncio task with the block. A BreviError comes out as itself, not in the loop's groups."""
    async with trio_asyncio.open_loop():
        try:
            yield
            return
        except BreviError as error:
            failure = error
    raise failure


async def _awaited(awaitable: Awaitable[T]) -> T:
    """Cancelling the Trio task cancels the asyncio one."""

    async def in_asyncio() -> T:
        return await awaitable

    return cast(T, await trio_asyncio.aio_as_trio(in_asyncio)())
