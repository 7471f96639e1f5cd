"""Connecting Codex: an OpenAI API key, or a ChatGPT login."""

import httpx

from brevi.integrations.connector import ModelConnector
from brevi.integrations.discovery import Found
from brevi.integrations.http import Fault, Patience, Vendor
from brevi.integrations.model_keys import ask_with_key, bearer, error_message, find_fault, lists_no_models
from brevi.integrations.openai.discovery import HEADERS_BY_VARIABLE
from brevi.protocol.settings.config import AgentCredentials
from brevi.rules.headers import with_custom


class OpenAiConnector(ModelConnector):
    """The login that Codex runs on. A key is checked by listing models; a ChatGPT login cannot be checked."""

    name = "codex"
    title = "Codex"
    vendor = "OpenAI"
    provider = "openai"
    request_key = "codexApiKey"
    login_places = ("HOME", "CODEX_HOME")
    discovery_variables = (
        *login_places,
        "OPENAI_API_KEY",
        "OPENAI_BASE_URL",
        "OPENAI_CUSTOM_HEADERS",
        *HEADERS_BY_VARIABLE,
    )

    def read_pasted(self, key: str) -> Found:
        return Found(AgentCredentials(codex_api_key=key), "an API key")

    async def check(self, credentials: AgentCredentials, patience: Patience) -> bool:
        key = credentials.codex_api_key
        if not key:
            return False

        def find_key_fault(response: httpx.Response) -> Fault | None:
            is_gateway = bool(credentials.openai_headers)
            return None if is_gateway and lists_no_models(response) else _find_key_fault(response)

        vendor = Vendor(self.vendor, find_key_fault, headers=with_custom(bearer(key), credentials.openai_headers))
        url = f"{credentials.openai_base_url}/models"
        return not lists_no_models(await ask_with_key(self.host.client, vendor, url, patience))


def _find_key_fault(response: httpx.Response) -> Fault | None:
    """A restricted key may not list models, but the refusal shows that OpenAI knows it."""
    is_restricted_key = response.status_code in (401, 403) and "Missing scopes" in error_message(response)
    return None if is_restricted_key else find_fault(response)
