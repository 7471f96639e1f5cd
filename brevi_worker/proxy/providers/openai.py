"""OpenAI's Responses and Chat Completions APIs, with an API key or a ChatGPT login."""

from collections.abc import Mapping

from brevi.protocol.settings.config import AgentCredentials
from brevi.protocol.work.runs import CostModelUsage
from brevi.rules.headers import with_custom
from brevi.rules.refusals import LimitKind, Refusal
from brevi_worker.proxy.providers.provider import (
    Login,
    PlaceholderForm,
    Provider,
    bearer,
    is_over_budget,
    is_passing,
    json_object,
    text_in,
    usual_cause,
)

_WINDOWS_BY_MINUTES: dict[bytes | None, LimitKind] = {b"300": "five-hour", b"10080": "weekly"}


class OpenAiCompatible(Provider):
    """An API that streams and counts as OpenAI's does."""

    last_events = ("response.completed", "response.incomplete")
    failure_events = ("error", "response.failed")

    def read_usage(self, model: str, counts: Mapping[str, int]) -> CostModelUsage | None:
        """Responses counts "input" and "output"; Chat Completions counts "prompt" and "completion"."""
        if not counts.keys() & {"input_tokens", "output_tokens", "prompt_tokens", "completion_tokens"}:
            return None
        all_input = counts.get("input_tokens", counts.get("prompt_tokens", 0))  # the cached tokens are among them
        cache_read = counts.get("cached_tokens", 0)
        cache_written = counts.get("cache_write_tokens", 0)
        return CostModelUsage(
            model=model,
            input_tokens=max(0, all_input - cache_read - cache_written),
            output_tokens=counts.get("output_tokens", counts.get("completion_tokens", 0)),
            cache_read_tokens=cache_read,
            cache_write_tokens=cache_written,
        )


class OpenAi(OpenAiCompatible):
    """Serves Codex, and any command that uses OpenAI's SDKs."""

    name = "openai"
    price_list = "openai"
    url_variable = "OPENAI_BASE_URL"
    billed_paths = ("/responses", "/responses/compact", "/chat/completions")

    def find_login(self, saved: AgentCredentials) -> Login | None:
        auth = json_object(saved.codex_auth_json)
        key_in_file = "" if auth.get("auth_mode") == "chatgpt" else text_in(auth, "OPENAI_API_KEY")
        if key := saved.codex_api_key or key_in_file:
            return Login(saved.openai_base_url, key, with_custom(bearer(key), saved.openai_headers))
        token = text_in(auth.get("tokens"), "access_token")
        if not token:
            return None
        headers = bearer(token)
        if account := text_in(auth["tokens"], "account_id"):
            headers["chatgpt-account-id"] = account
        return Login(saved.chatgpt_base_url, token, headers, is_subscription=True)

    def placeholder_form(self, login: Login) -> PlaceholderForm:
        return PlaceholderForm("OPENAI_API_KEY", "sk")

    def read_refusal(self, status: int, headers: Mapping[bytes, bytes], body: bytes) -> Refusal:
        error = json_object(body).get("error")
        is_out_of_credit = "insufficient_quota" in (text_in(error, "code"), text_in(error, "type"))
        resets_at = error.get("resets_at") if isinstance(error, dict) else None
        cause = "outage" if status == 429 and is_passing(error) else usual_cause(status)
        return Refusal(
            cause="no-credit" if is_out_of_credit or is_over_budget(error) else cause,
            message=text_in(error, "message"),
            limit=_full_window(headers),
            resets_at=resets_at if isinstance(resets_at, int) and 0 <= resets_at < 2**40 else 0,
        )


def _full_window(headers: Mapping[bytes, bytes]) -> LimitKind:
    """Which of a ChatGPT plan's two windows is used up. When both are, the longer one decides."""
    for window in (b"secondary", b"primary"):
        used_percent = headers.get(b"x-codex-%s-used-percent" % window, b"")
        if used_percent.partition(b".")[0] == b"100":
            return _WINDOWS_BY_MINUTES.get(headers.get(b"x-codex-%s-window-minutes" % window), "unknown")
    return "unknown"
