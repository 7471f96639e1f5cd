"""Connecting Jira Cloud."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from brevi.integrations.connector import ConnectorHost, Kept, NeverRenewed, TrackerConnector
from brevi.integrations.hooks import HookRequest, check_signature
from brevi.integrations.http import Patience, RefusedError, TokenSource, fixed_token
from brevi.integrations.tracker import Tracker
from brevi.protocol.base import Shape
from brevi.protocol.errors import InvalidError
from brevi.protocol.management.connect import SetupField
from brevi.protocol.settings.config import JiraConfig

if TYPE_CHECKING:
    from brevi.integrations.jira.api import JiraApi


class JiraConnector(TrackerConnector):
    """One Jira Cloud site, as a tracker of the labelled tickets in chosen projects."""

    name = "jira"
    title = "Jira"
    vendor = "Jira"
    request_key = "jiraApiToken"
    key_prompt = "API token"
    token_key = "apiToken"
    choices_name = "projects"

    def __init__(self, host: ConnectorHost) -> None:
        super().__init__(host)
        self._kept_api = Kept["JiraApi"]()
        self._kept_tracker = Kept[Tracker]()

    @property
    def settings(self) -> NeverRenewed:
        return NeverRenewed()

    @property
    def setup_fields(self) -> list[SetupField]:
        return [
            SetupField(key="site", label="Site", example="https://acme.atlassian.net", option="url"),
            SetupField(key="email", label="Account's email", example="you@example.com", option="email"),
            SetupField(key="projects", label="Project keys", example="SHOP, OPS", option="project", is_list=True),
        ]

    @property
    def credential(self) -> str:
        return "" if self.why_unused else self._config.api_token

    @property
    def why_unused(self) -> str | None:
        if not self._config.api_token:
            return None
        if self._what_is_missing:
            return self._what_is_missing
        origin = self.host.token_origin(self.name)
        if origin != self._config.site:
            return f"The saved token is for {origin}, not for {self._config.site}; run `brevi connect jira`."
        return None

    @property
    def api_root(self) -> str:
        api = self._kept_api.last
        return (api and api.root) or f"{self._config.site}/rest/api/3"

    @property
    def token_advice(self) -> str:
        return (
            "Create an API token at https://id.atlassian.com/manage-profile/security/api-tokens; "
            "one with scopes needs read:jira-user, read:jira-work and write:jira-work."
        )

    async def owner(self, token: str, patience: Patience) -> str:
        name, unseen = await self._check(token, patience)
        if unseen == self._project_keys:
            raise RefusedError("Jira", 404, _describe_unseen(name, unseen))
        return name

    async def diagnose(self, patience: Patience) -> str | None:
        if self.why_unused:
            raise InvalidError(self.why_unused)
        if not self.credential:
            return None
        name, unseen = await self._check(self.credential, patience)
        if unseen:
            raise InvalidError(_describe_unseen(name, unseen))
        return f"{name} sees {', '.join(self._project_keys)} on {self._config.site}"

    async def choices(self, tokens: TokenSource) -> Sequence[Shape]:
        return await self._api(tokens).projects()

    def check_webhook(self, delivery: HookRequest) -> None:
        secret = self._config.webhook_secret
        check_signature(delivery, section=self.name, secret=secret, header="X-Hub-Signature", prefix="sha256=")

    def tracker(self, tokens: TokenSource) -> Tracker:
        from brevi.integrations.jira.tracker import JiraTracker

        api = self._api(tokens)
        label = self.host.config.trigger.label
        projects = self._project_keys
        any_member = self._config.any_member
        return self._kept_tracker.get(
            (api, label, projects, any_member),
            lambda: JiraTracker(api, label=label, projects=projects, any_member=any_member),
        )

    @property
    def _config(self) -> JiraConfig:
        return self.host.config.jira

    @property
    def _project_keys(self) -> list[str]:
        return [key.upper() for key in self._config.projects]

    @property
    def _what_is_missing(self) -> str | None:
        missing = [f"jira.{field.key}" for field in self.setup_fields if not getattr(self._config, field.key)]
        if not missing:
            return None
        return f"Jira needs {', '.join(missing)}; run `brevi connect jira --url SITE --email ADDRESS --project KEY`."

    async def _check(self, token: str, patience: Patience) -> tuple[str, list[str]]:
        """The name of the token's owner, and the chosen projects that they cannot see."""
        if self._what_is_missing:
            raise InvalidError(self._what_is_missing)
        api = self._new_api(fixed_token(token), patience)
        user = await api.myself()
        seen = {project.key for project in await api.projects()}
        return user.display_name, [key for key in self._project_keys if key not in seen]

    def _api(self, tokens: TokenSource) -> "JiraApi":
        """The connection in force. A new token may be another user's, or have scopes, so it gets a new one."""
        config = self._config
        inputs = (config.site, config.email, config.gateway_url, config.api_token, tokens)

        async def for_this_site(rejected: str | None = None) -> str:
            """A call that is under way when the site changes must not take the next site's token to this one."""
            return await tokens(rejected) if self._config.site == config.site else ""

        return self._kept_api.get(inputs, lambda: self._new_api(for_this_site))

    def _new_api(self, tokens: TokenSource, patience: Patience | None = None) -> "JiraApi":
        from brevi.integrations.jira.api import JiraApi

        return JiraApi(self.host.client, self._config, tokens, patience)


def _describe_unseen(name: str, keys: list[str]) -> str:
    return f"{name} sees no project with the key {' or '.join(keys)}; check jira.projects."
