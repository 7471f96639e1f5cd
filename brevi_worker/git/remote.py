"""Talking to a repository that is not ours: where it is, how to log in, and what it holds."""

import base64
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

import trio

from brevi.protocol.worker.dispatch import GitAccess
from brevi.protocol.worker.frames import Outage
from brevi.rules.remotes import is_local, is_owner_and_name, path_under
from brevi.system.clock import timestamp
from brevi_worker.git.faults import FaultKind, fault_kind
from brevi_worker.git.process import Argument, ProgramResult
from brevi_worker.git.repository import MEMORY_SETTINGS, GitError, as_environment, complaint, run_git
from brevi_worker.outage import OutageError

LIST_SECONDS = 120
SECOND_TRY_SECONDS = 1
CLOCK_SKEW_SECONDS = 600  # between the host's clock and ours

# Inherited from a git hook or alias, these would point our commands at another repository.
_REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
)
_SETTINGS = {
    "include.path": str(MEMORY_SETTINGS),
    "core.hooksPath": os.devnull,  # hooks would inherit the token
    "protocol.version": "2",  # lets us fetch a commit by its id
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "300",
}


@dataclass(frozen=True)
class Refs:
    """What a remote's refs point at."""

    commits: dict[str, str]  # by full name, and "HEAD"
    default_branch: str | None

    @property
    def tags(self) -> dict[str, str]:
        return only_tags(self.commits)


def only_tags(refs: Mapping[str, str]) -> dict[str, str]:
    return {name: target for name, target in refs.items() if name.startswith("refs/tags/")}


@dataclass(frozen=True)
class Remote:
    """A repository's address, with the login for it."""

    url: str  # never holds a password
    login: Mapping[str, str] = field(default_factory=dict, repr=False)  # git settings, passed in the environment
    login_expires_at: str | None = field(default=None, compare=False)

    @property
    def is_local(self) -> bool:
        return self.url.startswith("/")

    async def git(
        self, *args: Argument, seconds: float, settings: Mapping[str, str] | None = None, stdin: bytes = b""
    ) -> ProgramResult:
        """Run git with the worker's own credentials, plus this remote's."""
        with trio.move_on_after(seconds):
            env = operator_environment({**_SETTINGS, **self.login, **(settings or {})})
            return await run_git(*args, env=env, stdin=stdin)
        return ProgramResult(124, b"", f"no answer in {seconds:g} seconds")

    async def ask(self, *args: Argument, seconds: float, settings: Mapping[str, str] | None = None) -> ProgramResult:
        """Run a git command that moves no ref there, twice if denied: forges now and then refuse a good login."""
        done = await self.git(*args, seconds=seconds, settings=settings)
        if self.fault(done) != "denied":
            return done
        await trio.sleep(SECOND_TRY_SECONDS)
        return await self.git(*args, seconds=seconds, settings=settings)

    def fault(self, done: ProgramResult) -> FaultKind | None:
        """The kind of a command's failure. None if it succeeded."""
        if done.code == 0:
            return None
        kind = "lasting" if self.is_local else fault_kind(done.stderr, self.url)
        # A token gets this old only while the host, or the forge's API, is down. Another one follows after that.
        is_spent = self.login_expires_at and self.login_expires_at <= timestamp(seconds_ahead=CLOCK_SKEW_SECONDS)
        return "passing" if kind == "denied" and is_spent else kind

    async def list_refs(self, *, everything: bool = False) -> Refs:
        """Branches and tags; with `everything`, HEAD and the rest too, which on a busy forge is far more."""
        options = ["--symref"] if everything else ["--heads", "--tags"]
        done = await self.ask("ls-remote", *options, "--", self.url, seconds=LIST_SECONDS)
        if done.code:
            raise self.unreadable(done)
        commits = {}
        default_branch = None
        for line in done.text.split("\n"):
            target, _, name = line.partition("\t")
            if name == "HEAD" and target.startswith("ref: refs/heads/"):
                default_branch = target.removeprefix("ref: refs/heads/")
            elif name and not target.startswith("ref: ") and not name.endswith("^{}"):
                commits[name] = target
        return Refs(commits, default_branch)

    def unreadable(self, done: ProgramResult) -> GitError | OutageError:
        """The error for a listing or a fetch that failed."""
        if self.fault(done) == "passing":
            return OutageError(f"Cannot read {self.url} for now ({complaint(done)}).", Outage(dependency="fetch"))
        if self.is_local and "does not appear to be a git repository" in done.stderr:
            return GitError(f"{self.url} is not a git repository; correct the path, or run `git init` there.")
        return GitError(f"Cannot read {self.url} ({complaint(done)}); check the address and the credentials for it.")


def resolve_remote(remote: str, access: GitAccess) -> Remote:
    """The remote that a repository's `remote` setting names: a path, a git URL or owner/name."""
    try:
        return _resolve(remote, access)
    except (ValueError, RuntimeError) as error:
        raise GitError("The repository's `remote` is not a path, a git URL or owner/name; correct it.") from error


def _resolve(remote: str, access: GitAccess) -> Remote:
    if is_local(remote):
        path = unquote(urlsplit(remote).path) if remote.startswith("file://") else remote
        return Remote(str(Path(path).expanduser().resolve()))
    site = access.web_url
    url = f"{site}/{remote.removesuffix('.git')}.git" if site and is_owner_and_name(remote) else remote
    if password := _password_in(url):
        parts = urlsplit(url)
        host = parts.netloc.rpartition("@")[2]
        login = _basic_login(f"{parts.scheme}://{host}", unquote(parts.username or ""), password)
        return Remote(parts._replace(netloc=host).geturl(), login)
    if site and access.token and (path_there := path_under(url, site)):
        url = f"{site}/{path_there}.git"  # the token works on any worker, which an ssh key need not
    if site and access.token and url.startswith(f"{site}/"):
        return Remote(url, _basic_login(site, access.user, access.token), access.expires_at)
    return Remote(url)


def _password_in(url: str) -> str:
    return unquote(urlsplit(url).password or "") if url.startswith(("http://", "https://")) else ""


def _basic_login(site: str, user: str, password: str) -> dict[str, str]:
    encoded = base64.b64encode(f"{user}:{password}".encode()).decode()
    # With no helper, a refusal of this login cannot make git erase one that the operator has stored.
    return {f"http.{site}/.extraheader": f"Authorization: Basic {encoded}", f"credential.{site}.helper": ""}


def operator_environment(settings: Mapping[str, str]) -> dict[str, str]:
    """The worker's own environment, fit for a git that must not ask questions, with these settings added."""
    env = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    unattended = {"GIT_TERMINAL_PROMPT": "0", "SSH_ASKPASS_REQUIRE": "never", "LC_ALL": "C"}
    return env | unattended | as_environment(settings, first=int(env.get("GIT_CONFIG_COUNT") or 0))
