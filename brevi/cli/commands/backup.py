"""brevi backup and restore"""

import sys
import time
from pathlib import Path

import click

from brevi.cli.host.locate import keep_hosts_out
from brevi.cli.output.screen import Screen, json_option, print_json
from brevi.cli.output.words import count
from brevi.protocol.errors import ConflictError, InvalidError
from brevi.store.backup import restore_backup, write_backup
from brevi.store.damage import describe_short_logs
from brevi.store.rebuild import Rebuilt, rebuild_database
from brevi.system.home import find_home


@click.command()
@click.argument("target", metavar="[FILE]", default=".", type=click.Path(path_type=Path))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@json_option
def backup(target: Path, force: bool, as_json: bool) -> None:
    """Save the host's runs, tasks, workers and settings to one file, even while it runs.

    The file holds your credentials, and is checked before it replaces anything. Given a folder, brevi names the file
    by the time.
    """
    if target.is_dir():
        target /= time.strftime("brevi-%Y%m%d-%H%M%S.zip")
    if not target.parent.is_dir():
        raise InvalidError(f"There is no folder {target.parent}; make it, or name another file.")
    if target.exists() and not force:
        raise ConflictError(f"{target} exists; name another file, or replace it with --force.")
    home = find_home()
    runs, short_logs = write_backup(home, target)
    _warn_of(short_logs, home)
    if as_json:
        print_json({"file": str(target.absolute()), "runs": runs})
    else:
        Screen().line(f"Saved {count(runs, 'run')} to {target}. It holds your credentials, so keep it private.")


@click.command()
@click.argument(
    "source", metavar="[FILE]", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
def restore(source: Path | None) -> None:
    """Fill a new home from a backup. With no FILE, rebuild this home's damaged database from its automatic copy.

    Runs that workers held are queued again.
    """
    home = find_home()
    if source is None:
        with keep_hosts_out(home):
            _show(rebuild_database(home), home)
        return
    with keep_hosts_out(home):
        runs, short_logs = restore_backup(source, home)
    _warn_of(short_logs, home)
    Screen().line(
        f"Restored {count(runs, 'run')} to {home}. Stop the old host, if it still runs, before `brevi serve`."
    )


def _warn_of(short_logs: list[str], home: Path) -> None:
    if short_logs:
        Screen(sys.stderr).paragraph(("! ", "warn"), describe_short_logs(home, short_logs))


def _show(rebuilt: Rebuilt, home: Path) -> None:
    """Say what came back, and what did not."""
    screen = Screen()
    changes = "every change recorded since" if rebuilt.is_whole else "the changes that could be read"
    screen.line(f"Rebuilt the database, with {count(rebuilt.runs, 'run')}, from {rebuilt.copy} and {changes}.")
    if not rebuilt.is_whole:
        warning = "Some changes are lost: their tickets may run again, and a token revoked since may be valid again."
        screen.paragraph(("! ", "warn"), f"{warning} Look at `brevi runs` and `brevi token list`.")
    if unknown := rebuilt.unknown_runs:
        folders = count(len(unknown), "folder")
        screen.paragraph(("! ", "warn"), f"{home / 'runs'} keeps {folders} of no known run, from {unknown[0]} on.")
    if rebuilt.set_aside:
        screen.line(f"The damaged files are in {rebuilt.set_aside}, which you can delete.")
    screen.line("Start the host again.")
