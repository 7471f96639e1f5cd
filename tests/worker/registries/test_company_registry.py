"""Real pip, uv and npm in real runs, on a worker that is set to a company's registry."""

import base64
import json

import pytest
from virtualenv.seed.wheels.embed import get_embed_wheel

from brevi_worker.registries.certificates import Authority
from tests.repos import read_file, write_files
from tests.worker.phases.registry import Registry, path_with_npm
from tests.worker.phases.rig import BRANCH, Rig, recipe

PASSWORD = "company-password-0123456789"
BASIC = "Basic " + base64.b64encode(f"ci:{PASSWORD}".encode()).decode()
COMPANY_HOST = "127.0.0.4"
PUBLIC_HOST = "127.0.0.3"
PYPROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = []\n'
UV_INSTALL = "uv pip install --quiet --python python3 --target vendor"
PIP_INSTALL = f"python3 {get_embed_wheel('pip', '3.11').path}/pip install --quiet --retries 0 --target vendor"


@pytest.fixture
def company(home, monkeypatch):
    """It asks for a password, and has a certificate from the company's own authority."""
    authority = Authority()
    (home / "ca.pem").write_text(authority.pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(home / "ca.pem"))
    with Registry(host=COMPANY_HOST, token=BASIC, tls=authority.server_context(COMPANY_HOST)) as server:
        server.add_wheel("left", "ORIGIN = 'company'")
        server.login_url = server.url.replace("://", f"://ci:{PASSWORD}@")
        yield server


@pytest.fixture
def public():
    with Registry(host=PUBLIC_HOST) as server:
        server.add_wheel("left", "ORIGIN = 'public'")
        server.add_wheel("right", "ORIGIN = 'public'")
        yield server


def project(tmp_path, files=None, **keys):
    """`public` is within reach as a public host would be. The company's registry is not listed anywhere."""
    return Rig(tmp_path, recipe(**keys) | (files or {}), private_hosts=[PUBLIC_HOST])


def use_for_pip(home, url, key="index-url"):
    write_files(home, {".config/pip/pip.conf": f"[global]\n{key} = {url}/simple\n"})


def assert_password_is_nowhere(rig):
    kept = [path.read_bytes() for path in rig.home.rglob("*") if path.is_file()]
    for secret in (PASSWORD, BASIC):
        assert not any(secret.encode() in data for data in (*kept, *rig.host.raw))


@pytest.mark.parametrize("install", [PIP_INSTALL, UV_INSTALL])
async def test_pips_registry_serves_pip_and_uv_and_its_password_stays_outside(tmp_path, home, company, install):
    use_for_pip(home, company.login_url)
    rig = project(tmp_path, setup=f"{install} left", verify="grep company vendor/left.py")
    await rig.complete("cat /etc/pip.conf /etc/uv/uv.toml /proc/self/environ > seen")
    assert company.authorizations == {BASIC}
    assert_password_is_nowhere(rig)


async def test_a_package_that_the_agent_adds_is_locked_with_the_registrys_own_url(tmp_path, company, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"corp={company.url}/simple")
    monkeypatch.setenv("UV_INDEX_CORP_USERNAME", "ci")
    monkeypatch.setenv("UV_INDEX_CORP_PASSWORD", PASSWORD)
    page = company.files["/simple/left/"]
    company.files["/simple/left/"] = page.replace(b'href="', f'href="{company.login_url}'.encode())
    rig = project(tmp_path, {"pyproject.toml": PYPROJECT}, setup="true", verify="test ! -e uv.lock || uv lock --check")
    await rig.complete("uv add left")
    assert f'url = "{company.url}/left-1.0-py3-none-any.whl"' in read_file(rig.remote, BRANCH, "uv.lock")
    assert_password_is_nowhere(rig)


async def test_npm_takes_each_scope_from_its_registry_with_its_token(tmp_path, home, company, monkeypatch):
    monkeypatch.setenv("PATH", path_with_npm(tmp_path))
    monkeypatch.setenv("NPM_TOKEN", PASSWORD)
    company.token = f"Bearer {PASSWORD}"
    company.add_npm_package("@acme/left", "company")
    with Registry(host="127.0.0.1") as local:
        local.add_npm_package("right", "local")
        token = f"{company.url.removeprefix('https:')}/:_authToken=${{NPM_TOKEN}}"
        write_files(home, {".npmrc": f"registry={local.url}\n@acme:registry={company.url}/\n{token}\n"})
        manifest = json.dumps({"dependencies": {"@acme/left": "1", "right": "1"}})
        verify = "grep company node_modules/@acme/left/index.js && grep local node_modules/right/index.js"
        rig = project(tmp_path, {"package.json": manifest}, setup="npm install --no-package-lock", verify=verify)
        await rig.complete("grep @acme:registry ~/.npmrc > a.txt")  # where Yarn 1 looks
    assert local.authorizations == {None}
    assert_password_is_nowhere(rig)


