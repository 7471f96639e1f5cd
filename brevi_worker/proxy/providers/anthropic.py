"""Anthropic's Messages API, with an API key or a Claude subscription."""

import re
from collections.abc import Mapping

from brevi.protocol.config import AgentCredentials
from brevi.protocol.runs import CostModelUsage
from brevi.rules.refusals import Refusal
from brevi_worker.proxy.providers.provider import (
    Login,
    PlaceholderForm,
    Provider,
    bearer,
    json_object,
    text_in,
    usual_cause,
)

# The account's credit, and the spending limit of an organisation or a workspace, are told apart only in words.
_OUT_OF_MONEY = re.compile(r"credit balance is too low|reached your (specified )?(workspace )?API usage limits")


class Anthropic(Provider):
    """Serves Claude Code, and any command that uses Anthropic's SDKs."""

    name = "anthropic"
    price_list = "anthropic"
    url_variable = "ANTHROPIC_BASE_URL"
    billed_paths = ("/v1/messages",)
    free_paths = ("/v1/messages/count_tokens",)
    last_events = ("message_stop",)
    failure_events = ("error",)

    def find_login(self, saved: AgentCredentials) -> Login | None:
        if key := saved.anthropic_api_key:
            return Login(saved.anthropic_base_url, key, {"x-api-key": key})
        if token := saved.claude_code_oauth_token:
            return Login(saved.anthropic_base_url, token, bearer(token), is_subscription=True)
        return None

    def placeholder_form(self, login: Login) -> PlaceholderForm:
        # Claude Code reads plan limits only under an OAuth token, so the placeholder is of the credential's kind.
        if login.is_subscription:
            return PlaceholderForm("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat01")
        return PlaceholderForm("ANTHROPIC_API_KEY", "sk-ant-api03")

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
        if status in (400, 429) and _OUT_OF_MONEY.search(message):
            return Refusal("no-credit", message)
        return Refusal(usual_cause(status), message)
