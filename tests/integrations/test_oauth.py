import json

import httpx
import pytest
import trio

from brevi.integrations.github.oauth import GithubOAuth
from brevi.integrations.http import CredentialError, Patience, RefusedError, TryLaterError, fixed_token
from brevi.integrations.linear.oauth import LinearOAuth
from brevi.integrations.oauth import Pending
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import ConnectConfig, GithubConfig, LinearConfig
from tests.doubles.vendor import Response

DAY = 86_400
QUICK = Patience(backoff=0)


@pytest.fixture
def linear_oauth(client, linear):
    connect = ConnectConfig(linear_client_id=linear.oauth.client_id, api_base="http://relay.invalid")
    return LinearOAuth(client, LinearConfig.model_validate(linear.settings), connect, QUICK)


@pytest.fixture
def github_oauth(client, github):
    connect = ConnectConfig(github_client_id=github.oauth.client_id)
    return GithubOAuth(client, GithubConfig.model_validate(github.settings), connect, QUICK)


@pytest.fixture(params=["linear", "github"])
def vendor(request, linear, github, linear_oauth, github_oauth, connect_linear, connect_github):
    vendors = {"linear": (linear, linear_oauth, connect_linear), "github": (github, github_oauth, connect_github)}
    return vendors[request.param]


async def approve(client, authorization):
    return httpx.URL((await client.get(authorization.url)).headers["location"])


async def test_signing_in_to_linear_needs_no_secret(client, linear, linear_oauth, connect_linear):
    authorization = linear_oauth.authorize(4400)
    callback = await approve(client, authorization)
    grant = await linear_oauth.exchange(authorization, callback.params["code"])

    assert str(callback).startswith("http://localhost:4400/api/connect/linear/callback?")
    assert callback.params["state"] == authorization.state
    assert (await connect_linear(fixed_token(grant.access_token)).viewer()).name == linear.viewer
    assert authorization.verifier not in authorization.url + repr(authorization)
    assert grant.access_token not in repr(grant)


async def test_a_code_is_useless_with_another_verifier(client, linear_oauth):
    callback = await approve(client, linear_oauth.authorize(4400))

    with pytest.raises(CredentialError):
        await linear_oauth.exchange(linear_oauth.authorize(4400), callback.params["code"])


async def test_a_lost_refresh_is_repeated_on_linear(linear, linear_oauth, connect_linear):
    linear.lose_answer("token-refreshed")

    grant = await linear_oauth.refresh(linear.oauth.grant()["refresh_token"])

    assert (await connect_linear(fixed_token(grant.access_token)).viewer()).name == linear.viewer
    assert linear.count("/oauth/token") == 2
    assert len(linear.writes) == 1


async def test_the_device_flow_slows_down_when_told_and_ends_in_a_token(github, github_oauth, connect_github):
    github.oauth.interval = 300
    code = await github_oauth.start()
    assert [await github_oauth.poll(code) for _ in range(2)] == [Pending(300), Pending(305)]
    assert [device.scope for device in github.oauth.devices.values()] == ["repo workflow"]

    github.oauth.decide(code.user_code)
    github.advance(code.interval)
    grant = await github_oauth.poll(code)

    assert (await connect_github(fixed_token(grant.access_token)).viewer()).login == github.viewer


async def test_a_denied_or_expired_device_code_is_refused(github, github_oauth):
    denied = await github_oauth.start()
    expired = await github_oauth.start()
    github.oauth.decide(denied.user_code, approve=False)
    with pytest.raises(RefusedError, match="access_denied"):
        await github_oauth.poll(denied)

    github.advance(expired.expires_in + 1)
    with pytest.raises(RefusedError, match="has expired"):
        await github_oauth.poll(expired)


async def test_a_token_that_expires_twice_under_ten_callers_is_refreshed_twice(vendor):
    double, oauth, connect = vendor
    login = double.oauth.grant()
    lock = trio.Lock()
    names = []

    async def tokens(rejected=None):
        async with lock:
            if rejected == login["access_token"]:
                login.update(await oauth.refresh(login["refresh_token"]))
            return login["access_token"]

    async def call(api):
        names.append((await api.viewer()).name)

    api = connect(tokens)
    for _ in range(2):
        double.advance(DAY)
        async with trio.open_nursery() as nursery:
            for _ in range(10):
                nursery.start_soon(call, api)

    assert names == ["Test Operator"] * 20
    assert double.count("refresh_token") == 2


async def test_a_dead_grant_is_told_apart_from_an_outage(vendor):
    double, oauth, _ = vendor
    refresh_token = double.oauth.grant()["refresh_token"]
    double.answer_next(Response(503, {"error": f"could not look up {refresh_token}"}), 3)
    with pytest.raises(TryLaterError, match=r"could not look up \*\*\*"):
        await oauth.refresh(refresh_token)

    double.recover()
    double.oauth.revoke_all()
    with pytest.raises(CredentialError):
        await oauth.refresh(refresh_token)


def through_relay(answer):
    calls = []

    def relay(request):
        calls.append((str(request.url), json.loads(request.content)))
        return answer

    client = httpx.AsyncClient(transport=httpx.MockTransport(relay))
    connect = ConnectConfig(api_base="https://relay.test/")
    return LinearOAuth(client, LinearConfig(), connect, QUICK), GithubOAuth(client, GithubConfig(), connect), calls


async def test_without_a_client_id_everything_goes_through_the_relay():
    device = {"device_code": "d", "user_code": "u", "verification_uri": "v", "expires_in": 900}
    linear, github, calls = through_relay(httpx.Response(200, json={"access_token": "a", **device}))

    authorization = linear.authorize(4401)
    await linear.exchange(authorization, "c")
    await linear.refresh("r")
    await github.poll(await github.start())
    await github.refresh("r")

    assert authorization.url.startswith(f"https://relay.test/oauth/linear/authorize?state={authorization.state}&")
    assert httpx.URL(authorization.url).params["port"] == "4401"
    assert calls == [
        ("https://relay.test/oauth/linear/token", {"code": "c", "port": 4401, "code_verifier": authorization.verifier}),
        ("https://relay.test/oauth/linear/refresh", {"refresh_token": "r"}),
        ("https://relay.test/oauth/github/device/code", {}),
        ("https://relay.test/oauth/github/device/token", {"device_code": "d"}),
        ("https://relay.test/oauth/github/refresh", {"refresh_token": "r"}),
    ]


@pytest.mark.parametrize(("status", "kind"), [(401, CredentialError), (429, TryLaterError), (502, TryLaterError)])
async def test_the_relays_statuses_keep_their_meaning(status, kind):
    linear, _, _ = through_relay(httpx.Response(status, json={"error": "no"}, headers={"Retry-After": "120"}))

    with pytest.raises(kind):
        await linear.refresh("refresh-token")


async def test_with_neither_setting_nothing_is_called(client):
    oauth = GithubOAuth(client, GithubConfig(web_url="http://github.invalid"), ConnectConfig())

    assert not oauth.available
    with pytest.raises(InvalidError, match=r"connect\.githubClientId or connect\.apiBase"):
        await oauth.start()
