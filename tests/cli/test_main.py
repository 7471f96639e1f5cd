"""The entry point: help, what each command imports, and a reader that leaves."""

import os
import subprocess
import sys

from brevi import __version__
from brevi.cli.main import MODULES
from tests.cli.shell import finish
from tests.harness import Host
from tests.isolation import PYTHON_BIN


def test_every_command_has_help(brevi):
    assert brevi("--version").stdout == f"brevi {__version__}\n"
    listing = brevi("--help").stdout
    for name in MODULES:
        assert f"\n  {name} " in listing
        assert brevi(name, "--help").stdout.startswith(f"Usage: brevi {name} ")


def test_commands_that_only_call_the_host_import_none_of_its_stack(brevi):
    with Host(brevi.home, local_worker=False):
        for arguments in (["--help"], ["runs"], ["worker", "pair"], ["task", "list"]):
            command = [PYTHON_BIN / "python", "-X", "importtime", "-m", "brevi", *arguments]
            report = subprocess.run(command, env=brevi.env, capture_output=True, text=True, check=True).stderr
            imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
            assert "click" in imported
            assert not imported & {"trio", "pydantic", "quart", "hypercorn", "httpx"}


def test_a_closed_pipe_ends_a_listing_quietly(brevi):
    reader, writer = os.pipe()
    os.close(reader)
    process = brevi.start("runs", stdout=writer)
    os.close(writer)
    assert finish(process, 141).stderr == ""


def test_commands_that_read_no_settings_import_no_heavy_library():
    light = "audit autopilot connect dashboard notify people retry service stats status steering tokens usage"
    code = f"import sys, {', '.join(f'brevi.cli.commands.{name}' for name in light.split())}; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pydantic", "trio", "httpx"} & set(modules)


def test_neither_config_nor_connect_imports_the_server():
    modules = "brevi.cli.commands.config, brevi.cli.commands.connect"
    code = f"import sys, {modules}; print({{'trio', 'httpx', 'quart'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
