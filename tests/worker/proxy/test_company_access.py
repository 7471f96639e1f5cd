"""Gateways, Bedrock and Vertex at the model proxy: from the user's variables to what the provider is sent."""

import json
import sys
from contextlib import asynccontextmanager

import httpx
import pytest
import trio
from botocore.eventstream import EventStreamBuffer

from brevi.integrations.discovery import discover
from brevi.protocol.settings.config import AgentCredentials
from brevi_worker.agents.costs import list_price
from brevi_worker.proxy import model_proxy, routes
from brevi_worker.proxy.meter import Meter
from brevi_worker.proxy.port import serve_port
from brevi_worker.proxy.providers.registry import PROVIDERS
from brevi_worker.proxy.upstream import Upstream
from brevi_worker.sandbox.spec import SandboxSpec
from tests.doubles.clouds import (
    OWN_PROFILE,
    BedrockDouble,
    VertexDouble,
    aws_chunk,
    aws_error,
    aws_frame,
    aws_stream,
    google_error,
)
from tests.doubles.model_server import ModelServer, Refuse, Say
from tests.doubles.vendor import Response
from tests.repos import write_files

pytestmark = pytest.mark.filterwarnings("ignore:The load_credentials_from_file")

SONNET = "anthropic.claude-sonnet-4-5-20250929-v1:0"
BEDROCK_CALL = f"/model/eu.{SONNET}/invoke-with-response-stream"
VERTEX_MODELS = "/projects/acme-ai/locations/europe-west1/publishers/anthropic/models"
VERTEX_CALL = f"{VERTEX_MODELS}/claude-sonnet-4-5@20250929:streamRawPredict"
BODIES = {"bedrock": {"anthropic_version": "bedrock-2023-05-31"}, "vertex": {"anthropic_version": "vertex-2023-10-16"}}


class Caller(routes.CallWatcher):
    """Calls the proxy as a sandbox does, and keeps what it charged."""

    def __init__(self, route, client):
        self.route = route
        self.prices = []
        self._client = client
        route.watcher = self

    def note_call(self, provider, meter):
        self.prices.append(list_price(meter.owed(), provider, meter.counts))

    async def post(self, path, body=None, **headers):
        name = self.route.provider.name
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers["authorization"] = f"Bearer {self.route.placeholder}"
        return await self._client.post(f"/{name}{path}", json=BODIES.get(name, {}) | (body or {}), headers=headers)


@pytest.fixture
def proxy(home, monkeypatch):
    """Opens the proxy for whatever these variables lead to."""
    monkeypatch.setattr(model_proxy, "SECOND_TRY_SECONDS", 0)

    @asynccontextmanager
    async def proxy(variables, provider="anthropic", credentials=None):
        route = routes.route_to(provider, credentials or discover(provider, variables, home).credentials, "claude")
        with trio.socket.socket() as listener:
            await listener.bind(("127.0.0.1", 0))
            listener.listen()
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            async with trio.open_nursery() as nursery, httpx.AsyncClient(base_url=url, timeout=60) as client:
                nursery.start_soon(serve_port, listener, SandboxSpec(workspace=home, models=[route]), [], Upstream({}))
                yield Caller(route, client)
                nursery.cancel_scope.cancel()

    return proxy


@pytest.fixture
def model():
    with ModelServer([Say("hello")] * 10) as server:
        yield server


@pytest.fixture
def bedrock(model):
    with BedrockDouble(model) as double:
        yield double


@pytest.fixture
def vertex(model):
    with VertexDouble(model) as double:
        yield double


@pytest.mark.parametrize(
    ("provider", "key", "path"),
    [("anthropic", "ANTHROPIC_AUTH_TOKEN", "/v1/messages"), ("openai", "OPENAI_API_KEY", "/responses")],
)
async def test_a_gateway_gets_its_token_and_headers_and_the_sandbox_neither(proxy, model, provider, key, path):
    variables = {
        key: "hunter-token",
        f"{provider.upper()}_BASE_URL": model.url,
        f"{provider.upper()}_CUSTOM_HEADERS": "X-Gateway-Key: hunter-header\r\nX-Door: hunter-2\n\nX-Team: web: shop ",
    }
    async with proxy(variables, provider) as caller:
        assert "hello" in (await caller.post(path, x_team="another")).text
        model.steps = [Refuse(400, {"type": "budget_exceeded", "message": "hunter-token hunter-header hunter-2"})]
        refusal = await caller.post(path)
    sent = model.requests[0].headers
    assert sent["authorization"] == "Bearer hunter-token"
    assert sent["x-gateway-key"] == "hunter-header"
    assert sent["x-team"] == "web: shop"
    assert "x-api-key" not in sent
    assert "hunter" not in f"{refusal.text} {caller.route.environment()}"
    assert caller.route.last_refusal.cause == "no-credit"


