"""Connecting a GitLab."""

import hmac
from collections.abc import Sequence
from typing import TYPE_CHECKING

from brevi.integrations.connector import ConnectorHost, Kept
from brevi.integrations.forges.identity import ForgeIdentityProvider
from brevi.integrations.forges.interface import Forge
from brevi.integrations.forges.named import NamedForgeConnector
from brevi.integrations.hooks import HookRequest, require_secret
from brevi.integrations.http import Patience, TokenSource, fixed_token
from brevi.integrations.tracker import Tracker
from brevi.protocol.errors import ForbiddenError
from brevi.protocol.management.pulls import GithubRepo

if TYPE_CHECKING:
    from brevi.integrations.gitlab.api import GitlabApi


class GitlabConnector(NamedForgeConnector):
    """An entry of `forges` that is a GitLab. Its token may be a person's, a project's or a group's."""

    vendor = "GitLab"
    pull_path = "/-/merge_requests/"
    pulls_per_poll = 100  # one page of GraphQL
    has_nested_groups = True
    git_user = "oauth2"

    def __init__(self, host: ConnectorHost, name: str) -> None:
        super().__init__(host, name)
        self._kept_api: Kept[GitlabApi] = Kept()
        self._kept_forge = Kept[Forge]()
        self._kept_tracker = Kept[Tracker]()

    @property
    def api_root(self) -> str:
        return f"{self.url}/api"

    @property
    def token_advice(self) -> str:
        page = f"{self.url}/-/user_settings/personal_access_tokens"
        return f"Create a token with the scope api at {page}, or a project's or a group's with the role Developer."

    async def _login_of(self, token: str, patience: Patience) -> str:
        return (await self._new_api(fixed_token(token), patience).viewer()).username

    async def choices(self, tokens: TokenSource) -> Sequence[GithubRepo]:
        return [
            GithubRepo(
                full_name=project.path_with_namespace,
                default_branch=project.default_branch,
                private=project.visibility != "public",
                description=project.description,
                pushed_at=project.last_activity_at or "",
            )
            for project in await self._api(tokens).writable_projects()
        ]

    def check_webhook(self, delivery: HookRequest) -> None:
        """A signing token, which starts with whsec_, signs the body. GitLab sends any other secret as it is."""
        secret = self.webhook_secret
        require_secret(secret, self.section)
        if secret.startswith("whsec_") and delivery.header("webhook-signature"):
            is_genuine = _is_signed(delivery, secret)
        else:
            is_genuine = hmac.compare_digest((delivery.header("X-Gitlab-Token") or "").encode(), secret.encode())
        if not is_genuine:
            raise ForbiddenError(f"The webhook's token is missing, or is not {self.section}.webhookSecret.")

    def forge(self, tokens: TokenSource) -> Forge:
        from brevi.integrations.gitlab.forge import GitlabForge

        api = self._api(tokens)
        return self._kept_forge.get(api, lambda: GitlabForge(self, api))

    def identity_provider(self) -> ForgeIdentityProvider | None:
        from brevi.integrations.gitlab.identity import GitlabIdentityProvider

        app = self.sign_in_app("/oauth/authorize", "/oauth/token", scopes=("api",))
        return GitlabIdentityProvider(self, self.host.client, app) if app else None

    def tracker(self, tokens: TokenSource) -> Tracker:
        from brevi.integrations.gitlab.tracker import GitlabTracker

        api = self._api(tokens)
        label = self.host.config.trigger.label
        keys = self.issue_repos
        return self._kept_tracker.get((api, label, keys), lambda: GitlabTracker(self, api, label, keys))

    def _api(self, tokens: TokenSource) -> "GitlabApi":
        return self._kept_api.get(tokens, lambda: self._new_api(tokens))

    def _new_api(self, tokens: TokenSource, patience: Patience | None = None) -> "GitlabApi":
        from brevi.integrations.gitlab.api import GitlabApi

        return GitlabApi(self.host.client, self.title, self.url, tokens, patience)


def _is_signed(delivery: HookRequest, secret: str) -> bool:
    """Whether it has a recent signature, by the Standard Webhooks scheme."""
    from standardwebhooks.webhooks import Webhook, WebhookVerificationError

    headers = {name: delivery.header(name) or "" for name in ("webhook-id", "webhook-timestamp", "webhook-signature")}
    try:
        Webhook(secret).verify(delivery.body, headers)
    except (WebhookVerificationError, ValueError, OverflowError):
        return False
    return True
