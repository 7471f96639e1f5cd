"""A registry or the toolchain channel is down: the run waits, and nothing is held against the recipe or the change."""

import pytest

from brevi_worker.registries.certificates import Authority
from tests.harness import free_port
from tests.repos import write_files
from tests.worker.phases.registry import HOST, Registry, path_with_npm
from tests.worker.phases.rig import Rig, probe, recipe
from tests.worker.toolchains.channel import Channel

UV_INSTALL = "UV_HTTP_RETRIES=0 uv pip install --quiet --python python3 --target vendor"


@pytest.fixture
def registry():
    with Registry({"/left": b"left pad"}) as server:
        yield server


def project(tmp_path, **keys):
    return Rig(tmp_path, recipe(**keys), private_hosts=[HOST])


def assert_outage(done):
    assert done.error_code == "outage", done.error
    assert done.outage.dependency == "registry"


@pytest.mark.parametrize("status", [503, 429])
async def test_the_base_waits_for_its_registry_though_the_tool_says_nothing(tmp_path, registry, status):
    rig = project(tmp_path, setup=f"curl -sf {registry.url}/left")
    registry.status = status
    done = await rig.run("touch new", **probe(2))
    assert_outage(done)
    assert f"{HOST} answered {status}" in done.error
    assert rig.host.patched("reached") == []
    registry.status = None
    await rig.complete("touch new", **probe(3))
    assert "registry" in rig.host.patched("reached")


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_and_for_one_that_cannot_be_reached(tmp_path, scheme):
    assert_outage(await project(tmp_path, setup=f"curl -sf {scheme}://{HOST}:{free_port()}/").run("touch new"))


async def test_a_missing_package_is_no_outage_even_after_some_other_host_was_down(tmp_path, registry):
    setup = f"curl -sf http://{HOST}:{free_port()}/telemetry; curl -sf {registry.url}/absent"
    assert (await project(tmp_path, setup=setup).run("touch new")).error_code == "setup"


@pytest.mark.parametrize("key", ["setup", "verify"])
async def test_an_outage_in_the_proof_is_neither_red_nor_kept_as_the_bases_result(tmp_path, registry, key):
    keys = {"verify": "true", "network": [HOST], key: f"curl -sf {registry.url}/left"}
    rig = project(tmp_path, **keys)
    registry.status = 503 if key == "verify" else None
    done = await rig.run("touch new", at={"verify": lambda: setattr(registry, "status", 503)})
    assert_outage(done)
    assert done.proof is None
    registry.status = None
    done = await rig.complete("exit 1", **probe(2))
    assert "implement" not in rig.host.phases
    assert [check.exit_code for check in done.proof.checks] == [0]
    assert not any(check.red_on_base for check in done.proof.checks)


@pytest.mark.parametrize(
    "setup",
    [f"{UV_INSTALL} --index-url URL/simple left", "npm install --fetch-retries 0 --registry URL left", "curl -fsS URL"],
)
async def test_inside_tls_only_the_tool_can_tell_an_outage_from_a_missing_package(tmp_path, home, monkeypatch, setup):
    authority = Authority()
    (home / "ca.pem").write_text(authority.pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(home / "ca.pem"))
    monkeypatch.setenv("PATH", path_with_npm(tmp_path))
    with Registry(tls=authority.server_context(HOST)) as registry:
        rig = project(tmp_path, setup=setup.replace("URL", registry.url))
        assert (await rig.run("touch new")).error_code == "setup"
        registry.status = 503
        assert_outage(await rig.run("touch new", key="T-2"))


@pytest.mark.parametrize("is_listening", [True, False])
async def test_a_companys_registry_that_is_down(tmp_path, home, registry, is_listening):
    url = registry.url if is_listening else f"http://{HOST}:{free_port()}"
    write_files(home, {".config/pip/pip.conf": f"[global]\nindex-url = {url}/simple\n"})
    registry.status = 502
    assert_outage(await project(tmp_path, setup=f"{UV_INSTALL} left").run("touch new"))


@pytest.mark.parametrize("is_listening", [True, False])
async def test_a_tool_waits_for_its_channel(tmp_path, is_listening):
    with Channel() as channel:
        channel.status = 503
        url = channel.url if is_listening else f"http://{HOST}:{free_port()}"
        assert_outage(await Rig(tmp_path, recipe(tools=["widget"]), tools_channel_url=url).run("touch new"))


async def test_so_does_a_set_up_that_fails_without_a_detected_tool(tmp_path):
    files = recipe(setup="go version | grep 1.99") | {"go.mod": "module app\n\ngo 1.99\n", "app.go": "package app\n"}
    with Channel() as channel:
        channel.add("go", "1.99.0")
        channel.status = 503
        rig = Rig(tmp_path, files, tools_channel_url=channel.url)
        assert_outage(await rig.run("touch new"))
        channel.status = None
        await rig.complete("touch new", **probe(2))
