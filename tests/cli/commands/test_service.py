import getpass
import json
import os
import plistlib
import sys

import pytest

from brevi.cli.host.locate import live_address
from brevi.cli.host.service_managers import Launchd
from brevi.protocol.errors import InvalidError
from brevi.rules.units import service_unit
from tests.doubles.service_manager import Service, assert_sound, install_into, read_unit
from tests.harness import Host, eventually, free_port
from tests.repos import write_files


@pytest.fixture
def tools(brevi, home):
    """A folder that leads PATH, with a name that a unit or a plist could misread."""
    folder = home / 'my "tools" <100%h> $HOME \\n'
    folder.mkdir()
    install_into(folder)
    brevi.env |= {"PATH": f"{folder}:.:{brevi.env['PATH']}", "ANTHROPIC_API_KEY": "sk-secret"}
    write_files(brevi.state, {"config.json": json.dumps({"server": {"port": free_port()}})})
    yield folder
    Service(home).stop()


def test_the_host_is_installed_restarted_and_removed(brevi, home, tools):
    assert brevi.json("service", "status", code=1)["state"] == "not installed"
    assert "The host is running" in brevi("service", "install").stdout
    unit = home / ".config/systemd/user/brevi.service"
    assert_sound(unit)
    assert read_unit(unit)[1]["PATH"] == brevi.env["PATH"].replace(":.:", ":")
    assert "sk-secret" not in unit.read_text()
    assert (home / "lingering").read_text() == getpass.getuser()
    [worker] = eventually(lambda: [each for each in brevi.json("worker", "list") if "capabilities" in each])
    assert "claude" in worker["capabilities"]["agentCommands"]

    first = brevi.json("service", "status")["host"]["pid"]
    write_files(tools, {"loginctl": "#!/bin/sh\necho Access denied >&2; exit 1"})
    assert "(Access denied); run `sudo loginctl enable-linger" in brevi("service", "install").stderr
    assert brevi.json("service", "status")["host"]["pid"] != first

    brevi("service", "uninstall")
    assert unit.exists() is False
    assert live_address(brevi.state) is None
    assert (brevi.state / "config.json").exists() is True
    assert brevi("service", "uninstall").stdout == "No service is installed.\n"


def test_what_stands_in_the_way_is_named(brevi, home, tools):
    with Host(home, local_worker=False) as host:
        assert f"(process {host.process.pid}); stop it first" in brevi.refusal("service", "install", code=1)
        brevi.env["BREVI_HOME"] = str(home / "second")
        write_files(home / "second", {"config.json": json.dumps({"server": {"port": host.port}})})
        assert "did not start; see `journalctl --user -u brevi-" in brevi.refusal("service", "install", code=1)
    brevi("service", "uninstall")
    write_files(tools, {"systemctl": "#!/bin/sh\necho Failed to connect to bus >&2; exit 1"})
    assert "(Failed to connect to bus); log in as this user" in brevi.refusal("service", "install", code=1)
    write_files(home / "second", {"config.json": "{"})
    assert "not valid JSON" in brevi.refusal("service", "install")
    assert list((home / ".config/systemd/user").iterdir()) == []


def test_launchd_runs_the_host_from_its_plist(brevi, tools):
    os.environ.update(brevi.env)
    launchd = Launchd(brevi.state)
    for _ in range(2):
        assert "only schedules" in launchd.install()
        eventually(lambda: live_address(brevi.state))
    assert launchd.state() == "running"
    assert plistlib.loads(launchd.file.read_bytes())["EnvironmentVariables"]["PATH"].startswith(f"{tools}:")
    assert "sk-secret" not in launchd.file.read_text()
    launchd.uninstall()
    assert launchd.state() == "not loaded"
    assert launchd.file.exists() is False
    assert live_address(brevi.state) is None


def test_a_unit_refuses_what_it_cannot_hold_as_text():
    with pytest.raises(InvalidError, match="control characters"):
        service_unit("host", [sys.executable], {"PATH": "/bin\nExecStartPre=/bin/false"}, None)
    with pytest.raises(InvalidError, match="systemd cannot run"):
        service_unit("host", ["/it's/python"], {}, None)