async def test_a_subscription_is_relayed_for_claude_code_and_not_for_a_script_that_it_runs(proxy, model):
    credentials = AgentCredentials(claude_code_oauth_token="plan", anthropic_base_url=model.url)
    assert routes.every_route(credentials) == []
    assert routes.route_to("anthropic", credentials, "claude-patched") is None
    async with proxy({}, credentials=credentials) as caller:
        assert (await caller.post("/v1/messages", user_agent="Anthropic/Python 2.0")).status_code == 403
        assert (await caller.post("/v1/messages", user_agent="claude-cli/2.1 (external)")).status_code == 200
    assert len(model.requests) == 1


async def test_bedrock_calls_are_signed_and_priced_by_their_profile(proxy, bedrock):
    keys = bedrock.new_keys()
    guardrail = {"ANTHROPIC_CUSTOM_HEADERS": "X-Amzn-Bedrock-GuardrailIdentifier: ours"}
    own_profile = OWN_PROFILE.replace("/", "%2F")
    async with proxy(bedrock.variables | keys | guardrail) as caller:
        for model_id in (f"global.{SONNET}", f"eu.{SONNET}", own_profile):
            path = f"/model/{model_id}/invoke-with-response-stream"
            # Over a megabyte, a body is kept in a file while it is signed.
            reply = await caller.post(path, {"system": "x" * 2**21}, x_amz_date="0", x_amzn_bedrock_trace="ENABLED")
            assert reply.status_code == 200, reply.text
        assert (await caller.post(f"/model/eu.{SONNET}/invoke")).json()["type"] == "message"
    assert {signer for _, signer in bedrock.calls} == {keys["AWS_ACCESS_KEY_ID"]}
    assert bedrock.requests[0].headers["x-amzn-bedrock-guardrailidentifier"] == "ours"
    assert "x-amzn-bedrock-trace" not in bedrock.requests[0].headers
    at_list_price = (100 * 3 + 40 * 0.3 + 7 * 15) / 1e6
    probe = (8 * 3 + 15) / 1e6
    assert caller.prices == pytest.approx([at_list_price, 1.1 * at_list_price, 1.1 * at_list_price, 1.1 * probe])
    assert not set(keys.values()) & set(caller.route.environment().values())


async def test_a_wrong_signature_is_a_refused_login_and_its_quoted_token_is_masked(proxy, bedrock):
    keys = bedrock.new_keys() | {"AWS_SECRET_ACCESS_KEY": "mistyped"}
    async with proxy(bedrock.variables | keys) as caller:
        reply = await caller.post(BEDROCK_CALL)
    assert "x-amz-security-token:" in reply.text
    assert keys["AWS_SESSION_TOKEN"] not in reply.text + caller.route.last_refusal.message
    assert caller.route.last_refusal.cause == "login"
    assert caller.prices == []


async def test_a_roles_keys_are_kept_until_they_near_their_end(proxy, bedrock, monkeypatch):
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{bedrock.url}/role")
    bedrock.lifetime = 120
    async with proxy(bedrock.variables) as caller:
        await caller.post(BEDROCK_CALL)
        bedrock.lifetime = 3600
        await caller.post(BEDROCK_CALL)
        await caller.post(BEDROCK_CALL)
    first, second, third = (signer for _, signer in bedrock.calls)
    assert first != second == third


async def test_a_profile_is_read_again_once_its_keys_are_refused(proxy, bedrock, home):
    def log_in():
        bedrock.keys.clear()
        lines = [f"{name.lower()} = {value}" for name, value in bedrock.new_keys().items()]
        write_files(home, {".aws/credentials": "\n".join(["[work]", *lines])})

    write_files(home, {".aws/config": "[profile work]\nregion = eu-west-1\n"})
    async with proxy(bedrock.variables | {"AWS_PROFILE": "work", "AWS_REGION": ""}) as caller:
        for _ in range(2):
            log_in()
            assert (await caller.post(BEDROCK_CALL)).status_code == 200


