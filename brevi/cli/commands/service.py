"""brevi service"""

import sys

import click

from brevi.cli.host.locate import lasting_address
from brevi.cli.host.service_managers import ServiceManager, manager_for, wait_until
from brevi.cli.output.screen import Screen, json_option, print_json
from brevi.protocol.errors import ConflictError, UnavailableError
from brevi.system.home import find_home, make_home

NOT_INSTALLED = "not installed"
GAVE_UP = ("failed", "auto-restart")


@click.group()
def service() -> None:
    """Keep the host running in the background, as a service of your own user."""


@service.command()
def install() -> None:
    """Start the host now and at every boot, with this shell's PATH. Run it again after changing PATH or brevi."""
    from brevi.system.config_file import load_config  # only now, since it imports pydantic

    home = find_home()
    load_config(home)  # a bad config.json is better refused here than in the service's log
    make_home(home)
    manager = manager_for(home)
    earlier = lasting_address(home)
    if earlier and _state(manager) != "running":
        raise ConflictError(f"A host is already running on {home} (process {earlier.pid}); stop it first.")
    warning = manager.install()
    wait_until(lambda: lasting_address(home) not in (None, earlier) or manager.state() in GAVE_UP)
    address = lasting_address(home)
    if address is None or address == earlier:
        raise UnavailableError(f"The service is installed, but the host did not start; see `{manager.log_command}`.")
    screen = Screen()
    screen.line(("The host is running", "good"), f" on port {address.port}; `brevi open` shows it.")
    screen.line(("  File  ", "dim"), str(manager.file))
    screen.line(("  Log   ", "dim"), manager.log_command)
    if warning:
        Screen(sys.stderr).paragraph("", warning, "warn")


@service.command()
def uninstall() -> None:
    """Stop the host and remove its service. Its settings and runs stay."""
    manager = manager_for(find_home())
    if not manager.file.exists():
        Screen().line("No service is installed.")
        return
    manager.uninstall()
    Screen().line(f"Stopped the host and removed its service; {find_home()} is untouched.")


@service.command()
@json_option
def status(as_json: bool) -> None:
    """Show whether the service runs. Exits 1 if it does not."""
    manager = manager_for(find_home())
    state = _state(manager)
    address = lasting_address(find_home())
    if as_json:
        host = address and {"pid": address.pid, "port": address.port}
        print_json({"state": state, "file": str(manager.file), "log": manager.log_command, "host": host})
    else:
        rows = {"Service": state, "Host": f"process {address.pid}, port {address.port}" if address else "not running"}
        more = {"File": str(manager.file), "Log": manager.log_command}
        for label, text in (rows | ({"Next": "brevi service install"} if state == NOT_INSTALLED else more)).items():
            Screen().line((f"{label:<9}", "dim"), text)
    sys.exit(0 if state == "running" and address else 1)


def _state(manager: ServiceManager) -> str:
    return manager.state() if manager.file.exists() else NOT_INSTALLED
