"""The real relay, between brevi's own OAuth clients and the vendors' doubles."""

import httpx
import pytest

from brevi.integrations.github.oauth import GithubOAuth
from brevi.integrations.http import CredentialError, RefusedError
from brevi.integrations.linear.oauth import LinearOAuth
from brevi.integrations.oauth import Pending
from brevi.protocol.settings.config import ConnectConfig, GithubConfig, LinearConfig
from tests.cli.shell import finish, read_until
from tests.doubles.github import GithubDouble
from tests.doubles.linear import LinearDouble
from tests.doubles.vendor import Response


def test_it_needs_an_app(brevi):
    assert "set GITHUB_CLIENT_ID" in brevi.refusal("oauth-relay")


async def test_both_sign_ins_work_through_it(brevi):
    with LinearDouble() as linear, GithubDouble() as github:
        brevi.env |= {
            "GITHUB_CLIENT_ID": github.oauth.client_id,
            "LINEAR_CLIENT_ID": linear.oauth.client_id,
            "LINEAR_CLIENT_SECRET": linear.oauth.client_secret,
        }
        vendors = ["--github-url", github.url, "--linear-url", linear.url, "--linear-api-url", f"{linear.url}/graphql"]
        relay = brevi.start("oauth-relay", "--port", "0", *vendors)
        url = read_until(relay.stdout, "listening").split()[-1]
        async with httpx.AsyncClient(base_url=url) as client:
            assert (await client.get("/health")).json() == {"ok": True}
            await sign_in_to_github(GithubOAuth(client, GithubConfig(), ConnectConfig(api_base=url)), github)
            await sign_in_to_linear(LinearOAuth(client, LinearConfig(), ConnectConfig(api_base=url)), linear, client)
            await tell_a_dead_grant_from_an_outage(linear, client)
            for query in ("state=s&port=80@elsewhere.test", "state=s&port=0", "port=4400"):
                assert (await client.get(f"/oauth/linear/authorize?{query}")).status_code == 400
        relay.terminate()
        assert finish(relay).stderr == ""


async def sign_in_to_github(oauth, github):
    github.oauth.interval = 0
    code = await oauth.start()
    assert [device.scope for device in github.oauth.devices.values()] == ["repo workflow"]
    assert await oauth.poll(code) == Pending(0)
    github.answer_next(Response(200, {"error": "slow_down", "interval": 7}))
    assert await oauth.poll(code) == Pending(7)
    github.oauth.decide(code.user_code)
    first = await oauth.poll(code)
    assert github.oauth.accepts((await oauth.refresh(first.refresh_token)).access_token)
    with pytest.raises(CredentialError):
        await oauth.refresh(first.refresh_token)
    with pytest.raises(RefusedError, match="incorrect_device_code"):
        await oauth.poll(code)


async def sign_in_to_linear(oauth, linear, browser):
    async def code_for(authorization):
        at_linear = (await browser.get(authorization.url)).headers["location"]
        back = httpx.URL((await browser.get(at_linear)).headers["location"])
        assert back.host == "localhost"
        assert back.port == 4400
        assert back.params["state"] == authorization.state
        return back.params["code"]

    mine = oauth.authorize(4400)
    another = oauth.authorize(4400)
    with pytest.raises(CredentialError):  # a stolen code is of no use without its verifier
        await oauth.exchange(another, await code_for(mine))
    grant = await oauth.exchange(mine, await code_for(mine))
    assert linear.requests[-1].form["client_secret"] == linear.oauth.client_secret
    assert linear.oauth.accepts((await oauth.refresh(grant.refresh_token)).access_token)


async def tell_a_dead_grant_from_an_outage(linear, client):
    wrong_secret = {"error": "invalid_client", "error_description": linear.oauth.client_secret}
    for upstream, status in [
        (Response(400, {"error": "invalid_grant"}), 401),
        (Response(401, wrong_secret), 502),
        (Response(503, b"down"), 502),
        (Response(429, {}, {"Retry-After": 42}), 429),
    ]:
        linear.answer_next(upstream)
        answer = await client.post("/oauth/linear/refresh", json={"refresh_token": "any"})
        assert answer.status_code == status
        assert linear.oauth.client_secret not in answer.text
    assert answer.headers["retry-after"] == "42"
