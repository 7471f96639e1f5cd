"""brevi check"""

import sys
from pathlib import Path

import click
from click.core import ParameterSource

from brevi.cli.host.client import Host
from brevi.cli.host.errands import check_checkout, check_configured, errand_progress, note_left_out, verbose_option
from brevi.cli.inputs.checkout import inspect_checkout, repo_option
from brevi.cli.output.check_report import report_of, show_report
from brevi.cli.output.progress import progress_screen
from brevi.cli.output.screen import print_json
from brevi.protocol.documents import Json
from brevi.protocol.work.errands import CheckRequest
from brevi.system.config_file import load_config
from brevi.system.home import find_home


@click.command()
@click.argument("key", required=False)
@repo_option
@verbose_option
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON, progress to stderr.")
def check(key: str | None, repo: Path, verbose: bool, as_json: bool) -> None:
    """Run the recipe on HEAD in a sandbox, with no agent, and report on its tools, set-up and tests.

    With the KEY of a repository in config.json, its base branch is checked instead, on any worker.

    Exits 0 when the recipe works, 1 when it fails or runs no test, 2 on bad input and 130 when interrupted.
    """
    context = click.get_current_context()
    if key is not None and context.get_parameter_source("repo") != ParameterSource.DEFAULT:
        raise click.UsageError("Give either KEY or --repo.", context)
    if key is not None and key not in load_config(find_home()).repos and Path(key).is_dir():
        raise click.UsageError("KEY names a repository in config.json; for a folder, give --repo PATH.", context)
    screen = progress_screen(as_json=as_json)
    progress = errand_progress(screen, "Checking", verbose=verbose)
    run: Json
    with Host() as host:
        if key is None:
            checkout = inspect_checkout(repo)
            note_left_out(screen, checkout)
            run = check_checkout(host, checkout, "check", progress)
        else:
            run = check_configured(host, CheckRequest(repo=key), progress)
    report = report_of(run)
    show_report(screen, report)
    if as_json:
        print_json(report)
    sys.exit(0 if report["status"] == "passed" else 1)
