"""brevi autopilot"""

import click

from brevi.cli.host.client import Host, route
from brevi.cli.host.runs import RUNS, find_run
from brevi.cli.output.screen import Screen, json_option, print_json
from brevi.cli.output.words import command_name
from brevi.protocol.documents import Json

CAUSES = {"ci": "failed CI", "reviews": "review feedback", "conflicts": "conflicts"}


@click.command()
@click.argument("name", metavar="RUN")
@click.argument("setting", type=click.Choice(["on", "off"]), required=False)
@json_option
def autopilot(name: str, setting: str | None, as_json: bool) -> None:
    """Show or switch a run's autopilot, which mends CI, reviews and conflicts on its pull request.

    After it has given up, `on` lets it try again. `off` lets a round that has begun finish.
    RUN is an id, the start of one, or a ticket's identifier.
    """
    with Host() as host:
        run = find_run(host, name)
        if setting:
            run = host.call("POST", route(RUNS, run["id"], "autopilot"), {"enabled": setting == "on"})
        settings = host.get("/api/config")["autopilot"]
    state = {"enabled": True, "rounds": 0} | run.get("autopilot", {})
    if as_json:
        print_json(state)
    else:
        _show(Screen(), run, state, settings)


def _show(screen: Screen, run: Json, state: Json, settings: Json) -> None:
    most = settings["maxRounds"]
    if reason := state.get("gaveUp"):
        screen.paragraph(("Autopilot ", "dim"), f"has stopped. {reason}", "warn")
        screen.paragraph(("Next      ", "dim"), f"`brevi autopilot {command_name(run)} on` lets it try again.")
    elif state["enabled"]:
        causes = ", ".join(words for cause, words in CAUSES.items() if settings[cause])
        screen.paragraph(("Autopilot ", "dim"), f"on, for {causes or 'nothing: the autopilot settings are all off'}")
    else:
        screen.paragraph(("Autopilot ", "dim"), "off")
    advice = "; raise autopilot.maxRounds for more" if state["rounds"] >= most else ""
    screen.paragraph(("Rounds    ", "dim"), f"{state['rounds']} of {most}{advice}")
    screen.line(
        ("PR        ", "dim"), f"{run['prUrl']} ({run.get('prState', 'open')})" if "prUrl" in run else "none yet"
    )
