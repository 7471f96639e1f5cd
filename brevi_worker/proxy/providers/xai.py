"""xAI's API, with an API key or a Grok login."""

from collections.abc import Mapping

from brevi.protocol.settings.config import AgentCredentials
from brevi.rules.refusals import Refusal
from brevi_worker.proxy.providers.openai import OpenAiCompatible
from brevi_worker.proxy.providers.provider import Login, PlaceholderForm, bearer, json_object, text_in, usual_cause

GROK_LOGIN_URL = "https://cli-chat-proxy.grok.com/v1"  # a Grok login is good here, and not at the API's own address


class Xai(OpenAiCompatible):
    """Serves Grok's CLI."""

    name = "xai"
    price_list = "x-ai"
    url_variable = "XAI_BASE_URL"
    billed_paths = ("/responses", "/chat/completions")

    def find_login(self, saved: AgentCredentials) -> Login | None:
        if key := saved.xai_api_key:
            return Login(saved.xai_base_url, key, bearer(key))
        tokens = (text_in(entry, "key") for entry in json_object(saved.grok_auth_json).values())
        token = next(filter(None, tokens), None)
        if not token:
            return None
        is_gateway = saved.xai_base_url != AgentCredentials().xai_base_url
        headers = bearer(token) | {"x-xai-token-auth": "xai-grok-cli"}
        return Login(saved.xai_base_url if is_gateway else GROK_LOGIN_URL, token, headers, is_subscription=True)

    def placeholder_form(self, login: Login) -> PlaceholderForm:
        return PlaceholderForm("XAI_API_KEY", "xai")

    def read_refusal(self, status: int, headers: Mapping[bytes, bytes], body: bytes) -> Refusal:
        """xAI sets no error codes, and tells its causes apart in words."""
        words = body.lower()
        if status in (403, 429) and b"credits" in words:
            return Refusal("no-credit")
        if status == 400 and b"incorrect api key" in words:
            return Refusal("login")
        return Refusal(usual_cause(status))
