"""brevi open and brevi app"""

import signal
import subprocess
import sys
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from brevi.cli.host.client import RETRY_SECONDS, START_SECONDS, Host
from brevi.cli.host.locate import Address, lasting_address
from brevi.cli.output.screen import Screen
from brevi.cli.output.window import show_window
from brevi.protocol.errors import UnavailableError
from brevi.system.home import find_home


@click.command("open")
@click.option("--print", "only_print", is_flag=True, help="Print the link, and open nothing.")
def open(only_print: bool) -> None:  # noqa: A001 - commands are found by their names
    """Open the running host's dashboard in the browser. The link signs in once, within five minutes."""
    home = find_home()
    address = lasting_address(home)
    if address is None:
        raise UnavailableError("No host is running; start one with `brevi serve`, or with `brevi app`.")
    link = _new_link(home, address)
    click.echo(link)
    if not only_print:
        webbrowser.open(link)


@click.command()
@click.option("--browser", is_flag=True, help="Use the browser, even where a window is possible.")
def app(browser: bool) -> None:
    """Open the dashboard in a window of its own, or else in the browser.

    If no host is running it starts one, which stops when the window closes, or at Ctrl-C.
    """
    home = find_home()
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))  # so that the host and the window stop too
    with _running_host(home) as (address, started):
        if not browser:
            obstacle = show_window(home, _new_link(home, address))
            if obstacle is None:
                return
            Screen().paragraph("", f"{obstacle}, so the browser is used.")
        link = _new_link(home, address)
        click.echo(link)
        webbrowser.open(link)
        if started:
            sys.exit(started.wait())


def _new_link(home: Path, address: Address) -> str:
    """A link to the dashboard that signs in once."""
    with Host(home) as host:
        return f"http://127.0.0.1:{address.port}/#token={host.call('POST', '/sign-in/code')['code']}"


@contextmanager
def _running_host(home: Path) -> Iterator[tuple[Address, subprocess.Popen[bytes] | None]]:
    """The address of a lasting host, and its process if it had to be started, which then ends with the block."""
    if address := lasting_address(home):
        yield address, None
        return
    with subprocess.Popen([sys.executable, "-P", "-m", "brevi", "serve"], stdin=subprocess.DEVNULL) as started:
        try:
            yield _await_address(home, started), started
        finally:
            started.terminate()


def _await_address(home: Path, started: subprocess.Popen[bytes]) -> Address:
    deadline = time.monotonic() + START_SECONDS
    while not (address := lasting_address(home)):
        if started.poll() is not None:
            sys.exit(started.returncode)  # the host has said why
        if time.monotonic() > deadline:
            raise UnavailableError("The host did not start; run `brevi serve` to see why.")
        time.sleep(RETRY_SECONDS)
    return address
