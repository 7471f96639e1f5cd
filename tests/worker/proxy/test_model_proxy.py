import json
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st

from brevi.protocol.settings.config import AgentCredentials
from brevi_worker.proxy import routes
from brevi_worker.proxy.meter import Meter
from brevi_worker.proxy.providers.registry import PROVIDERS
from brevi_worker.sandbox.spec import shell
from tests.doubles.model_server import Hold, ModelServer, Refuse, Say
from tests.worker.sandbox.bench import Bench

KEY = "the-real-credential"
CALL = """curl -sN -A claude-cli/2 -d '{"model": "m"}' """
ASK_CLAUDE = CALL + '-H "x-api-key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL/v1/messages'


class Calls(routes.CallWatcher):
    def __init__(self):
        self.meters = []

    def note_call(self, provider, meter):
        self.meters.append(meter)


def route_to(server, **credential):
    urls = dict.fromkeys(["openai_base_url", "xai_base_url"], f"{server.url}/v1")
    urls |= {"anthropic_base_url": server.url, "chatgpt_base_url": f"{server.url}/chatgpt"}
    credentials = AgentCredentials(**urls, **credential)
    [route] = routes.every_route(credentials, "claude")
    route.watcher = Calls()
    return route


@pytest.mark.parametrize(
    ("credential", "header", "prefix", "path"),
    [
        ({"anthropic_api_key": KEY}, "x-api-key", "sk-ant-api", "/v1/messages?beta=true"),
        ({"claude_code_oauth_token": KEY}, "authorization", "sk-ant-oat", "/v1/messages"),
        ({"codex_api_key": KEY}, "authorization", "sk-", "/v1/responses"),
        ({"codex_auth_json": json.dumps({"OPENAI_API_KEY": KEY})}, "authorization", "sk-", "/v1/responses"),
        (
            {"codex_auth_json": json.dumps({"tokens": {"access_token": KEY}})},
            "authorization",
            "sk-",
            "/chatgpt/responses",
        ),
        ({"xai_api_key": KEY}, "authorization", "xai-", "/v1/responses"),
        (
            {"grok_auth_json": json.dumps({"https://auth.x.ai::a": {"key": KEY}})},
            "authorization",
            "xai-",
            "/v1/responses",
        ),
    ],
)
async def test_the_placeholder_is_swapped_for_the_credential(tmp_path, credential, header, prefix, path):
    with ModelServer([Say("hello")]) as server:
        route = route_to(server, **credential)
        url = f"$ANTHROPIC_BASE_URL{path}" if route.provider.name == "anthropic" else f"{route.local_url}/responses"
        script = f"""{CALL} -H "authorization: Bearer ${route.variable}" "{url}"; cat /proc/[0-9]*/environ"""
        seen_inside = await Bench(tmp_path).sh(script, models=[route])
    [request] = server.requests
    assert request.path == path
    assert request.headers[header].removeprefix("Bearer ") == KEY
    assert route.placeholder not in str(request.headers)
    assert "hello" in seen_inside
    assert f"{route.variable}={prefix}" in seen_inside
    assert KEY not in seen_inside
    [usage] = [meter.stated() for meter in route.watcher.meters]
    assert usage.model == "m"
    assert usage.input_tokens == 100
    assert usage.cache_read_tokens == 40
    assert usage.output_tokens == 7


async def test_a_reply_arrives_while_it_is_still_being_sent(tmp_path):
    bench = Bench(tmp_path)
    hold = Hold(Say("the rest"))
    chunks = []

    async def receive(chunk):
        chunks.append(chunk)
        hold.release.set()

    with ModelServer([hold]) as server:
        spec = bench.spec(models=[route_to(server, anthropic_api_key=KEY)])
        await bench.sandboxes.run(spec, shell(ASK_CLAUDE), stdout=receive)
    assert b"the rest" not in chunks[0]
    assert b"the rest" in b"".join(chunks)


async def test_only_inference_with_the_placeholder_is_passed_on(tmp_path):
    status = "curl -s --path-as-is -o /dev/null -w '%{http_code} ' "
    keyed = status + '-H "x-api-key: $ANTHROPIC_API_KEY" '
    script = f"""
        {keyed} -d x $ANTHROPIC_BASE_URL/v1/files
        {keyed} -d x $ANTHROPIC_BASE_URL/v1/messages/batches
        {keyed} -d x $ANTHROPIC_BASE_URL/v1/messages/../files
        {keyed} -d x $HTTP_PROXY/v1/messages
        {keyed} -d x $HTTP_PROXY/openai/responses
        {keyed} $ANTHROPIC_BASE_URL/v1/messages
        {status} -H 'x-api-key: another' -d x $ANTHROPIC_BASE_URL/v1/messages
    """
    with ModelServer() as server:
        statuses = await Bench(tmp_path).sh(script, models=[route_to(server, anthropic_api_key=KEY)])
    assert statuses == "403 403 403 403 403 403 401"
    assert server.requests == []


