"""Connecting a Gitea or a Forgejo. The rest of this folder is imported on first use, as most hosts have neither."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from brevi.integrations.connector import ConnectorHost, Kept
from brevi.integrations.forges.identity import ForgeIdentityProvider
from brevi.integrations.forges.interface import Forge
from brevi.integrations.forges.named import NamedForgeConnector
from brevi.integrations.hooks import HookRequest, check_signature
from brevi.integrations.http import Patience, TokenSource, fixed_token
from brevi.integrations.tracker import Tracker
from brevi.protocol.management.pulls import GithubRepo

if TYPE_CHECKING:
    from brevi.integrations.gitea.api import GiteaApi

MOST_OFFERED = 1000


class GiteaConnector(NamedForgeConnector):
    """An entry of `forges` that is a Gitea."""

    vendor = "Gitea"
    pull_path = "/pulls/"
    pulls_per_poll = 500  # an idle poll costs the same for any number

    def __init__(self, host: ConnectorHost, name: str) -> None:
        super().__init__(host, name)
        self._kept_api = Kept["GiteaApi"]()
        self._kept_forge = Kept[Forge]()
        self._kept_tracker = Kept[Tracker]()

    @property
    def api_root(self) -> str:
        return f"{self.url}/api/v1"

    @property
    def token_advice(self) -> str:
        from brevi.integrations.gitea.rights import tokens_page

        scopes = "write:repository, write:issue, read:user and read:organization"
        return f"Create a token with the scopes {scopes} at {tokens_page(self.url)}."

    async def _login_of(self, token: str, patience: Patience) -> str:
        from brevi.integrations.gitea.api import GiteaApi

        return (await GiteaApi(self.host.client, self.title, self.url, fixed_token(token), patience).viewer()).login

    async def choices(self, tokens: TokenSource) -> Sequence[GithubRepo]:
        from brevi.integrations.gitea.shapes import Repository

        return [
            GithubRepo(
                full_name=repo.full_name,
                default_branch=repo.default_branch,
                private=repo.private,
                description=repo.description,
                pushed_at=repo.updated_at or "",
            )
            for repo in await self._api(tokens).get_all(list[Repository], "/user/repos", most=MOST_OFFERED)
        ]

    def check_webhook(self, delivery: HookRequest) -> None:
        """Forgejo signs under Gitea's header too. Neither signs a time, but a replay only wakes the pollers."""
        check_signature(delivery, section=self.section, secret=self.webhook_secret, header="X-Gitea-Signature")

    def forge(self, tokens: TokenSource) -> Forge:
        from brevi.integrations.gitea.forge import GiteaForge

        api = self._api(tokens)
        return self._kept_forge.get(api, lambda: GiteaForge(self, api))

    def identity_provider(self) -> ForgeIdentityProvider | None:
        from brevi.integrations.gitea.identity import AUTHORIZE_PATH, SCOPES, TOKEN_PATH, GiteaIdentityProvider

        app = self.sign_in_app(AUTHORIZE_PATH, TOKEN_PATH, SCOPES)
        return GiteaIdentityProvider(self, self.host.client, app) if app else None

    def tracker(self, tokens: TokenSource) -> Tracker:
        from brevi.integrations.gitea.tracker import GiteaTracker

        api = self._api(tokens)
        label = self.host.config.trigger.label
        keys = self.issue_repos
        return self._kept_tracker.get((api, label, keys), lambda: GiteaTracker(self, api, label, keys))

    def _api(self, tokens: TokenSource) -> "GiteaApi":
        from brevi.integrations.gitea.api import GiteaApi

        return self._kept_api.get(tokens, lambda: GiteaApi(self.host.client, self.title, self.url, tokens))


class ForgejoConnector(GiteaConnector):
    """An entry of `forges` that is a Forgejo."""

    vendor = "Forgejo"
