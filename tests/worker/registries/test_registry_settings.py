"""Reading each tool's settings, and telling which requests get the credentials."""

import base64
import re
import subprocess

import pytest

from brevi_worker.registries.reads import find_read
from brevi_worker.registries.registry import Origin, Registry
from brevi_worker.registries.settings import read_registries
from brevi_worker.sandbox.spec import SandboxError
from tests.repos import write_files
from tests.worker.phases.registry import path_with_npm

PIP = ".config/pip/pip.conf"
UV = ".config/uv/uv.toml"
A = "https://a.example/simple"
B = "https://b.example/simple"


def read(home, files, **variables):
    write_files(home, files)
    named = {name: value.replace("~", str(home)) for name, value in variables.items()}
    return read_registries({"HOME": str(home), "XDG_CONFIG_DIRS": str(home / "system"), **named})


def pip_conf(url, section="global"):
    return f"[{section}]\nindex-url = {url}\n"


def uv_toml(url):
    return f'[[index]]\nurl = "{url}"\ndefault = true\n'


def encoded(text):
    return base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    ("tool", "files", "variables", "urls"),
    [
        ("pip", {}, {}, []),
        ("pip", {"system/pip/pip.conf": pip_conf(B), PIP: pip_conf(A)}, {}, [A]),
        ("pip", {".pip/pip.conf": pip_conf(A, "install"), PIP: pip_conf(B)}, {}, [A]),
        ("pip", {PIP: pip_conf(B, "install")}, {"PIP_INDEX_URL": A}, [A]),
        ("pip", {PIP: pip_conf(B, "install"), "own": pip_conf(A)}, {"PIP_CONFIG_FILE": "~/own"}, [A]),
        ("pip", {PIP: pip_conf(A)}, {"PIP_CONFIG_FILE": "/dev/null"}, []),
        ("pip", {PIP: f"\ufeff[global]\r\nextra_index_url:\r\n  {A}\r\n  {B}\r\n"}, {}, [A, B]),
        ("pip", {UV: uv_toml(A)}, {}, [A]),
        ("uv", {PIP: pip_conf(A)}, {}, [A]),
        ("uv", {PIP: pip_conf(B), UV: uv_toml(A)}, {}, [A]),
        ("uv", {PIP: pip_conf(B)}, {"UV_INDEX": f"corp={A}"}, [A, B]),
        ("uv", {"system/uv/uv.toml": uv_toml(B), UV: f'[pip]\nindex-url = "{A}"'}, {}, [A]),
        ("uv", {UV: uv_toml(B)}, {"UV_INDEX_URL": B, "UV_DEFAULT_INDEX": A}, [A]),
        ("uv", {UV: uv_toml(B), "own": uv_toml(A)}, {"UV_CONFIG_FILE": "~/own"}, [A]),
        ("uv", {UV: uv_toml(A)}, {"UV_NO_CONFIG": "1"}, []),
        ("npm", {".npmrc": f"; registry={B}\nregistry = '{A}' ; ours\r\n"}, {}, [A]),
        ("npm", {".npmrc": f"registry={B}"}, {"NPM_CONFIG_REGISTRY": A}, [A]),
        ("npm", {".npmrc": f"registry={B}", "etc/npmrc": f"registry={A}\n@a:registry={A}"}, {"PREFIX": "~"}, [A, B]),
        ("npm", {".npmrc": "//a.example/:_authToken=only-for-publishing"}, {}, []),
    ],
)
def test_each_tools_precedence(home, tool, files, variables, urls):
    assert [registry.url for registry in getattr(read(home, files, **variables), tool)] == urls


def test_a_setting_that_names_the_public_registry_replaces_nothing(home, tmp_path):
    path = path_with_npm(tmp_path)
    asking = {"env": {"PATH": path, "HOME": str(home)}, "cwd": home, "text": True}
    npm = subprocess.check_output(["npm", "config", "get", "registry"], **asking).strip()
    index = re.search(r"https://\S+/simple", subprocess.check_output(["uv", "pip", "install", "--help"], **asking))[0]
    files = {".npmrc": f"registry={npm}", PIP: pip_conf(index), UV: uv_toml(f"{index}/")}
    assert read(home, files, PATH=path).all == []

    files = {".npmrc": f"registry={npm}\n_authToken=secret", PIP: pip_conf(A)}
    found = read(home, files, PATH=path)
    assert [(one.secret, one.is_default) for one in found.npm] == [("secret", False)]
    assert [(one.url, one.is_default) for one in found.uv] == [(A, True)]


@pytest.mark.parametrize(
    ("files", "authorization"),
    [
        ({PIP: pip_conf("https://me:p%40ss@a.example/simple")}, f"Basic {encoded('me:p@ss')}"),
        ({PIP: pip_conf("https://token@a.example/simple")}, f"Basic {encoded('token:')}"),
        ({PIP: pip_conf(A), ".netrc": "machine b.example login me password pass"}, ""),
        ({".npmrc": f"registry={A}\n//a.example/:_authToken=wide\n//a.example/simple/:_authToken=own"}, "Bearer own"),
        ({".npmrc": f"registry={A}\n//a.example/other/:_authToken=other"}, ""),
        ({".npmrc": f"registry={A}\n_auth={encoded('me:pass')}"}, f"Basic {encoded('me:pass')}"),
        ({".npmrc": f"@a:registry={A}\n_auth={encoded('me:pass')}"}, ""),
        (
            {".npmrc": f"registry={A}\n//a.example/:username=me\n//a.example/:_password={encoded('pass')}"},
            f"Basic {encoded('me:pass')}",
        ),
    ],
)
def test_credentials_are_kept_apart_from_the_url(home, files, authorization):
    registry = read(home, files).all[0]
    assert registry.url == A
    assert registry.authorization == authorization


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({PIP: "index-url = https://me:hunter2@a.example"}, "pip.conf cannot be parsed"),
        ({PIP: pip_conf("me:hunter2@a.example")}, "pip `index-url` is not an http"),
        ({PIP: pip_conf("https://me:hunter2/x@a.example")}, "pip `index-url` is not an http"),
        ({PIP: pip_conf(A), ".netrc": "hunter2 machine"}, ".netrc cannot be parsed"),
        ({UV: 'index = "https://me:hunter2@a.example"'}, "uv.toml cannot be parsed"),
        ({".npmrc": "registry=${UNSET}/hunter2"}, "npm `registry` is not an http"),
    ],
)
def test_a_broken_setting_is_named_and_not_quoted(home, files, says):
    with pytest.raises(SandboxError, match=says) as raised:
        read(home, files)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("target", "served_as"),
    [
        ("/py/simple/left/", "python"),
        ("/files/ab/left-1.0%2Bcpu-py3-none-any.whl.metadata", "python"),
        ("/npm/@acme%2fleft", "npm"),
        ("/npm/left/-/left-1.0.0.tgz", "npm"),
        ("/npm/-/npm/v1/tokens", None),
        ("/npm/auth/acme", None),
        ("/npm-admin", None),
        ("/api/user?as=left-1.0.whl", None),
        ("/py/simple/%2e%2e", None),
        ("/api/user;/left-1.0.whl", None),
        ("/team/app/-/archive/v1/app-1.0.tar.gz", None),
    ],
)
def test_only_a_packages_page_or_file_is_a_read(target, served_as):
    registries = [Registry("python", "https://a.example/py/simple"), Registry("npm", "https://a.example/npm/")]
    found = find_read(registries, Origin("https", "a.example", 443), "GET", target)
    assert (found and found.registry.kind) == served_as
    assert find_read(registries, Origin("http", "a.example", 443), "GET", target) is None
