"""brevi train"""

import sys
from pathlib import Path

import click

from brevi.cli.host.client import Host, route
from brevi.cli.host.train import ask_for_train, repo_meant_in
from brevi.cli.inputs.checkout import find_top
from brevi.cli.output.screen import Screen, json_option, one_line, print_json
from brevi.cli.output.words import count
from brevi.protocol.documents import Json
from brevi.protocol.errors import UnavailableError
from brevi.system.config_file import load_config

FIRST_WAIT_SECONDS = 2
WAIT_SECONDS = 20
MOST_STALE_ANSWERS = 3  # after these, the base is too busy to wait for


@click.command()
@click.argument("repo", required=False)
@click.option("--no-wait", is_flag=True, help="Show the last answer at once, even if it is out of date.")
@json_option
def train(repo: str | None, no_wait: bool, as_json: bool) -> None:
    """Show an order in which the green changes all merge, proven together, and which changes are held.

    REPO is a key in config.json, or a checkout that `brevi run` has worked in. Without it, that is the current
    checkout, or the only repository. It uses no model, and merges and pushes nothing.

    Exits 0 with an answer, also if changes are held, and 1 if there can be none.
    """
    with Host() as host:
        name = _name_of(host, repo)
        answer = ask_for_train(host, name, 0) if no_wait else _wait_for_train(host, name)
        if answer["problem"] and not no_wait:
            raise UnavailableError(answer["problem"])
        if as_json:
            print_json(answer)
        else:
            _show(host, answer)


def _name_of(host: Host, given: str | None) -> str | None:
    """A key, or the top of a checkout. A remote host has no checkout of this machine."""
    if host.remote:
        return given
    if given is None:
        return repo_meant_in(host, Path())
    is_folder = given not in load_config(host.home).repos and Path(given).is_dir()
    return str(find_top(Path(given))) if is_folder else given


def _wait_for_train(host: Host, name: str | None) -> Json:
    answer = ask_for_train(host, name, FIRST_WAIT_SECONDS)
    proofs = {answer["proven_at"]}
    if not (answer["is_current"] or answer["problem"]) and sys.stderr.isatty():
        click.echo("Proving the changes together, once a worker has an idle slot…", err=True)
    while not (answer["is_current"] or answer["problem"]) and len(proofs) <= MOST_STALE_ANSWERS:
        answer = ask_for_train(host, name, WAIT_SECONDS)
        proofs.add(answer["proven_at"])
    return answer


def _show(host: Host, answer: Json) -> None:
    screen = Screen()
    ready = answer["ready"]
    held = answer["held"]
    named = [*ready, *(run_id for each in held for run_id in (each["run"], *each["with"]))]
    runs = {run_id: host.get(route("/api/v1/runs", run_id, view="full")) for run_id in dict.fromkeys(named)}
    if ready:
        verb = "merges" if len(ready) == 1 else "merge in this order"
        where = f"onto {answer['base'][:7]}, proven as {answer['commit'][:7]}"
        screen.paragraph("", f"{count(len(ready), 'change')} {verb} {where}.", "good")
        rows = [[str(place), *_cells(runs[run_id])] for place, run_id in enumerate(ready, 1)]
        screen.table(["#", "ticket", "change", "title"], rows)
    for run_id, task_ids in answer["after"].items():
        warning = f"{runs[run_id]['ticket']} depends on {', '.join(task_ids)} in another repository; merge that first."
        screen.paragraph("", one_line(warning), "warn")
    if held:
        if ready:
            screen.line()
        screen.paragraph("", f"{count(len(held), 'change')} {'is' if len(held) == 1 else 'are'} held.", "warn")
    for each in held:
        others = ", ".join(runs[run_id]["ticket"] for run_id in each["with"]) or "the base"
        run = runs[each["run"]]
        screen.paragraph("", one_line(f"{run['ticket']} ({each['reason']}, with {others}): {run['title']}"), "bold")
        screen.paragraph("  ", one_line(each["detail"]), "")
    if not named:
        is_known = answer["is_current"]
        screen.line(f"{answer['id']} has no green change to merge." if is_known else "No train has been proven yet.")
    elif not answer["is_current"]:
        screen.paragraph("", "This is out of date: the base or a change has moved since.", "warn")
    for remark in filter(None, [answer["note"], answer["problem"]]):
        screen.paragraph("", one_line(remark), "warn")


def _cells(run: Json) -> list[str]:
    return [one_line(text) for text in (run["ticket"], run["pr_url"] or run["branch"] or "", run["title"])]