async def test_a_vertex_token_is_kept_renewed_near_its_end_and_replaced_when_refused(proxy, vertex, home):
    vertex.lifetime = 30
    async with proxy(vertex.variables | vertex.write_account(home / "account.json")) as caller:
        await caller.post(VERTEX_CALL, x_goog_user_project="another")
        vertex.lifetime = 3600
        await caller.post(VERTEX_CALL)
        await caller.post(VERTEX_CALL)
        vertex.tokens.clear()
        assert "hello" in (await caller.post(VERTEX_CALL)).text
    first, second, third, fourth = (token for _, token in vertex.calls)
    assert first != second == third != fourth
    assert not any("x-goog-user-project" in request.headers for request in vertex.requests)
    assert caller.prices == pytest.approx([(100 * 3 + 40 * 0.3 + 7 * 15) / 1e6] * 4)


@pytest.mark.parametrize("trouble", ["no keys", "no profile", "helper fails", "no library"])
async def test_a_worker_with_no_aws_identity_says_so_and_calls_nobody(proxy, bedrock, home, monkeypatch, trouble):
    helper = "[profile work]\ncredential_process = sh -c 'echo hunter >&2; exit 1'\n"
    write_files(home, {".aws/config": helper if trouble == "helper fails" else ""})
    if trouble == "no library":
        monkeypatch.setattr("brevi.system.extras.installed_extras", list)
    async with proxy(bedrock.variables | {"AWS_PROFILE": "" if trouble == "no keys" else "work"}) as caller:
        reply = await caller.post(BEDROCK_CALL)
    assert reply.status_code == 401
    assert ("brevi[bedrock]" if trouble == "no library" else "log in to AWS") in reply.text
    assert "hunter" not in reply.text
    assert caller.route.last_refusal.cause == "login"
    assert bedrock.requests == []


async def test_a_token_service_that_is_down_is_an_outage_and_one_that_refuses_a_login(proxy, vertex, home, monkeypatch):
    monkeypatch.setattr("google.auth._exponential_backoff.time.sleep", lambda seconds: None)
    causes = []
    async with proxy(vertex.variables | vertex.write_account(home / "account.json")) as caller:
        for answer, count in ((Response(503, {"error": "backend"}), 3), (Response(400, {"error": "invalid_grant"}), 2)):
            vertex.answer_next(answer, count, match="/token")
            await caller.post(VERTEX_CALL)
            causes.append(caller.route.last_refusal.cause)
        assert (await caller.post(VERTEX_CALL)).status_code == 200
    assert causes == ["outage", "login"]


async def test_each_of_bedrocks_errors_has_its_class(proxy, bedrock):
    def failed_stream(kind, message):
        return aws_stream(aws_frame({"message": message}, exception_type=kind, message_type="exception"))

    answers = [
        ("outage", aws_error(429, "ThrottlingException", "Too many tokens, please wait before trying again.")),
        ("usage-limit", aws_error(429, "ThrottlingException", "Too many tokens per day, please wait.")),
        ("outage", aws_error(503, "ServiceUnavailableException", "Bedrock is unable to process your request.")),
        ("outage", aws_error(424, "ModelErrorException", "The system encountered an unexpected error.")),
        (
            "no-credit",
            aws_error(403, "AccessDeniedException", "Model access is denied due to INVALID_PAYMENT_INSTRUMENT"),
        ),
        ("other", aws_error(400, "ValidationException", "The provided model identifier is invalid.")),
        ("outage", failed_stream("throttlingException", "Too many requests")),
        ("outage", failed_stream("modelStreamErrorException", "Try your request again.")),
        ("other", failed_stream("validationException", "Input is too long for requested model.")),
    ]
    async with proxy(bedrock.variables | {"AWS_BEARER_TOKEN_BEDROCK": bedrock.api_key}) as caller:
        for cause, answer in answers:
            bedrock.answer_next(answer)
            await caller.post(BEDROCK_CALL)
            assert caller.route.last_refusal.cause == cause, answer
            assert caller.route.last_refusal.message
        bedrock.api_key = "another"
        await caller.post(BEDROCK_CALL)
    assert caller.route.last_refusal.cause == "login"
    assert not any(caller.prices)


