"""What every model provider must do. A new one needs only its entry in SAMPLES."""

import json
from dataclasses import dataclass

import genai_prices
import pytest

from brevi.protocol.settings.config import AgentCredentials
from brevi_worker.proxy.meter import Meter
from brevi_worker.proxy.providers.registry import PROVIDERS
from brevi_worker.proxy.routes import every_route, route_to

KEY = "the-real-key"
TOKEN = "the-real-subscription"


@dataclass
class Sample:
    key_setting: str
    subscription: dict
    model: str
    reply: list  # streamed events that state 6 new input tokens, 4 from the cache, and 2 of output
    no_credit: tuple  # a status and a body
    key: str = KEY  # as its setting holds it


RESPONSES_USAGE = {"input_tokens": 10, "input_tokens_details": {"cached_tokens": 4}, "output_tokens": 2}
RESPONSES_REPLY = [
    {"type": "response.output_text.delta", "delta": "Hi"},
    {"type": "response.completed", "response": {"usage": RESPONSES_USAGE}},
]
MESSAGES_REPLY = [
    {"type": "message_start", "message": {"usage": {"input_tokens": 6, "cache_read_input_tokens": 4}}},
    {"type": "message_delta", "usage": {"output_tokens": 2}},
    {"type": "message_stop"},
]
SAMPLES = {
    "bedrock": Sample(
        "claude_cloud_auth_json",
        {},
        "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        MESSAGES_REPLY,
        (403, {"message": "Model access is denied due to INVALID_PAYMENT_INSTRUMENT:A valid payment instrument…"}),
        json.dumps({"cloud": "bedrock", "region": "us-east-1", "bearerToken": KEY}),
    ),
    "vertex": Sample(
        "claude_cloud_auth_json",
        {},
        "claude-sonnet-4-5@20250929",
        MESSAGES_REPLY,
        (403, [{"error": {"message": "This API method requires billing to be enabled.", "code": 403}}]),
        json.dumps({"cloud": "vertex", "region": "global", "project": "acme", "bearerToken": KEY}),
    ),
    "anthropic": Sample(
        "anthropic_api_key",
        {"claude_code_oauth_token": TOKEN},
        "claude-sonnet-4-5",
        MESSAGES_REPLY,
        (400, {"error": {"type": "invalid_request_error", "message": "Your credit balance is too low to go on."}}),
    ),
    "openai": Sample(
        "codex_api_key",
        {"codex_auth_json": json.dumps({"tokens": {"access_token": TOKEN}})},
        "gpt-5",
        RESPONSES_REPLY,
        (429, {"error": {"code": "insufficient_quota"}}),
    ),
    "xai": Sample(
        "xai_api_key",
        {"grok_auth_json": json.dumps({"https://auth.x.ai::a": {"key": TOKEN}})},
        "grok-4",
        RESPONSES_REPLY,
        (403, {"error": "Your team has no credits."}),
    ),
}


@pytest.fixture(params=PROVIDERS)
def provider(request):
    return PROVIDERS[request.param]


@pytest.fixture
def sample(provider):
    return SAMPLES[provider.name]


def feed(meter, event):
    meter.feed(b"data: %s\n\n" % json.dumps(event).encode())


def test_a_key_opens_the_route_to_its_own_provider_alone(provider, sample):
    assert route_to(provider.name, AgentCredentials()) is None
    [route] = every_route(AgentCredentials(**{sample.key_setting: sample.key}))
    assert route.provider is provider


@pytest.mark.parametrize(
    ("name", "has_key"),
    [(name, True) for name in SAMPLES] + [(name, False) for name in SAMPLES if SAMPLES[name].subscription],
)
def test_the_provider_gets_the_credential_and_the_sandbox_a_placeholder(name, has_key):
    sample = SAMPLES[name]
    credentials = AgentCredentials(**sample.subscription, **{sample.key_setting: sample.key * has_key})
    route = route_to(name, credentials, "claude")
    login = route.login()
    assert login.secret == (KEY if has_key else TOKEN)
    assert route.is_subscription is not has_key
    assert any(login.secret in value for value in login.headers.values())
    assert login.secret not in repr(login)
    assert set(route.environment().values()) >= {route.local_url, route.placeholder}
    assert login.secret not in str(route.environment())


def test_a_streamed_reply_is_counted_and_ends_with_its_last_event(provider, sample):
    meter = Meter(provider)
    for event in sample.reply:
        assert not meter.has_ended
        feed(meter, event)
    assert meter.has_ended
    usage = meter.owed()
    assert usage.input_tokens == 6
    assert usage.cache_read_tokens == 4
    assert usage.output_tokens == 2


def test_a_reply_with_counts_of_no_known_name_is_not_free(provider):
    meter = Meter(provider)
    meter.feed_request(bytes(400))
    feed(meter, {"usage": {"units": 7}})
    assert meter.owed().input_tokens > 0


def test_its_models_have_list_prices(provider, sample):
    usage = genai_prices.Usage(input_tokens=1000)
    assert genai_prices.calc_price(usage, sample.model, provider_id=provider.price_list).total_price > 0


@pytest.mark.parametrize("body", [b"", b"<html>\xff", b"[1]", b'{"error": 5}', b'{"error": {"resets_at": "soon"}}'])
def test_an_error_has_a_cause_whatever_its_body(provider, body):
    causes = {status: provider.read_refusal(status, {}, body).cause for status in (400, 401, 429, 500)}
    assert causes == {400: "other", 401: "login", 429: "usage-limit", 500: "outage"}


def test_a_lack_of_credit_is_told_from_other_errors(provider, sample):
    status, body = sample.no_credit
    assert provider.read_refusal(status, {}, json.dumps(body).encode()).cause == "no-credit"
