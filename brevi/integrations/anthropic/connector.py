"""Connecting Claude: an Anthropic API key, or a subscription's token."""

import httpx

from brevi.integrations.connector import ModelConnector
from brevi.integrations.discovery import Found
from brevi.integrations.http import Fault, Patience, Vendor
from brevi.integrations.model_keys import ask_with_key, bearer, error_message, find_fault
from brevi.protocol.config import AgentCredentials

SUBSCRIPTION_PREFIX = "sk-ant-oat"  # what `claude setup-token` prints
# Anthropic does not promise that a subscription token may list models.
NOT_FOR_SUBSCRIPTIONS = ("OAuth authentication is currently not supported", "scope requirement")


class AnthropicConnector(ModelConnector):
    """The login that Claude Code runs on. It is checked by listing models."""

    name = "anthropic"
    title = "Claude"
    vendor = "Anthropic"
    provider = "anthropic"
    request_key = "anthropicApiKey"
    key_prompt = "API key, or token from `claude setup-token`"
    login_places = ("HOME", "PATH", "CLAUDE_CONFIG_DIR")
    discovery_variables = (*login_places, "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_BASE_URL")

    def read_pasted(self, key: str) -> Found:
        if key.startswith(SUBSCRIPTION_PREFIX):
            return Found(AgentCredentials(claude_code_oauth_token=key), "a subscription token")
        return Found(AgentCredentials(anthropic_api_key=key), "an API key")

    async def check(self, credentials: AgentCredentials, patience: Patience) -> bool:
        key = self.credential_in(credentials)
        headers = {"anthropic-version": "2023-06-01"}
        if credentials.anthropic_api_key:
            vendor = Vendor(self.vendor, find_fault, headers=headers | {"x-api-key": key})
        else:
            headers |= bearer(key) | {"anthropic-beta": "oauth-2025-04-20"}
            vendor = Vendor(self.vendor, _find_subscription_fault, headers=headers)
        url = f"{credentials.anthropic_base_url}/v1/models?limit=1"
        return not _will_not_judge(await ask_with_key(self.host.client, vendor, url, key, patience))


def _will_not_judge(response: httpx.Response) -> bool:
    """Whether a refusal is of subscription tokens as such, and so says nothing of this one."""
    is_refusal = response.status_code in (401, 403)
    return is_refusal and any(sign in error_message(response) for sign in NOT_FOR_SUBSCRIPTIONS)


def _find_subscription_fault(response: httpx.Response) -> Fault | None:
    return None if _will_not_judge(response) else find_fault(response)
