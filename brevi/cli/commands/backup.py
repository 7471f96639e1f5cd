"""brevi backup and restore"""

import time
from pathlib import Path

import click

from brevi.cli.host.locate import keep_hosts_out
from brevi.cli.output.screen import Screen, json_option, print_json
from brevi.cli.output.words import count
from brevi.protocol.errors import ConflictError, InvalidError
from brevi.store.backup import restore_backup, write_backup
from brevi.system.home import find_home


@click.command()
@click.argument("target", metavar="[FILE]", default=".", type=click.Path(path_type=Path))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@json_option
def backup(target: Path, force: bool, as_json: bool) -> None:
    """Save the host's runs, tasks, workers and settings to one file, even while it runs.

    The file holds your credentials. Given a folder, brevi names the file by the time.
    """
    if target.is_dir():
        target /= time.strftime("brevi-%Y%m%d-%H%M%S.zip")
    if not target.parent.is_dir():
        raise InvalidError(f"There is no folder {target.parent}; make it, or name another file.")
    if target.exists() and not force:
        raise ConflictError(f"{target} exists; name another file, or replace it with --force.")
    runs = write_backup(find_home(), target)
    if as_json:
        print_json({"file": str(target.absolute()), "runs": runs})
    else:
        Screen().line(f"Saved {count(runs, 'run')} to {target}. It holds your credentials, so keep it private.")


@click.command()
@click.argument("source", metavar="FILE", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(source: Path) -> None:
    """Fill a new home from a backup. Runs that were unfinished are queued again."""
    home = find_home()
    with keep_hosts_out(home):
        runs = restore_backup(source, home)
    Screen().line(
        f"Restored {count(runs, 'run')} to {home}. Stop the old host, if it still runs, before `brevi serve`."
    )
