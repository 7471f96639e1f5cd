"""Anthropic's Messages API, with an API key, a gateway's token or a Claude subscription."""

import re
from collections.abc import Mapping

from brevi.protocol.settings.config import AgentCredentials
from brevi.protocol.work.runs import CostModelUsage
from brevi.rules import subscription
from brevi.rules.headers import with_custom
from brevi.rules.refusals import Refusal
from brevi_worker.proxy.providers.provider import (
    Client,
    Login,
    PlaceholderForm,
    Provider,
    bearer,
    is_over_budget,
    json_object,
    text_in,
    usual_cause,
)

# The account's credit, and the spending limit of an organisation or a workspace, are told apart only in words.
_OUT_OF_MONEY = re.compile(r"credit balance is too low|reached your (specified )?(workspace )?API usage limits")
_CLAUDE_CODE = Client(subscription.PROGRAM, b"claude-cli/")


class AnthropicCompatible(Provider):
    """An API that streams, counts and refuses as Anthropic's does."""

    last_events = ("message_stop",)
    failure_events = ("error",)

    def read_usage(self, model: str, counts: Mapping[str, int]) -> CostModelUsage | None:
        if not counts.keys() & {"input_tokens", "output_tokens"}:
            return None
        return CostModelUsage(
            model=model,
            input_tokens=counts.get("input_tokens", 0),  # the cached tokens are not among them
            output_tokens=counts.get("output_tokens", 0),
            cache_read_tokens=counts.get("cache_read_input_tokens", 0),
            cache_write_tokens=counts.get("cache_creation_input_tokens", 0),
        )

    def read_refusal(self, status: int, headers: Mapping[bytes, bytes], body: bytes) -> Refusal:
        error = json_object(body).get("error")
        message = text_in(error, "message")
        details = error.get("details") if isinstance(error, dict) else None
        if text_in(details, "error_code") == "credits_required":  # a 429, but no reset brings the model into the plan
            model = text_in(details, "model")
            return Refusal("no-credit", f"{model}: {message}" if model else message)
        if is_over_budget(error) or (status in (400, 429) and _OUT_OF_MONEY.search(message)):
            return Refusal("no-credit", message)
        return Refusal(usual_cause(status), message)


class Anthropic(AnthropicCompatible):
    """Serves Claude Code, and any command that uses Anthropic's SDKs."""

    name = "anthropic"
    price_list = "anthropic"
    url_variable = "ANTHROPIC_BASE_URL"
    billed_paths = ("/v1/messages",)
    free_paths = ("/v1/messages/count_tokens",)

    def find_login(self, saved: AgentCredentials) -> Login | None:
        if saved.claude_cloud_auth_json:
            return None
        key = saved.anthropic_api_key
        is_subscription = not (key or saved.anthropic_auth_token)
        token = saved.claude_code_oauth_token if is_subscription else saved.anthropic_auth_token
        if not (key or token):
            return None
        headers = ({"x-api-key": key} if key else {}) | (bearer(token) if token else {})
        return Login(
            base_url=saved.anthropic_base_url,
            secret=key or token,
            headers=with_custom(headers, saved.anthropic_headers),
            is_subscription=is_subscription,
            variables=saved.claude_variables,
            only_for=_CLAUDE_CODE if is_subscription else None,
        )

    def placeholder_form(self, login: Login) -> PlaceholderForm:
        # Claude Code reads plan limits only under an OAuth token, so the placeholder is of the credential's kind.
        if login.is_subscription:
            return PlaceholderForm("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat01")
        return PlaceholderForm("ANTHROPIC_API_KEY", "sk-ant-api03")
