"""brevi serve"""

import logging
import os
from urllib.parse import quote

import click
from pydantic import TypeAdapter, ValidationError

from brevi import __version__
from brevi.cli.output.screen import Screen
from brevi.nurseries.host import HostOptions, Ready, run_host
from brevi.protocol.base import explain
from brevi.protocol.errors import BreviError, InvalidError
from brevi.protocol.settings.config import Config
from brevi.rules.agents import agent_kind, connect_command, has_credential, subscription_problem
from brevi.rules.settings.names import Document
from brevi.system.home import find_home
from brevi.system.logs import logs_as_json

log = logging.getLogger(__name__)


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), help="Listen here instead of server.port; 0 takes a free one.")
@click.option("--no-local-worker", is_flag=True, help="Run nothing on this machine; leave it to paired workers.")
@click.option("--settings", metavar="JSON", help="Merge these into config.json first, as a container may need to.")
@click.option("--temporary", is_flag=True, hidden=True)
def serve(port: int | None, no_local_worker: bool, settings: str | None, temporary: bool) -> None:
    """Run the host, which owns the queue, and a worker on this machine, until Ctrl-C.

    BREVI_HOME says where state is kept (default ~/.brevi). BREVI_MANAGEMENT_TOKEN fixes the API's token.
    BREVI_LOG_FORMAT=json writes the log as JSON lines, and BREVI_LOG_LEVEL sets its detail.
    """
    options = HostOptions(
        home=find_home(),
        port=port,
        token=os.environ.get("BREVI_MANAGEMENT_TOKEN") or None,
        settings=_parsed(settings) if settings else None,
        local_worker=not no_local_worker,
        temporary=temporary,
    )
    try:
        run_host(options, lambda ready: _announce(ready, options))
    except BreviError:
        raise
    except Exception:
        log.exception("The host crashed")  # a daemon's stderr is its log
        raise


def _parsed(settings: str) -> Document:
    try:
        return TypeAdapter(Document).validate_json(settings)
    except ValidationError as error:
        raise InvalidError(f"--settings needs one JSON object ({explain(error)}); correct it.") from error


def _announce(ready: Ready, options: HostOptions) -> None:
    """Say that the host is up, how it is set up, and what to do next."""
    if logs_as_json():  # a collector gets no link, which holds the launch token
        log.info(
            "brevi %s is listening on %s; the fleet listener is %s.", __version__, ready.url, ready.fleet_url or "off"
        )
        return
    screen = Screen()
    screen.line((f"brevi {__version__}", "bold"), f" is listening on {ready.url}")
    if options.temporary:
        return
    config = ready.config
    rows = {
        "Home": str(options.home),
        "Tickets": ", ".join(
            ["tasks", *(f'{name} issues labelled "{config.trigger.label}"' for name in ready.trackers)]
        ),
        "Repos": ", ".join(config.repos) or "none",
        "Forges": ", ".join(ready.forges) or "none connected; runs deliver branches, not pull requests",
        "Agent": config.agent.command + ("" if _agent_is_connected(config) else ", with no saved credential"),
        "Worker": (ready.execution_problem or "on this machine") if options.local_worker else "none on this machine",
        "Fleet": ready.fleet_url or "off",
    }
    if config.team.url:
        rows["Team"] = config.team.url
    for label, text in rows.items():
        screen.paragraph((f"  {label:<9}", "dim"), text)
    # The fragment never leaves the browser, and the page takes it out of the address bar.
    screen.line(("Dashboard: ", "bold"), f"{ready.url}/#token={quote(ready.token, safe='')}")
    screen.paragraph(("Next: ", "bold"), _next_step(ready, options))


def _agent_is_connected(config: Config) -> bool:
    kind = agent_kind(config.agent.command)
    return kind is None or has_credential(kind, config.agent)


def _next_step(ready: Ready, options: HostOptions) -> str:
    kind = agent_kind(ready.config.agent.command)
    is_connected = _agent_is_connected(ready.config)
    if kind and not is_connected and (problem := subscription_problem(kind, ready.config.agent)):
        return problem
    if not options.local_worker:
        return "run `brevi worker add USER@HOST` in another terminal to add a machine that does the work."
    if ready.execution_problem:
        return "run `brevi doctor` to mend this machine, or `brevi worker add USER@HOST` to add another."
    if not ready.config.repos:
        return "open the dashboard, which takes you to a first result, or run `brevi config add-repo` in a repository."
    if kind and not is_connected:
        command = connect_command(kind)
        return f"connect the agent in the dashboard or with `{command}`, so that queued tasks can run."
    return 'add a task in the dashboard, or with `brevi task add "a task"`.'
