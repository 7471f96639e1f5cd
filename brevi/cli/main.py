"""The entry point: finds the command, and turns every failure into one sentence."""

import contextlib
import gc
import io
import os
import signal
import sys
import traceback
from keyword import iskeyword
from typing import NoReturn

import click

from brevi import __version__
from brevi.cli.output.screen import ERROR_PREFIX, one_line
from brevi.protocol.errors import BreviError, InvalidError
from brevi.system.files import replace_file
from brevi.system.home import URL_VARIABLE, find_home, is_remote
from brevi.system.imports import import_for_good

# name: (module, summary). The summaries are here so that `brevi --help` imports no command.
SECTIONS = {
    "Start here": {
        "demo": ("demo", "Watch a task become a verified branch; needs no account"),
        "run": ("run", "Do one task in this repository, start to end"),
        "init": ("init", "Find a recipe that works here, and write it to brevi.toml"),
        "check": ("check", "Run the recipe with no agent, and report what works"),
        "replay": ("replay.command", "Show whether brevi proves this repository's last fixes"),
        "doctor": ("doctor.command", "Check this machine, and name each fix"),
    },
    "Runs": {
        "runs": ("runs", "List runs, newest first"),
        "logs": ("runs", "Show what a run did, or follow it"),
        "diff": ("runs", "Show a run's change"),
        "cancel": ("runs", "Stop a run"),
        "retry": ("retry", "Give a failed, cancelled or waiting run another attempt"),
        "followup": ("retry", "Take a finished run further, with words or feedback"),
        "autopilot": ("autopilot", "Show or switch what mends a run's pull request by itself"),
        "train": ("train", "Show an order in which the green changes all merge"),
        "steer": ("steering", "Tell a run's agent something while it works"),
        "approve": ("steering", "Accept a run's plan, or a change that needs a person"),
        "attach": ("attach", "Open a terminal in a finished run's sandbox"),
        "usage": ("usage", "Show what was spent, against the budgets"),
        "stats": ("stats", "Show what became of the pull requests"),
        "archive": ("runs", "Hide a finished run from the list"),
    },
    "Unattended work": {
        "connect": ("connect", "Connect a forge, a tracker, an agent's account or R2"),
        "config": ("config", "Show and change settings, and add repositories"),
        "serve": ("serve", "Run the host and its local worker"),
        "open": ("dashboard", "Open the dashboard in the browser"),
        "app": ("dashboard", "Open the dashboard in a window of its own"),
        "token": ("tokens", "Create, list and revoke tokens for agents and people"),
        "user": ("people", "Invite people, and manage their roles and sessions"),
        "audit": ("audit", "Show who did what"),
        "notify": ("notify", "Be told in chat or by email when a run needs a person"),
        "mcp": ("mcp", "Let an agent in your editor hand tasks to brevi"),
        "task": ("tasks", "Add, list, show, edit and cancel tasks"),
        "worker": ("workers", "Pair and manage the machines that do the work"),
    },
    "Operating": {
        "service": ("service", "Keep the host running in the background"),
        "status": ("status", "Show how the host stands, or its live task tree"),
        "backup": ("backup", "Save the host's state to a file, even while it runs"),
        "restore": ("backup", "Make a home from a backup, or rebuild a damaged database"),
        "import": ("importing", "Bring in the state of the TypeScript brevi"),
        "oauth-relay": ("oauth_relay", "Host a team's OAuth apps for Linear and GitHub"),
    },
}
MODULES = {name: module for section in SECTIONS.values() for name, (module, _) in section.items()}
# These need nothing of the host's machine, so they also work on a remote host.
REMOTE_COMMANDS = {*SECTIONS["Runs"], "task", "worker", "token", "user", "audit", "notify", "status"}


class LazyGroup(click.Group):
    """The root command. It imports only the command that was asked for, as the server alone takes half a second."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        module = import_for_good(f"brevi.cli.commands.{MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_") + "_" * iskeyword(cmd_name))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, MODULES))
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in section.items()])


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="brevi %(version)s")
@click.pass_context
def brevi(context: click.Context) -> None:
    """Turn tickets into checked branches and pull requests, with coding agents in a sandbox."""
    command = context.invoked_subcommand
    if is_remote() and command not in REMOTE_COMMANDS:
        raise InvalidError(f"`brevi {command}` works only with this machine's own host; unset {URL_VARIABLE} for it.")


def main() -> NoReturn:
    """Run the command that was typed, and exit with its code. Any failure becomes one line on stderr."""
    gc.set_threshold(20_000)  # at the default of 700, most collections find nothing
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        with brevi.make_context("brevi", _arguments()) as context:
            brevi.invoke(context)
    except click.exceptions.Exit as stop:
        sys.exit(stop.exit_code)
    except click.exceptions.NoArgsIsHelpError as error:
        _leave(0, error.format_message(), sys.stdout.fileno())
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "brevi"
        _fail(2, f"{error.format_message().rstrip('.')} (see `{command} --help`).")
    except BreviError as error:
        _fail(2 if isinstance(error, InvalidError) else 1, str(error))
    except (KeyboardInterrupt, click.Abort):
        _leave(128 + signal.SIGINT, "", sys.stderr.fileno())
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        os._exit(128 + signal.SIGPIPE)  # a normal exit would try to flush again
    except OSError as error:
        _fail(1, _file_problem(error))
    except Exception as error:  # noqa: BLE001 - the last resort
        _fail(1, f"brevi hit a bug ({error!r}); please report it{_save_traceback()}.")
    sys.exit(0)


def _arguments() -> list[str]:
    """The command line's arguments. One that is not UTF-8 is refused, since it could not be sent as JSON."""
    for position, argument in enumerate(sys.argv[1:], 1):
        try:
            argument.encode()
        except UnicodeEncodeError as error:
            raise InvalidError(f"Argument {position} is not UTF-8 text; check your terminal's encoding.") from error
    return sys.argv[1:]


def _file_problem(error: OSError) -> str:
    """The sentence for a file that could not be used. If the home's disk is full, it says what can be freed."""
    from brevi.system import space  # only now, since it imports SQLite

    home = find_home()
    if space.is_disk_full(error) and home.is_dir() and space.free_bytes(home) < space.RESERVE_BYTES:
        return space.write_problem(home, error)
    return f"Cannot use {error.filename or 'a file'} ({error.strerror or error}); mend that and try again."


def _save_traceback() -> str:
    """Write the current traceback to crash.log. Returns the words that point to it, or "" if that failed."""
    path = find_home() / "crash.log"
    try:
        replace_file(path, traceback.format_exc().encode(errors="replace"))
    except OSError:
        return ""
    return f" with {path}"


def _fail(code: int, sentence: str) -> NoReturn:
    _leave(code, ERROR_PREFIX + one_line(sentence), sys.stderr.fileno())


def _leave(code: int, text: str, descriptor: int) -> NoReturn:
    """Write a last line and exit. It bypasses Python's buffers, which may be what failed."""
    with contextlib.suppress(OSError):  # nobody is left to tell
        os.write(descriptor, f"{text}\n".encode())
    sys.exit(code)
