"""A GitHub App's key and tokens, apart from any run."""

import json
import subprocess
import sys

import pytest

from brevi.integrations.forges.app import AppKey
from brevi.integrations.github.app import GithubApp, read_private_key
from brevi.integrations.github.app_manifest import manifest_form
from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import Config, GithubConfig
from brevi.rules.settings.secrets import fingerprints_of
from brevi.system.clock import timestamp
from brevi_worker.redactor import Redactor
from tests.doubles.github.apps import private_key


@pytest.mark.parametrize("skew", [-7200, 7200])
async def test_a_wrong_clock_spoils_neither_the_jwt_nor_a_tokens_life(github, client, skew):
    repo = github.add_repo("acme/web")
    on_github = github.apps.add()
    on_github.install(repo)
    repo.rename("acme/site")
    github.advance(skew)
    app = GithubApp(client, GithubConfig(**github.settings), AppKey(str(on_github.id), on_github.pem))
    token = await app.git_token("acme/web", may_push=False)
    assert token.expires_at > timestamp(seconds_ahead=3500)
    assert token.expires_at < timestamp(seconds_ahead=3700)
    assert github.apps.live_token(token.value).permissions == {"contents": "read"}


def test_only_a_private_key_is_taken():
    for text in ("", "ghp_a-token", private_key().as_pem(private=False).decode(), "-----BEGIN CERTIFICATE-----"):
        with pytest.raises(InvalidError, match="not an App's private key"):
            read_private_key(text)


def test_a_worker_can_mask_the_key_without_having_it():
    pem = private_key().as_pem(private=True).decode()
    withheld = fingerprints_of(Config(github={"appId": 1, "appPrivateKey": pem})).values()
    assert Redactor(withheld=withheld).redact(pem).splitlines()[1:-1] == ["***"]


@pytest.mark.parametrize(("remotes", "is_public"), [(["Acme/web", "acme/api"], False), (["beta/web"], True)])
def test_an_app_is_public_only_if_another_owner_must_install_it(remotes, is_public):
    config = Config(repos={str(place): {"remote": remote} for place, remote in enumerate(remotes)})
    form = manifest_form(config, organization="acme", return_url="http://127.0.0.1/back", state="s")
    assert form.action == "https://github.com/organizations/acme/settings/apps/new?state=s"
    assert json.loads(form.fields["manifest"])["public"] is is_public


def test_a_host_loads_only_the_connectors_of_github_and_linear_until_it_uses_them():
    program = "import sys, brevi.nurseries.host; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    theirs = {name for name in loaded if any(part in name for part in (".github.", ".linear.", "joserfc"))}
    assert theirs == {"brevi.integrations.github.connector", "brevi.integrations.linear.connector"}
