"""Every name here is looked up in a table of the test's own, and every address is a listener of its own."""

import socket
from functools import partial

import h11
import pytest
import trio

from brevi.protocol.settings.config import AgentCredentials
from brevi_worker.proxy.peer import Peer
from brevi_worker.proxy.port import HEAD_SECONDS, MAX_CONNECTIONS, serve_port
from brevi_worker.proxy.routes import route_to
from brevi_worker.proxy.upstream import Upstream
from brevi_worker.sandbox.spec import Egress, SandboxSpec
from tests.worker.sandbox.bench import Bench


class Names(trio.abc.HostnameResolver):
    """`*.local.test` is loopback the first time it is asked for, and unknown after that, like any other name."""

    def __init__(self):
        self.asked = []

    async def getaddrinfo(self, host, port, *_):
        self.asked.append(host.decode())
        if not host.endswith(b".local.test") or self.asked.count(host.decode()) > 1:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", ("127.0.0.1", port))]

    async def getnameinfo(self, *_):
        raise NotImplementedError


class Site:
    """Answers with the size of the body it got. As a proxy, it is its own far end of each tunnel."""

    def __init__(self):
        self.requests = []

    async def serve(self, stream):
        peer = Peer(stream, h11.SERVER)
        request = await peer.receive()
        self.requests.append((request.target.decode(), dict(request.headers)))
        size = 0
        while (chunk := await peer.receive_body()) is not None:
            size += len(chunk)
        if request.method == b"CONNECT":
            await peer.send(h11.Response(status_code=200, headers=[]))
            await self.serve(stream)
        else:
            await peer.respond(200, [], b"got %d" % size)


@pytest.fixture
async def names():
    trio.socket.set_custom_hostname_resolver(resolver := Names())
    return resolver


@pytest.fixture
async def site(nursery, names):
    site = Site()
    listeners = await nursery.start(partial(trio.serve_tcp, site.serve, 0, host="127.0.0.1"))
    site.port = listeners[0].socket.getsockname()[1]
    return site


@pytest.fixture(params=["plain", "CONNECT"])
def curl(request):
    return "curl -s --noproxy ''" + (" --proxytunnel" if request.param == "CONNECT" else "")


async def test_an_allowed_host_is_reached_at_the_address_that_was_checked(tmp_path, site, names, curl):
    bench = Bench(tmp_path, private_hosts=["*.local.test"])
    egress = Egress(["A.local.test"])
    script = f"head -c 3000000 /dev/zero | {curl} --data-binary @- http://a.local.test:{site.port}/p?q"
    assert await bench.sh(script, egress=egress) == "got 3000000"
    assert [target for target, _ in site.requests] == ["/p?q"]
    assert names.asked == ["a.local.test"]
    assert egress.reached == {"a.local.test"}
    assert egress.refused == {}


@pytest.mark.parametrize("through_proxy", [False, True])
async def test_a_burst_of_connections_asks_for_each_name_once(tmp_path, site, names, curl, through_proxy):
    """As npm 8 opens them. A resolver drops part of a flood of queries, and each that is lost costs five seconds."""
    proxy = {"all_proxy": f"http://proxy.local.test:{site.port}"} if through_proxy else {}
    bench = Bench(tmp_path, environ=proxy, private_hosts=["*.local.test"])
    script = f"{curl} --parallel --parallel-immediate 'http://a.local.test:{site.port}/[1-20]'"
    assert await bench.sh(script, egress=Egress(["a.local.test"])) == "got 0" * 20
    assert names.asked == ["a.local.test", *["proxy.local.test"] * through_proxy]


async def test_a_host_off_the_list_is_refused_without_a_look_up(tmp_path, site, names, curl):
    bench = Bench(tmp_path, private_hosts=["*.local.test"])
    egress = Egress(["a.local.test"])
    await bench.sh(f"! {curl} -f http://b.local.test:{site.port}", egress=egress)
    assert site.requests == []
    assert names.asked == []
    assert egress.reached == set()
    assert "add it to `network`" in egress.refused["b.local.test"]


@pytest.mark.parametrize("host", ["127.0.0.1", "a.local.test", "[::ffff:127.0.0.1]"])
async def test_any_public_host_does_not_include_loopback(tmp_path, site, curl, host):
    egress = Egress(["*"])
    await Bench(tmp_path).sh(f"! {curl} -f http://{host}:{site.port}", egress=egress)
    assert site.requests == []
    assert egress.reached == set()
    [advice] = egress.refused.values()
    assert "loopback" in advice
    assert "sandbox.privateHosts" in advice


async def test_a_private_host_may_be_opened_for_one_port(tmp_path, site):
    script = f"curl -s --noproxy '' http://127.0.0.1:{site.port}"
    assert await Bench(tmp_path, private_hosts=[f"127.0.0.1:{site.port}"]).sh(script, egress=Egress(["*"])) == "got 0"
    assert "loopback" in await Bench(tmp_path, private_hosts=["127.0.0.1:1"]).sh(script, egress=Egress(["*"]))


