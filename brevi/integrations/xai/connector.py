"""Connecting Grok: an xAI API key, or a Grok login."""

import httpx

from brevi.integrations.connector import ModelConnector
from brevi.integrations.discovery import Found
from brevi.integrations.http import Fault, Patience, Vendor, object_of
from brevi.integrations.model_keys import ask_with_key, bearer, error_message, find_fault
from brevi.protocol.settings.config import AgentCredentials

BLOCKS = ("api_key_blocked", "api_key_disabled", "team_blocked")


class XaiConnector(ModelConnector):
    """The login that Grok runs on. A key is checked by asking for its details; a Grok login cannot be checked."""

    name = "grok"
    title = "Grok"
    vendor = "xAI"
    provider = "xai"
    request_key = "xaiApiKey"
    login_places = ("HOME", "GROK_HOME")
    discovery_variables = (*login_places, "XAI_API_KEY")

    def read_pasted(self, key: str) -> Found:
        return Found(AgentCredentials(xai_api_key=key), "an API key")

    async def check(self, credentials: AgentCredentials, patience: Patience) -> bool:
        key = credentials.xai_api_key
        if not key:
            return False
        vendor = Vendor(self.vendor, _find_key_fault, headers=bearer(key))
        await ask_with_key(self.host.client, vendor, f"{credentials.xai_base_url}/api-key", patience)
        return True


def _find_key_fault(response: httpx.Response) -> Fault | None:
    """xAI answers 400 for a key that it does not know, and 200 for one that it has blocked."""
    if response.status_code == 400:
        return Fault(401, error_message(response))
    blocks = [name.replace("_", " ") for name in BLOCKS if object_of(response).get(name)]
    return Fault(401, ", ".join(blocks)) if blocks else find_fault(response)
