"""The brevi-worker command."""

import os
import socket
import sys
from pathlib import Path
from typing import TextIO

import click
import trio

from brevi import __version__
from brevi.protocol.errors import BreviError, InvalidError
from brevi.protocol.management.fleet import POOL_TOKEN_PREFIX, WorkerIdentity
from brevi.protocol.management.health import EXIT_NO_SANDBOX
from brevi.system.daemon import start_logging
from brevi.system.groups import ungrouped
from brevi.system.home import find_home, make_home
from brevi_worker.daemon import NoSandboxError, WorkerOptions, run_worker
from brevi_worker.link.credentials import WorkerCredentials
from brevi_worker.link.dial import host_url


@click.command()
@click.option("--host", metavar="URL", help="The host to work for. After pairing it is remembered.")
@click.option("--token", envvar="BREVI_TOKEN", help="A pairing token from `brevi worker pair`; also BREVI_TOKEN.")
@click.option(
    "--token-file", type=click.File(encoding="utf-8-sig", errors="replace"), help="A file that holds the token."
)
@click.option(
    "--drain-minutes",
    type=click.IntRange(0, 7 * 24 * 60),
    default=240,
    show_default=True,
    help="In a pool, how long SIGTERM waits for runs before handing them back.",
)
@click.option("--name", help="The name to enrol under; this machine's by default.")
@click.option("--concurrency", type=click.IntRange(1, 64), help="Runs at once; sandbox.concurrency by default.")
@click.option("--local", is_flag=True, hidden=True)
@click.version_option(__version__, prog_name="brevi-worker")
def work(
    host: str | None,
    token: str | None,
    token_file: TextIO | None,
    drain_minutes: int,
    name: str | None,
    concurrency: int | None,
    local: bool,
) -> None:
    """Run agents on this machine for a brevi host, until Ctrl-C. BREVI_HOME says where its files are kept.

    With BREVI_POOL_TOKEN, from `brevi worker pool create`, it is ephemeral: it joins that pool, finishes its runs on
    SIGTERM, and leaves. BREVI_LOG_FORMAT=json writes the log as JSON lines, and BREVI_LOG_LEVEL sets its detail.
    """
    home = find_home()
    try:
        start_logging("worker", quiet=local)
        make_home(home)
        if local:
            introduction = sys.stdin.readline()
            if not introduction:
                return  # its host was killed just after starting it
            identity = WorkerIdentity.model_validate_json(introduction)
            credentials = WorkerCredentials(identity.host, None, identity, None)
        else:
            token = (token_file.read(1024) if token_file else token or "").strip()
            credentials = _credentials(home, host and host_url(host), token)
        options = WorkerOptions(home, credentials, name or socket.gethostname(), concurrency, local, drain_minutes)
        with ungrouped():
            trio.run(run_worker, options)
    except NoSandboxError as error:
        click.echo(error, err=not local)  # the host reads its local worker's reason from stdout
        sys.exit(EXIT_NO_SANDBOX)
    except BreviError as error:
        sys.exit(str(error))


def _credentials(home: Path, host: str | None, token: str) -> WorkerCredentials:
    pool_token = os.environ.pop("BREVI_POOL_TOKEN", "").strip()  # so that no child process inherits it
    if pool_token and token:
        raise InvalidError("BREVI_POOL_TOKEN is set, and a pairing token is given too; use one of them.")
    if token.startswith(POOL_TOKEN_PREFIX):
        raise InvalidError("That is a pool's token; put it in BREVI_POOL_TOKEN instead.")
    return (
        WorkerCredentials.of_pool(home, host, pool_token)
        if pool_token
        else WorkerCredentials.load(home, host, token or None)
    )
