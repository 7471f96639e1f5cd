"""Setting up a worker over SSH: what is asked for, and what is heard while it happens."""

from pathlib import PurePosixPath
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field

from brevi.protocol.base import AgentName, Shape


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("cannot hold control characters")
    return text


def _plain_name(text: str) -> str:
    """Check a host or user name. It reaches known_hosts and a ProxyCommand, where other characters have meanings."""
    if not text.isascii() or text.startswith("-") or not all(each.isalnum() or each in "._-:@" for each in text):
        raise ValueError("may hold only letters, digits and . _ - : @, and cannot start with -")
    return text


def _fingerprint(text: str) -> str:
    if not text.startswith("SHA256:") or len(text) != 50:
        raise ValueError("must be a fingerprint as `ssh-keygen -l` prints it: SHA256: and 43 characters")
    return text


def _prefix(text: str) -> str:
    path = PurePosixPath(text)
    if not path.is_absolute() or ".." in path.parts or not path.name:
        raise ValueError("must be the absolute path of a folder on that machine")
    if set(text) & set("\"'\\$:"):  # systemd runs no program from such a path, and PATH cannot hold a colon
        raise ValueError("cannot hold quotes, a backslash, $ or :")
    return str(path)


OneLine = Annotated[str, Field(max_length=1024), AfterValidator(_one_line)]
PlainName = Annotated[str, Field(min_length=1, max_length=255), AfterValidator(_plain_name)]


class SshTarget(Shape):
    """A machine to log in to. What is left out comes from ~/.ssh/config."""

    model_config = ConfigDict(extra="forbid")  # a misspelt prefix or hostKey must not mean "as root" or "any key"

    host: PlainName
    port: int | None = Field(default=None, ge=1, le=65535)
    user: PlainName | None = None
    identity_file: OneLine | None = None
    agent_socket: OneLine | None = None
    host_key: Annotated[OneLine, AfterValidator(_fingerprint)] | None = None


class Installation(SshTarget):
    """A machine, and the folder there that brevi is in."""

    prefix: Annotated[OneLine, AfterValidator(_prefix)] | None = None


class ProvisionRequest(Installation):
    """A request to make a machine into a worker."""

    name: OneLine | None = None
    concurrency: int | None = Field(default=None, ge=1, le=64)
    agents: list[AgentName] | None = None


class HostKey(Shape):
    """A machine's SSH key, and whether it was known before."""

    fingerprint: str
    algorithm: str
    status: Literal["known", "new", "recorded"]
    file: str  # the known_hosts file that new keys go to


class Progress(Shape):
    """One step of a set-up, or one line of its output."""

    type: Literal["step", "log"]
    text: str


class Provisioned(Shape):
    """The last message of a set-up that worked."""

    type: Literal["done"] = "done"
    ok: Literal[True] = True
    summary: str
    output: str
    host_key: HostKey
    worker_id: str | None = None
    start_command: str | None = None  # where no systemd runs, and so nothing was started


class ProvisionFailed(Shape):
    """The last message of a set-up that failed."""

    type: Literal["error"] = "error"
    error: str
    status: int