async def test_credentials_go_only_with_reads_of_packages_and_only_to_the_registry(tmp_path, home, company, public):
    write_files(home, {".netrc": f"machine {COMPANY_HOST} login ci password {PASSWORD}\n"})
    use_for_pip(home, company.url)
    wheel = "/left-1.0-py3-none-any.whl"
    company.redirects = {wheel: "/blobs/1", "/blobs/1": public.url + wheel}
    company.files["/api/tokens"] = b"a token"
    asks = [f"{company.url}{wheel}", f"{company.url}/api/tokens", f"-X PUT {company.url}/simple/left/"]
    agent = "\n".join(f"curl -so /dev/null -w '%{{http_code}} ' {ask} >> statuses" for ask in asks)
    rig = project(tmp_path)
    await rig.complete(agent)
    assert read_file(rig.remote, BRANCH, "statuses") == "200 403 403"
    assert company.requests == [wheel, "/blobs/1"]
    assert public.authorizations == {None}

    rig.settings = rig.settings.model_copy(update={"private_hosts": [COMPANY_HOST]})
    await rig.complete(agent, key="T-2", repo={"network": COMPANY_HOST})
    assert read_file(rig.remote, "brevi/t-2", "statuses") == "200 401 401"


@pytest.mark.parametrize("way", ["the registry's redirect", "a lock file's URL", "a tool's own index"])
async def test_a_public_package_never_takes_the_place_of_the_registrys(tmp_path, home, company, public, way):
    use_for_pip(home, company.login_url)
    company.redirects["/simple/right/"] = f"{public.url}/simple/right/"
    words = {
        "the registry's redirect": "right",
        "a lock file's URL": f"{public.url}/left-1.0-py3-none-any.whl",
        "a tool's own index": f"--no-config --default-index {public.url}/simple left",
    }
    done = await project(tmp_path, setup=f"{UV_INSTALL} {words[way]}").run("touch new")
    assert f"it was refused {PUBLIC_HOST}, since packages must come from {company.url}/simple" in done.error
    assert public.requests == []


async def test_set_up_fails_when_an_extra_index_does_though_pip_would_go_on(tmp_path, home, company, public):
    use_for_pip(home, company.url, "extra-index-url")
    done = await project(tmp_path, setup=f"{PIP_INSTALL} --no-input -i {public.url}/simple left").run("touch new")
    assert f"{company.url}/simple answered 401); check that registry" in done.error


async def test_a_registry_with_an_unknown_certificate_gets_no_password(tmp_path, home, company, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    use_for_pip(home, company.login_url)
    done = await project(tmp_path, setup=f"curl -f {company.url}/simple/left/").run("touch new")
    assert "certificate verify failed" in done.error
    assert company.requests == []


async def test_a_lock_file_may_not_take_a_scope_from_elsewhere(tmp_path, home, company, public):
    write_files(home, {".npmrc": f"@acme:registry={company.url}\n"})
    lock = {"packages": {"node_modules/@acme/left": public.add_npm_package("@acme/left", "public")}}
    done = await project(tmp_path, {"package-lock.json": json.dumps(lock)}, setup="npm ci").run("touch new")
    assert done.error.startswith(f"package-lock.json takes @acme/left from {PUBLIC_HOST}")


async def test_what_was_cached_before_the_registry_was_set_is_not_used(tmp_path, home, company, public):
    setup = f"grep -qs index /etc/pip.conf || export UV_DEFAULT_INDEX={public.url}/simple; {UV_INSTALL} left"
    rig = project(tmp_path, setup=setup)
    await rig.complete("grep public vendor/left.py && touch new")
    use_for_pip(home, company.login_url)
    await rig.complete("grep company vendor/left.py && touch new", key="T-2")
    assert "/simple/left/" in company.requests


async def test_a_repository_of_another_language_keeps_the_open_network(tmp_path, home, company, public):
    use_for_pip(home, company.login_url)
    await project(tmp_path, setup=f"curl -f {public.url}/simple/left/").complete("touch new")
    assert public.requests
