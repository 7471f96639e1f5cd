"""GitHub's API as an App sees it. Each repository is reached with the token of its own installation."""

import html
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from functools import partial

import httpx

from brevi.integrations.github.api import MAX_REPO_PAGES, GithubApi, GithubUser, NotInstalledError, offered
from brevi.integrations.github.app import GithubApp
from brevi.integrations.github.rest import RestInstalledRepositories
from brevi.integrations.http import Call, ServiceError, TokenSource, fixed_token
from brevi.protocol.management.pulls import GithubRepo
from brevi.protocol.settings.config import GithubConfig

_IMAGE_SOURCE = re.compile(r'<img\s(?:[^>]*\s)?src="([^"]+)"')


class AppApi(GithubApi):
    """The App's connection. `on` gives the one for a repository; this one itself only downloads uploads.

    GitHub serves those to no App, so it has the operator's token, or none.
    """

    is_app = True

    def __init__(self, client: httpx.AsyncClient, config: GithubConfig, app: GithubApp) -> None:
        super().__init__(client, config, fixed_token(config.token) if config.token else None)
        self._app = app
        self._by_remote: dict[str, AppApi] = {}

    def on(self, remote: str) -> "AppApi":
        if remote not in self._by_remote:
            self._by_remote[remote] = self._with_tokens(partial(self._app.token_on, remote))
        return self._by_remote[remote]

    async def by_token(self, remotes: Iterable[str]) -> list[list[str]]:
        by_installation = defaultdict(list)
        for remote in remotes:
            with suppress(NotInstalledError):
                by_installation[(await self._app.installation_on(remote)).id].append(remote)
        return [*by_installation.values()]

    async def viewer(self) -> GithubUser:
        author = await self._app.find_author()
        return GithubUser(author.name, author.name, author.email)

    async def is_own_bot(self, login: str) -> bool:
        return login == await self._app.login()

    async def repos(self) -> list[GithubRepo]:
        """Those of every installation, the last pushed first."""
        found = []
        for installation in await self._app.installations():
            api = self._with_tokens(partial(self._app.token_of, installation))
            path = "/installation/repositories"
            pages = await api.get_pages(RestInstalledRepositories, path, most_pages=MAX_REPO_PAGES)
            found += [offered(repo) for page in pages for repo in page.repositories]
        return sorted(found, key=lambda repo: repo.pushed_at, reverse=True)

    async def fetchable_url(self, remote: str, upload: str) -> str:
        """Rendered Markdown shows a private image under a signed URL, which needs no token for a few minutes."""
        body = {"text": f"![]({upload})", "mode": "gfm", "context": remote}
        with suppress(ServiceError):
            rendered = await self.on(remote).service.send(Call("POST", self._url("/markdown", {}), body))
            if image := _IMAGE_SOURCE.search(rendered.text):
                return html.unescape(image[1])
        return upload

    def _with_tokens(self, tokens: TokenSource) -> "AppApi":
        """A copy that shares this one's ETags, pace of writes and lock."""
        api = copy(self)
        api.service = self.service.with_tokens(tokens)
        return api
