"""Which forge a repository or a pull request is on. A token goes only to the forge that this finds."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import trio

from brevi.integrations.connector import ForgeConnector
from brevi.integrations.forges.app import app_of
from brevi.integrations.forges.interface import Forge
from brevi.protocol.worker.dispatch import GitAccess
from brevi.services.accounts.account import Account
from brevi.services.accounts.commit_author import CommitAuthor
from brevi.services.accounts.git_tokens import GitTokens
from brevi.services.accounts.repo_facts import RepoFactsCache
from brevi.system.wakeup import Wakeup


class ForgeSite:
    """One forge, with the host's account there."""

    def __init__(
        self,
        connector: ForgeConnector,
        account: Account,
        personal: Account | None,
        after_lookup: Callable[[], None],
        after_token: Callable[[], None],
    ) -> None:
        self.name = connector.name
        self.connector = connector
        self.account = account
        self.personal = personal  # the operator's own, which has a token only beside an App
        self.git_tokens = GitTokens(connector, account, after_token)
        self.commit_author = CommitAuthor(connector, account, after_lookup)
        self.repo_facts = RepoFactsCache(connector, account, after_lookup)
        self.lifetime = trio.CancelScope()  # of its background work; cancelled when the settings no longer have it

    @property
    def forge(self) -> Forge:
        """For the outbox's writers, whose calls already become the account's status. Others take `in_use`."""
        return self.connector.forge(self.account)

    @contextmanager
    def in_use(self) -> Iterator[Forge]:
        """The forge, for calls whose end becomes the account's status. Raises InvalidError if it is not connected."""
        with self.account.require().in_use():
            yield self.forge

    @contextmanager
    def as_operator(self) -> Iterator[Forge]:
        """The same, for what a person does through brevi. Beside an App, that takes their own token if there is one."""
        account = self.personal if self.personal and self.personal.token else self.account
        assert isinstance(account.connector, ForgeConnector)
        with account.require().in_use():
            yield account.connector.forge(account)

    def git_access(self, remote: str, *, may_push: bool) -> GitAccess:
        """What a worker is given now. While an App has yet to issue a token, it has none."""
        access = self.connector.git_access(remote)
        app = app_of(self.connector)
        if token := app and self.git_tokens.current(app, remote, may_push=may_push):
            access.token = token.value
            access.expires_at = token.expires_at
        return access

    def problem(self, remote: str, *, needs_author: bool, needs_push: bool) -> str | None:
        """Why a run on one of its repositories cannot start now. With no token, a public one can still be read."""
        if needs_push and not self.account.token:
            return self.account.advice_to_connect
        app = app_of(self.connector)
        if app and not self.account.problem:
            return self.git_tokens.problem(app, remote, may_push=needs_push)
        return self.account.problem or (self.commit_author.problem if needs_author else None)


class RepoAddress(NamedTuple):
    """A repository on a forge."""

    site: ForgeSite
    remote: str


class PullAddress(NamedTuple):
    """A pull request on a forge."""

    site: ForgeSite
    remote: str
    number: int


class Forges:
    """Every forge that the host knows, connected or not."""

    def __init__(self) -> None:
        self.sites: tuple[ForgeSite, ...] = ()
        self.changed = Wakeup()

    def replace(self, sites: Iterable[ForgeSite]) -> None:
        """Make these the forges, and end the background work of any other."""
        before = self.sites
        self.sites = tuple(sites)
        for site in before:
            if site not in self.sites:
                site.lifetime.cancel()
        self.changed.notify()

    def repo_at(self, remote: str) -> RepoAddress | None:
        """None for a path or a plain git remote, which has no pull requests."""
        for site in self.sites:
            if found := site.connector.repo_at(remote):
                return RepoAddress(site, found)
        return None

    def pull_at(self, url: str) -> PullAddress | None:
        """None if the settings no longer have the forge that this URL is on."""
        for site in self.sites:
            if found := site.connector.pull_at(url):
                return PullAddress(site, *found)
        return None

    def git_access(self, remote: str, *, may_push: bool = True) -> GitAccess:
        """What a worker is given to reach this remote."""
        repo = self.repo_at(remote)
        return repo.site.git_access(repo.remote, may_push=may_push) if repo else GitAccess()

    async def read_access(self, remote: str) -> GitAccess | None:
        """What a worker is given to read this remote, once any App has issued a token. None if it fails to."""
        repo = self.repo_at(remote)
        app = app_of(repo.site.connector) if repo else None
        if repo and app and not await repo.site.git_tokens.wait_for(app, repo.remote, may_push=False):
            return None
        return self.git_access(remote, may_push=False)
