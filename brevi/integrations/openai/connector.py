"""Connecting Codex: an OpenAI API key, or a ChatGPT login."""

import httpx

from brevi.integrations.connector import ModelConnector
from brevi.integrations.discovery import Found
from brevi.integrations.http import Fault, Patience, Vendor
from brevi.integrations.model_keys import ask_with_key, bearer, error_message, find_fault
from brevi.protocol.config import AgentCredentials


class OpenAiConnector(ModelConnector):
    """The login that Codex runs on. A key is checked by listing models; a ChatGPT login cannot be checked."""

    name = "codex"
    title = "Codex"
    vendor = "OpenAI"
    provider = "openai"
    request_key = "codexApiKey"
    login_places = ("HOME", "CODEX_HOME")
    discovery_variables = (*login_places, "OPENAI_API_KEY", "OPENAI_BASE_URL")

    def read_pasted(self, key: str) -> Found:
        return Found(AgentCredentials(codex_api_key=key), "an API key")

    async def check(self, credentials: AgentCredentials, patience: Patience) -> bool:
        key = credentials.codex_api_key
        if not key:
            return False
        vendor = Vendor(self.vendor, _find_key_fault, headers=bearer(key))
        await ask_with_key(self.host.client, vendor, f"{credentials.openai_base_url}/models", key, patience)
        return True


def _find_key_fault(response: httpx.Response) -> Fault | None:
    """A restricted key may not list models, but the refusal shows that OpenAI knows it."""
    is_restricted_key = response.status_code in (401, 403) and "Missing scopes" in error_message(response)
    return None if is_restricted_key else find_fault(response)