async def test_each_of_vertexs_errors_has_its_class(proxy, vertex):
    answers = [
        ("outage", google_error(429, "RESOURCE_EXHAUSTED", "Quota exceeded for aiplatform.googleapis.com/online_…")),
        ("outage", Response(529, {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})),
        ("no-credit", google_error(403, "PERMISSION_DENIED", "No.", details=[{"reason": "BILLING_DISABLED"}])),
        ("other", google_error(404, "NOT_FOUND", "Publisher Model was not found.")),
    ]
    gateway = {"CLAUDE_CODE_SKIP_VERTEX_AUTH": "1", "ANTHROPIC_AUTH_TOKEN": "the-gateways"}
    async with proxy(vertex.variables | gateway) as caller:
        for cause, answer in answers:
            vertex.answer_next(answer)
            await caller.post(VERTEX_CALL)
            assert caller.route.last_refusal.cause == cause, answer
            assert caller.route.last_refusal.message
        await caller.post(VERTEX_CALL)
    assert caller.route.last_refusal.cause == "login"
    assert vertex.requests[-1].headers["authorization"] == "Bearer the-gateways"


def login_to(home, **variables):
    route = routes.route_to("anthropic", discover("anthropic", variables, home).credentials)
    return route.provider, route.login()


def test_the_workers_aws_identity_is_lent_only_for_calls_to_claude(home):
    provider, login = login_to(home, CLAUDE_CODE_USE_BEDROCK="true")
    assert login.base_url == "https://bedrock-runtime.us-east-1.amazonaws.com"
    assert not provider.find_operation(login, f"/model/{SONNET}/count-tokens").is_billed
    closed = [
        "/model/amazon.nova-canvas-v1:0/invoke",
        f"/model/{SONNET}/converse",
        "/model/claude%2F..%2F..%2Fasync-invoke/invoke",
        "/model/../invoke",
        "/async-invoke",
    ]
    assert [path for path in closed if provider.find_operation(login, path)] == []


def test_the_workers_google_identity_is_lent_only_for_the_operators_project_and_regions(home):
    regions = {"CLOUD_ML_REGION": "global", "VERTEX_REGION_CLAUDE_HAIKU_4_5": "europe-west1", "VERTEX_REGION_X": "eu"}
    provider, login = login_to(home, CLAUDE_CODE_USE_VERTEX="1", ANTHROPIC_VERTEX_PROJECT_ID="acme-ai", **regions)
    hosts = [
        provider.find_operation(login, VERTEX_CALL.replace("europe-west1", region)).base_url
        for region in regions.values()
    ]
    assert hosts == [
        "https://aiplatform.googleapis.com/v1",
        "https://europe-west1-aiplatform.googleapis.com/v1",
        "https://aiplatform.eu.rep.googleapis.com/v1",
    ]
    assert not provider.find_operation(login, f"{VERTEX_MODELS}/count-tokens:rawPredict").is_billed
    changes = [
        ("acme-ai", "other"),
        ("europe-west1", "us-east5"),
        ("anthropic", "google"),
        ("streamRawPredict", "deploy"),
    ]
    assert [change for change in changes if provider.find_operation(login, VERTEX_CALL.replace(*change))] == []


def test_an_event_stream_counts_the_same_wherever_it_is_cut_and_a_broken_one_is_not_free():
    events = [
        {"type": "message_start", "message": {"model": "claude-x", "usage": {"input_tokens": 6, "output_tokens": 1}}},
        {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "words " * 100}},
        {"type": "message_delta", "usage": {"output_tokens": 2}},
        {"type": "message_stop", "amazon-bedrock-invocationMetrics": {"inputTokenCount": 6, "outputTokenCount": 2}},
    ]
    frames = [aws_chunk(event) for event in events]
    reference = EventStreamBuffer()  # AWS's own parser, which checks the double's framing
    reference.add_data(b"".join(frames))
    assert ["bytes" in json.loads(message.payload) for message in reference] == [True] * 4

    def metered(stream, size):
        meter = Meter(PROVIDERS["bedrock"], SONNET)
        for start in range(0, len(stream), size):
            meter.feed(stream[start : start + size])
        return meter

    for size in (1, 7, 13, 500, sys.maxsize):
        meter = metered(b"".join(frames), size)
        assert meter.has_ended
        assert [meter.owed().model, meter.owed().input_tokens, meter.owed().output_tokens] == [SONNET, 6, 2]
    assert metered(b"".join(frames[:2]) + bytes(40), 100).owed().output_tokens == 150
