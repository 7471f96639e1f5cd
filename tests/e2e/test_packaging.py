"""The wheel, installed away from the checkout, with nothing but its own files and its dependencies."""

import json
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from brevi.integrations.installer.own_package import WHEEL_NAME
from tests.harness import Host
from tests.isolation import NO_CHANNEL, PYTHON_BIN, ROOT, scratch_environment
from tests.wheelhouse import make_wheelhouse

UV = PYTHON_BIN / "uv"
REPACK = "import sys; from brevi.integrations.installer.own_package import *; sys.stdout.buffer.write(own_wheel())"


def run(*command, cwd, **variables):
    environment = scratch_environment(cwd) | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


@pytest.fixture
def wheel(tmp_path):
    """Built from the sdist, so a file that either leaves out is missed."""
    build = [UV, "build", "--offline", "--no-build-isolation", "--python", sys.executable, "--out-dir", "dist", ROOT]
    run(*build, cwd=tmp_path)
    return tmp_path / "dist" / WHEEL_NAME


def package_files(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist() if ".dist-info/" not in name}


def test_the_wheel_runs_the_demo_serves_the_dashboard_and_can_hand_itself_on(wheel, tmp_path, home):
    offline = ["--offline", "--find-links", make_wheelhouse(tmp_path / "wheels")]
    run(UV, "tool", "install", *offline, "--python", sys.executable, wheel, cwd=home)
    brevi = home / ".local/bin/brevi"
    path = "/usr/bin:/bin"
    assert shutil.which("brevi-worker", path=brevi.parent)

    host = Host(home, {"sandbox": {"toolsChannelUrl": NO_CHANNEL}}, env={"PATH": path})
    host.command[0] = brevi
    with host:
        demo = json.loads(run(brevi, "demo", "--json", cwd=home, PATH=path))
        assert demo["status"] == "completed"
        assert demo["proof"]["status"] == "green"
        assets = re.findall(r'"(/assets/[^"]+)"', host.http.get("/").text)
        assert any(asset.endswith(".js") for asset in assets)
        assert {host.http.get(asset).status_code for asset in assets} == {200}

    (tmp_path / "again.whl").write_bytes(run(brevi.resolve().with_name("python"), "-c", REPACK, cwd=home))
    assert package_files(tmp_path / "again.whl") == package_files(wheel)
