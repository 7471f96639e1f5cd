"""What the installer asks of a new release before it starts the service: `python -m brevi_worker.enrol`."""

import json
import platform
import socket
import sys
from pathlib import Path
from typing import TextIO

import click
import trio

from brevi import __version__
from brevi.protocol.errors import BreviError, ForbiddenError, UnavailableError
from brevi.protocol.worker.channel import ChannelClosedError
from brevi.protocol.worker.frames import PROTOCOL_VERSION, Register, Registered, Rejected, WorkerCapabilities
from brevi.system.config_file import load_config, read_config_document
from brevi.system.files import replace_file
from brevi.system.groups import first_error, ungrouped
from brevi.system.home import find_home, make_home
from brevi_worker.link.conversation import HOST_FRAME
from brevi_worker.link.credentials import WorkerCredentials
from brevi_worker.link.dial import dial, host_url
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.probe import sandbox_problem

ENROL_SECONDS = 30
NO_AGENT = "(enrolling)"  # no run asks for this, so none is placed on a process that is about to exit


@click.group()
def main() -> None:
    make_home(find_home())


@main.command()
def check() -> None:
    """Fail unless a sandbox runs here."""
    home = find_home()
    if problem := trio.run(sandbox_problem, Sandboxes(load_config(home).sandbox, home)):
        raise UnavailableError(problem)


@main.command()
@click.option("--host", required=True)
@click.option("--token-file", type=click.File(), required=True, help="Empty, to keep the enrolment.")
@click.option("--name", required=True)
@click.option("--concurrency", type=int)
def join(host: str, token_file: TextIO, name: str, concurrency: int | None) -> None:
    """Exchange the pairing token for a credential, without taking any work."""
    home = find_home()
    credentials = WorkerCredentials.load(home, host_url(host), token_file.read().strip() or None)
    if concurrency:
        _save_concurrency(home, concurrency)
    if credentials.token:
        with ungrouped():
            trio.run(_enrol, credentials, name or socket.gethostname())


def _save_concurrency(home: Path, concurrency: int) -> None:
    """In config.json and not in the unit, so that an upgrade keeps it."""
    document = read_config_document(home)
    document.setdefault("sandbox", {})["concurrency"] = concurrency
    replace_file(home / "config.json", json.dumps(document, indent=2).encode())


async def _enrol(credentials: WorkerCredentials, name: str) -> None:
    capabilities = WorkerCapabilities(
        os=sys.platform,
        arch=platform.machine(),
        max_concurrency=1,
        version=__version__,
        agent_commands=[NO_AGENT],
        features=["proof"],
    )
    register = Register(
        protocol_version=PROTOCOL_VERSION, auth=credentials.auth(), name=name, capabilities=capabilities
    )
    cause: BaseException = TimeoutError("it did not answer")
    try:
        with trio.move_on_after(ENROL_SECONDS):
            async with dial(credentials) as channel:
                await channel.send(register.to_json())
                answer = HOST_FRAME.validate_json(await channel.receive())
                if isinstance(answer, Rejected):
                    raise ForbiddenError(answer.reason)
                if isinstance(answer, Registered) and answer.credential:
                    credentials.enrolled(answer.worker_id, answer.credential)
                    return
    except* ChannelClosedError as closed:
        cause = first_error(closed)
    raise UnavailableError(
        f"This machine cannot reach the host at {credentials.host} ({cause}); open that port, or set "
        "fleet.publicUrl to an address that it can reach and restart the host."
    )


if __name__ == "__main__":
    try:
        main()
    except BreviError as error:
        sys.exit(f"@brevi error {error}")
