"""What GitHub and GitLab say of someone who signs in. Gitea is tried whole, in test_forge_rights.py."""

import pytest

from brevi.integrations.github.identity import GithubIdentityProvider
from brevi.integrations.identity import Handshake
from brevi.protocol.errors import ForbiddenError
from brevi.protocol.settings.config import GithubConfig
from tests.doubles.gitlab import GitlabDouble
from tests.doubles.vendor import Response
from tests.integrations.samples import start_accounts

HANDSHAKE = Handshake("https://brevi.test/sign-in/callback", "state", "nonce", "v" * 50)


async def test_github_gives_verified_emails_active_organisations_and_every_page_of_teams(github, client):
    settings = GithubConfig(**github.settings, signInClientId=github.oauth.client_id, signInClientSecret="secret")
    provider = GithubIdentityProvider(client, settings)
    github.emails = [
        ("second@acme.test", False, True),
        ("claimed@acme.test", False, False),
        ("me@acme.test", True, True),
    ]
    github.memberships = {"acme": "active", "invited": "pending"}
    github.teams = [("acme", f"team-{number}") for number in range(130)]
    grant = github.oauth.grant()
    identity = await provider.read_identity(grant, HANDSHAKE)
    assert (identity.email, *identity.other_emails) == ("me@acme.test", "second@acme.test")
    assert identity.groups == ("acme", *(f"acme/team-{number}" for number in range(130)))

    renewed = await provider.renew(grant["refresh_token"], HANDSHAKE.redirect_url)
    assert github.oauth.accepts(renewed.access_token)
    with pytest.raises(ForbiddenError, match="bad_refresh_token"):
        await provider.renew(grant["refresh_token"], HANDSHAKE.redirect_url)

    # As for an App that may not read emails.
    github.answer_next(Response(200, {"id": 1, "login": "ana"}))
    github.answer_next(Response(403, {"message": "Resource not accessible by integration"}))
    identity = await provider.read_identity(renewed.model_dump(), HANDSHAKE)
    assert identity.email is None
    assert "acme" in identity.groups


async def test_gitlab_gives_confirmed_emails_and_every_page_of_ones_own_groups(home, client):
    with GitlabDouble() as gitlab:
        groups = [f"acme/team-{number}" for number in range(130)]
        gitlab.members |= {path: {"operator": 10} for path in groups} | {"others": {"developer": 50}}
        gitlab.emails = {"claimed@acme.test": None, "me@acme.test": "2026-01-01T00:00:00Z"}
        accounts, settings = start_accounts(home, client)
        settings.save({"forges": {"lab": gitlab.settings}})
        assert accounts.connectors["lab"].identity_provider() is None
        settings.save({"forges": {"lab": {"signInClientId": "brevi", "signInClientSecret": "secret"}}})
        provider = accounts.connectors["lab"].identity_provider()
        assert (await provider.authorization_url(HANDSHAKE)).startswith(f"{gitlab.url}/oauth/authorize?")
        identity = await provider.read_identity({"access_token": gitlab.token}, HANDSHAKE)
    assert (identity.email, *identity.other_emails) == ("me@acme.test",)
    assert identity.groups == ("acme", *groups)
