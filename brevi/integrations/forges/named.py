"""What every kind of `forges.<name>` shares: its settings, which remotes and URLs are its own, and its tickets' ids."""

import re
from abc import abstractmethod

from brevi.integrations.connector import ConnectorHost, ForgeConnector, NeverRenewed, TrackerConnector
from brevi.integrations.http import Patience, RefusedError
from brevi.integrations.identity import OAuthApp
from brevi.protocol.errors import InvalidError
from brevi.protocol.work.owners import Owner
from brevi.protocol.work.runs import Ticket
from brevi.protocol.worker.dispatch import GitAccess
from brevi.rules.remotes import forge_repo
from brevi.rules.settings.names import Document


class NamedForgeConnector(TrackerConnector, ForgeConnector):
    """One entry of `forges`: the forge of each repository under its URL, and the tracker of those with `issues: true`.

    It stands for one name, kind and URL. When any of those changes, the host builds another and this one has no token.
    A repository is spelt as its web address, `{url}/{path}`.
    """

    pull_path: str  # what stands between a repository's address and a pull request's number, such as "/pulls/"
    has_nested_groups = False  # whether a repository's path may be longer than owner/name
    git_user = "x-access-token"  # the user name that git sends with the token

    token_key = "token"
    key_prompt = "token"
    choices_name = "repos"

    def __init__(self, host: ConnectorHost, name: str) -> None:
        super().__init__(host)
        self.name = name
        self.kind = host.config.forges[name].kind
        self.url = host.config.forges[name].url
        self.title = self.vendor if self.vendor.lower() == name else name
        self.request_key = f"{name}Token"

    @property
    def is_current(self) -> bool:
        """Whether the settings still have this forge, of this kind and at this URL."""
        entry = self.host.config.forges.get(self.name)
        return entry is not None and entry.kind == self.kind and entry.url == self.url

    @property
    def settings(self) -> NeverRenewed:
        return NeverRenewed()

    @property
    def credential(self) -> str:
        if self.is_current and self.host.token_origin(self.name) == self.url:
            return self.host.config.forges[self.name].token
        return ""

    @property
    def why_unused(self) -> str | None:
        origin = self.host.token_origin(self.name) if self.is_current else None
        if origin in (None, self.url):
            return None
        return f"The saved token is for {origin}, not for {self.url}; run `brevi connect {self.name}`."

    @property
    def section(self) -> str:
        return f"forges.{self.name}"

    @property
    def webhook_secret(self) -> str:
        return self.host.config.forges[self.name].webhook_secret if self.is_current else ""

    @property
    def is_watched(self) -> bool:
        return bool(self.issue_repos)

    @property
    def issue_repos(self) -> dict[str, str]:
        """The key of each of its repositories that has `issues: true`, by its path in lower case."""
        keys: dict[str, str] = {}
        for key, repo in self.host.config.repos.items():
            if repo.issues and (path := self._path_in(repo.remote)):
                keys.setdefault(path.lower(), key)  # two keys for one repository must not double its tickets
        return keys

    def sign_in_app(self, authorize_path: str, token_path: str, scopes: tuple[str, ...]) -> OAuthApp | None:
        """The app through which people sign in there. None until the settings have its client id and secret."""
        entry = self.host.config.forges[self.name] if self.is_current else None
        if not (entry and entry.sign_in_client_id and entry.sign_in_client_secret):
            return None
        return OAuthApp(
            client_id=entry.sign_in_client_id,
            client_secret=entry.sign_in_client_secret,
            authorize_url=self.url + authorize_path,
            token_url=self.url + token_path,
            scopes=scopes,
            auth_method="client_secret_post",
        )

    def owner_of(self, account_id: int, username: str, *, is_connected: bool) -> Owner:
        """One of its accounts, as the owner of a ticket."""
        subject = str(account_id)
        return Owner(
            name=username, tracker=self.title, issuer=self.api_root, subject=subject, is_connected=is_connected
        )

    async def owner(self, token: str, patience: Patience) -> str:
        try:
            return await self._login_of(token, patience)
        except RefusedError as error:
            if error.vendor_status != 404:
                raise
            fix = f"run `brevi connect {self.name} --url URL --kind KIND` with no group or repository in the URL"
            raise RefusedError(self.title, 404, f"{self.url} is no {self.vendor}'s front page; {fix}") from error

    @abstractmethod
    async def _login_of(self, token: str, patience: Patience) -> str:
        """Ask the forge whose token this is."""

    def patch_holding(self, values: dict[str, str]) -> Document:
        return {"forges": {self.name: {"token": ""} | values}}

    def path_of(self, remote: str) -> str:
        """The path of one of its repositories, such as owner/name. Raises InvalidError for any other remote."""
        if path := self._path_in(remote):
            return path
        # The remote is not quoted: it may hold a password.
        raise InvalidError(f"This repository is not on {self.title}; give its remote as {self.url}/owner/name")

    def repo_at(self, remote: str) -> str | None:
        path = self._path_in(remote)
        return f"{self.url}/{path}" if path else None

    def pull_at(self, url: str) -> tuple[str, int] | None:
        match = re.fullmatch(rf"(https?://.+){re.escape(self.pull_path)}([0-9]{{1,10}})/?", url)
        if match and (remote := self.repo_at(match[1])):
            return remote, int(match[2])
        return None

    def pull_url(self, remote: str, number: int) -> str:
        return f"{remote}{self.pull_path}{number}"

    def git_access(self, remote: str) -> GitAccess:
        return GitAccess(web_url=self.url, user=self.git_user, token=self.credential)

    def ticket_id(self, path: str, number: int) -> str:
        """An issue's id as a ticket. It has the forge's name, and no slash, so that it fits in a segment of a route."""
        return f"{self.name}:{path.lower().replace('/', ':')}:{number}"

    def identifier(self, number: int) -> str:
        """What people call an issue's ticket, and what its branch is named after."""
        return f"{self.name.upper()}-{number}"

    def locate(self, ticket_id: str) -> tuple[str, int]:
        """The repository's path and the issue's number in a `ticket_id`."""
        match = re.fullmatch(rf"{re.escape(self.name)}:(.+):([0-9]+)", ticket_id)
        if match is None:
            raise InvalidError(f"{ticket_id!r} is not the id of an issue on {self.title}")
        return match[1].replace(":", "/"), int(match[2])

    @staticmethod
    def fixes_line(ticket: Ticket) -> str:
        return f"Fixes #{ticket.id.rpartition(':')[2]}"

    def _path_in(self, remote: str) -> str | None:
        found = forge_repo(remote, self.host.config.forge_urls)
        if found is None or found.forge != self.name or not self.is_current:
            return None
        return found.path if self.has_nested_groups or found.path.count("/") == 1 else None