async def test_the_host_header_cannot_name_another_site(tmp_path, site):
    bench = Bench(tmp_path, private_hosts=["a.local.test"])
    await bench.sh(f"curl -s -H 'Host: other.test' http://a.local.test:{site.port}", egress=Egress(["*"]))
    assert site.requests[0][1][b"host"] == b"a.local.test:%d" % site.port


async def test_a_host_that_cannot_be_reached_is_neither_reached_nor_refused(tmp_path, names):
    egress = Egress(["*"])
    assert "Cannot reach unknown.test" in await Bench(tmp_path).sh("curl -s http://unknown.test", egress=egress)
    assert egress.reached == set()
    assert egress.refused == {}


async def test_the_workers_own_proxy_is_used_and_its_password_stays_outside(tmp_path, site, curl):
    url = f"http://me:p%40ss@127.0.0.1:{site.port}"
    bench = Bench(tmp_path, environ={"HTTP_PROXY": url, "https_proxy": url})
    egress = Egress(["*"])
    assert await bench.sh(f"{curl} http://unknown.test/x; env | grep -c p%40ss; true", egress=egress) == "got 00"
    target, headers = site.requests[0]
    assert target in ("unknown.test:80", "http://unknown.test/x")
    assert headers[b"proxy-authorization"] == b"Basic bWU6cEBzcw=="
    assert egress.reached == {"unknown.test"}


async def test_model_calls_go_through_the_workers_proxy_too(tmp_path, site):
    bench = Bench(tmp_path, environ={"HTTP_PROXY": f"127.0.0.1:{site.port}"})
    route = route_to("openai", AgentCredentials(codex_api_key="the-key", openai_base_url="http://models.test/v1"))
    script = 'curl -s -d 123 -H "authorization: Bearer $OPENAI_API_KEY" $OPENAI_BASE_URL/responses'
    assert await bench.sh(script, models=[route]) == "got 3"
    keys = [(target, headers.get(b"authorization")) for target, headers in site.requests]
    assert keys == [("models.test:80", None), ("/v1/responses", b"Bearer the-key")]


async def test_the_address_rules_hold_behind_the_workers_proxy(tmp_path, site):
    bench = Bench(tmp_path, environ={"HTTP_PROXY": f"127.0.0.1:{site.port}"})
    assert "loopback" in await bench.sh(f"curl -s http://a.local.test:{site.port}", egress=Egress(["*"]))
    assert site.requests == []


async def test_no_proxy_hosts_are_reached_directly(tmp_path, site):
    environ = {"HTTP_PROXY": f"127.0.0.1:{site.port}", "NO_PROXY": "x.test, .local.test"}
    bench = Bench(tmp_path, environ=environ, private_hosts=["a.local.test"])
    await bench.sh(f"curl -s http://a.local.test:{site.port}/direct", egress=Egress(["*"]))
    assert site.requests[0][0] == "/direct"


@pytest.fixture
async def dial(nursery, tmp_path, names):
    """Connects to the port's server with no sandbox in between."""
    [listener] = await trio.open_tcp_listeners(0, host="127.0.0.1")
    nursery.start_soon(
        serve_port, listener.socket, SandboxSpec(workspace=tmp_path, egress=Egress(["*"])), [], Upstream({})
    )
    return partial(trio.open_tcp_stream, *listener.socket.getsockname())


@pytest.mark.parametrize(
    ("head", "status"),
    [
        (b"\x16\x03\x01 not http\r\n\r\n", b"400"),
        (b"GET / HTTP/1.1\r\nx: " + b"a" * 200_000, b"431"),
        (b"CONNECT *:443 HTTP/1.1\r\nhost: x\r\n\r\n", b"400"),
        (b"CONNECT a.test:99999 HTTP/1.1\r\nhost: x\r\n\r\n", b"400"),
        (b"CONNECT a..test:443 HTTP/1.1\r\nhost: x\r\n\r\n", b"502"),
        (b"GET ftp://a.test/ HTTP/1.1\r\nhost: x\r\n\r\n", b"400"),
        (b"GET http://a.test@b.test/ HTTP/1.1\r\nhost: x\r\n\r\n", b"400"),
    ],
    ids=lambda value: repr(value[:24]),
)
async def test_bad_requests_get_an_answer(dial, head, status):
    async with await dial() as stream:
        await stream.send_all(head)
        assert (await stream.receive_some()).split()[1] == status


async def test_idle_connections_are_limited_in_number_and_time(dial, mock_clock):
    idle = [await dial() for _ in range(MAX_CONNECTIONS)]
    async with await dial() as late:
        await late.send_all(b"GET / HTTP/1.1\r\nhost: x\r\n\r\n")
        await trio.testing.wait_all_tasks_blocked(0.05)
        assert not late.socket.is_readable()
        mock_clock.jump(HEAD_SECONDS)
        assert (await late.receive_some()).startswith(b"HTTP/1.1 403")
    for stream in idle:
        await stream.aclose()
