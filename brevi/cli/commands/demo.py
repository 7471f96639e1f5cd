"""brevi demo: a real run on a sample repository. Only the agent is scripted."""

import sys

import click

from brevi.cli.host.placing import run_task
from brevi.cli.host.watch import run_json_option
from brevi.cli.inputs.task_text import TaskText
from brevi.cli.output.progress import progress_screen
from brevi.system.home import find_home
from brevi.system.sample import DESCRIPTION, TITLE, make_sample


@click.command()
@run_json_option
def demo(as_json: bool) -> None:
    """Take a task in a small sample repository through to a verified branch.

    A script stands in for the agent, so no account is needed. Its first try breaks a test, and its second mends that.
    """
    order = make_sample(find_home())
    assert order.checkout
    screen = progress_screen(as_json=as_json)
    screen.paragraph("", "A real run in the sandbox, with a script for an agent. Its first try will break a test.")
    screen.line(("Sample repository: ", "dim"), order.checkout.path)
    screen.line()
    code = run_task(TaskText(TITLE, DESCRIPTION), order, as_json=as_json)
    if code == 0:
        screen.paragraph("", '\nNow, in a repository of your own: `brevi doctor`, then `brevi run "a task"`.')
    sys.exit(code)
