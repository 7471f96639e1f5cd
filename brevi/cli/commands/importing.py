"""brevi import"""

from dataclasses import asdict
from pathlib import Path

import click
import trio

from brevi.cli.host.locate import keep_hosts_out
from brevi.cli.output.screen import Screen, json_option, print_json
from brevi.cli.output.words import count
from brevi.store.importer import import_home
from brevi.store.store import Store
from brevi.system.groups import ungrouped
from brevi.system.home import find_home


@click.command("import")
@click.argument("source", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@json_option
def import_(source: Path, as_json: bool) -> None:
    """Bring in the settings, runs, memories and workers of the TypeScript brevi's home.

    DIR is not changed, and a second import adds only what is new. Unfinished runs are queued again.
    """
    home = find_home()
    with keep_hosts_out(home), Store(home.resolve()) as store, ungrouped():
        done = trio.run(import_home, store, source.resolve())
    if as_json:
        print_json(asdict(done))
        return
    screen = Screen()
    for warning in done.warnings:
        screen.paragraph(("! ", "warn"), warning)
    memories = f"{done.memories} {'memory' if done.memories == 1 else 'memories'}"
    parts = [count(done.runs, "run"), memories, count(done.workers, "worker"), *["the settings"] * done.settings]
    screen.line(f"Imported {', '.join(parts[:-1])} and {parts[-1]}.")
    if done.requeued:
        screen.line(f"{count(done.requeued, 'unfinished run')} will start again with `brevi serve`.")
