"""What Bedrock and Vertex share: each serves Anthropic's models in Anthropic's format, behind a login of its own."""

from abc import abstractmethod

from brevi.protocol.settings.config import AgentCredentials
from brevi.protocol.settings.model_access import CloudAccess
from brevi.rules.headers import with_custom
from brevi_worker.proxy.providers.anthropic import AnthropicCompatible
from brevi_worker.proxy.providers.provider import Login, bearer


class CloudProvider(AnthropicCompatible):
    """Claude on the cloud that is named like this provider."""

    stands_in_for = "anthropic"
    has_own_prices = True

    def find_login(self, saved: AgentCredentials) -> Login | None:
        access = CloudAccess.read(saved.claude_cloud_auth_json)
        if access is None or access.cloud != self.name:
            return None
        token = access.bearer_token
        return Login(
            base_url=access.base_url or self.own_url(access.region),
            secret=token,
            headers=with_custom(bearer(token) if token else {}, access.headers),
            variables=access.variables | self.mode_variables(access),
            cloud=access,
        )

    @abstractmethod
    def own_url(self, region: str) -> str:
        """The cloud's base URL in a region."""

    @abstractmethod
    def mode_variables(self, access: CloudAccess) -> dict[str, str]:
        """Those that have Claude Code speak to this cloud, and look for no credential of its own."""