async def test_an_error_that_quotes_the_credential_is_masked(tmp_path):
    with ModelServer([Refuse(401, {"message": f"bad key {KEY}"}, {"x-echo": KEY})]) as server:
        answer = await Bench(tmp_path).sh(f"{ASK_CLAUDE} -i", models=[route_to(server, anthropic_api_key=KEY)])
    assert "bad key ***" in answer
    assert KEY not in answer


async def test_a_credential_that_cannot_be_sent_is_not_quoted(tmp_path):
    with ModelServer() as server:
        answer = await Bench(tmp_path).sh(ASK_CLAUDE, models=[route_to(server, anthropic_api_key=f"{KEY}\nmore")])
    assert "connect again" in answer
    assert KEY not in answer


async def test_the_providers_certificate_is_checked(tmp_path):
    pem = write_self_signed(tmp_path / "server.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with ModelServer([Say("hello")], tls) as server:
        models = [route_to(server, anthropic_api_key=KEY)]
        assert "certificate verify failed" in await Bench(tmp_path).sh(ASK_CLAUDE, models=models)
        assert server.requests == []
        assert "hello" in await Bench(tmp_path, environ={"SSL_CERT_FILE": str(pem)}).sh(ASK_CLAUDE, models=models)


def write_self_signed(path):
    key = ec.generate_private_key(ec.SECP256R1())
    now = datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=model server")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    return path


STREAM = (
    b'data: {"type":"message_start","message":{"model":"m","usage":{"input_tokens":9,"output_tokens":1}}}\r\n\r\n'
    b'data: {"type":"content_block_delta","delta":{"text":"usage"}}\n\n'
    b'data: {"usage": broken\n\ndata: ["usage"]\n\n'
    b'data: {"type":"message_delta","usage":{"input_tokens":null,"output_tokens":3}}\n\n'
    b'data: {"type":"message_delta","usage":{"input_tokens":9,"output_tokens":5}}\n\n'
)


@given(st.integers(1, len(STREAM)))
def test_usage_that_a_reply_repeats_counts_once_however_it_is_split(size):
    meter = Meter(PROVIDERS["anthropic"])
    for start in range(0, len(STREAM), size):
        meter.feed(STREAM[start : start + size])
    usage = meter.stated()
    assert usage.model == "m"
    assert usage.input_tokens == 9
    assert usage.output_tokens == 5
    assert meter.owed() == usage


def test_a_chat_completion_that_is_not_streamed_is_counted():
    counts = {"prompt_tokens": 10, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 4}}
    meter = Meter(PROVIDERS["openai"])
    meter.feed(json.dumps({"model": "m", "usage": counts}, indent=2).encode())
    meter.end_record()
    usage = meter.owed()
    assert usage.input_tokens == 6
    assert usage.cache_read_tokens == 4
    assert usage.output_tokens == 2


@pytest.mark.parametrize(
    ("provider", "events", "owed"),
    [
        ("openai", [], (1001, 0)),
        ("openai", [{"type": "response.output_text.delta", "delta": "word" * 50}] * 2, (1001, 100)),
        ("openai", [{"choices": [{"delta": {"content": "word" * 50}}]}], (1001, 50)),
        (
            "anthropic",
            [{"type": "message_start", "message": {"usage": {"input_tokens": 9}}}, {"delta": {"text": "word" * 5}}],
            (9, 5),
        ),
        ("openai", [{"type": "response.failed", "response": {"usage": None}}], (0, 0)),
    ],
)
def test_a_reply_without_its_last_count_is_owed_by_its_size(provider, events, owed):
    meter = Meter(PROVIDERS[provider])
    meter.feed_request(b'{"model": "m"}'.ljust(4000))
    for event in events:
        meter.feed(b"data: %s\n\n" % json.dumps(event).encode())
    usage = meter.owed()
    assert usage.model == "m"
    assert usage.input_tokens == owed[0]
    assert usage.output_tokens == owed[1]
