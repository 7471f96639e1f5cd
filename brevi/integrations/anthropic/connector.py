"""Connecting Claude: an API key, a gateway's token, a cloud, or a subscription that its owner has chosen."""

import httpx

from brevi.integrations.anthropic.discovery import TOKEN_VARIABLE
from brevi.integrations.anthropic.variables import VARIABLES
from brevi.integrations.connector import ModelConnector, Subscription
from brevi.integrations.discovery import Found
from brevi.integrations.http import Fault, Patience, Vendor
from brevi.integrations.model_keys import ask_with_key, bearer, error_message, find_fault, lists_no_models
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import AgentCredentials
from brevi.protocol.settings.model_access import CloudAccess
from brevi.rules import subscription
from brevi.rules.agents import has_credential
from brevi.rules.headers import with_custom

# Anthropic does not promise that a subscription token may list models.
NOT_FOR_SUBSCRIPTIONS = ("OAuth authentication is currently not supported", "scope requirement")


class AnthropicConnector(ModelConnector):
    """The login that Claude Code runs on. It is checked by listing models."""

    name = "anthropic"
    title = "Claude"
    vendor = "Anthropic"
    provider = "anthropic"
    request_key = "anthropicApiKey"
    login_places = ("HOME", "PATH", "CLAUDE_CONFIG_DIR")
    discovery_variables = (*login_places, TOKEN_VARIABLE, *VARIABLES)
    subscription = Subscription(subscription.NOTICE, "claudeCodeOauthToken", "claudeSubscription")

    @property
    def source(self) -> str | None:
        cloud = CloudAccess.read(self.host.config.agent.claude_cloud_auth_json)
        return cloud.title if cloud else None

    @property
    def why_unused(self) -> str | None:
        agent = self.host.config.agent
        return (
            None
            if has_credential(subscription.PROGRAM, agent)
            else subscription.why_barred(agent, subscription.PROGRAM)
        )

    def read_pasted(self, key: str) -> Found:
        if subscription.is_token(key):
            raise InvalidError(f"This {subscription.NOT_A_KEY}")
        scheme, space, token = key.partition(" ")
        if space and scheme.lower() == "bearer":
            return Found(AgentCredentials(anthropic_auth_token=token), "a bearer token")
        return Found(AgentCredentials(anthropic_api_key=key), "an API key")

    async def check(self, credentials: AgentCredentials, patience: Patience) -> bool:
        if credentials.claude_cloud_auth_json:
            return False  # a worker signs its calls, with an identity that the host need not have
        headers = {"anthropic-version": "2023-06-01"}
        if credentials.anthropic_api_key:
            headers["x-api-key"] = credentials.anthropic_api_key
        if credentials.anthropic_auth_token:
            headers |= bearer(credentials.anthropic_auth_token)
        if credentials.claude_code_oauth_token:
            headers |= bearer(credentials.claude_code_oauth_token) | {"anthropic-beta": "oauth-2025-04-20"}

        def will_not_judge(response: httpx.Response) -> bool:
            if credentials.claude_code_oauth_token:
                return _refuses_every_subscription(response)
            is_gateway = bool(credentials.anthropic_auth_token or credentials.anthropic_headers)
            return is_gateway and lists_no_models(response)

        def find_key_fault(response: httpx.Response) -> Fault | None:
            return None if will_not_judge(response) else find_fault(response)

        vendor = Vendor(self.vendor, find_key_fault, headers=with_custom(headers, credentials.anthropic_headers))
        url = f"{credentials.anthropic_base_url}/v1/models?limit=1"
        return not will_not_judge(await ask_with_key(self.host.client, vendor, url, patience))


def _refuses_every_subscription(response: httpx.Response) -> bool:
    """Whether a refusal is of subscription tokens as such, and so says nothing of this one."""
    is_refusal = response.status_code in (401, 403)
    return is_refusal and any(sign in error_message(response) for sign in NOT_FOR_SUBSCRIPTIONS)
