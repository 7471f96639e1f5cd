"""brevi task"""

from itertools import islice

import click

from brevi.cli.host.client import Host, every_item, route
from brevi.cli.host.runs import find_run
from brevi.cli.inputs.task_text import file_option, given_list, given_task
from brevi.cli.output.screen import Screen, StyledText, json_option, one_line, print_json
from brevi.cli.output.stacks import parent_of
from brevi.cli.output.waits import describe_delay
from brevi.cli.output.words import ago, styled_status
from brevi.protocol.documents import Json

LISTED = 50
TASKS = "/api/v1/tasks"
PRIORITIES = ("none", "urgent", "high", "medium", "low")  # by their numbers
STATUSES = ("todo", "in_progress", "in_review", "blocked", "done", "cancelled")

task_argument = click.argument("task_id", metavar="TASK")
priority_option = click.option("--priority", type=click.Choice(PRIORITIES), help="More urgent tasks run first.")
label_option = click.option("--label", "labels", multiple=True, metavar="NAME", help="A label. Repeatable.")
blocker_option = click.option("--blocked-by", multiple=True, metavar="TASK", help="Wait for this task. Repeatable.")


@click.group()
def task() -> None:
    """Manage built-in tasks. `brevi serve` runs each task that is `todo`."""


@task.command()
@click.argument("text", required=False)
@file_option
@click.option("--repo", metavar="KEY", help="A key of `repos` in config.json; not needed when there is only one.")
@priority_option
@label_option
@blocker_option
@click.option("--base", metavar="BRANCH", help="Start from this branch instead of the default one.")
@click.option("--verify", multiple=True, metavar="CMD", help="A check, instead of the repository's. Repeatable.")
@json_option
def add(
    text: str | None,
    file: str | None,
    repo: str | None,
    priority: str | None,
    labels: tuple[str, ...],
    blocked_by: tuple[str, ...],
    base: str | None,
    verify: tuple[str, ...],
    as_json: bool,
) -> None:
    """Queue a task."""
    fields = given_task(text, file)._asdict() | {"repo": repo, "base": base, "verify": given_list(verify)}
    with Host() as host:
        added = host.call("POST", route(TASKS, view="full"), _body(fields, priority, labels, blocked_by))
        hint = "it runs once `brevi serve` is up" if host.temporary else f"follow it with `brevi logs -f {added['id']}`"
    _report(added, f"Added {added['id']}; {hint}.", as_json=as_json)


@task.command("list")
@click.option("--status", type=click.Choice(STATUSES), help="Only tasks with this status.")
@click.option("-n", "--limit", type=click.IntRange(1), help=f"At most this many; without --json, {LISTED} by default.")
@json_option
def list_tasks(status: str | None, limit: int | None, as_json: bool) -> None:
    """List tasks."""
    with Host() as host:
        every_task = every_item(host, TASKS, status=status, view="full")
        tasks = list(islice(every_task, limit if as_json else limit or LISTED))
        has_more = not as_json and next(every_task, None) is not None
    if as_json:
        print_json(tasks)
    elif tasks:
        headings = ["task", "status", "priority", "repo", "added", "title"]
        Screen().table(headings, [_row(each) for each in tasks], spare=["added", "priority", "repo"])
        if has_more:
            Screen().line((f"There are older tasks; see more with --limit {len(tasks) * 5}.", "dim"))
    else:
        Screen().line(f"No task is {status}." if status else 'No tasks yet; add one with `brevi task add "…"`.')


@task.command()
@task_argument
@json_option
def show(task_id: str, as_json: bool) -> None:
    """Show one task in full."""
    with Host() as host:
        found = host.get(route(TASKS, task_id, view="full"))
        run = find_run(host, found["run_id"]) if found.get("run_id") and not as_json else {}
    if as_json:
        print_json(found)
        return
    screen = Screen()
    screen.paragraph((f"{found['id']}  ", "accent"), one_line(found["title"]), "bold")
    for label, text in _details(found, run).items():
        if text:
            screen.paragraph((f"  {label:<12}", "dim"), text)
    if found.get("description"):
        screen.paragraph("", f"\n{found['description']}")


@task.command()
@task_argument
@click.option("--title", help="A new title.")
@click.option("--description", help="A new description.")
@file_option
@priority_option
@label_option
@blocker_option
@click.option("--status", type=click.Choice(STATUSES), help="A new status; todo queues the task again.")
@json_option
def edit(
    task_id: str,
    title: str | None,
    description: str | None,
    file: str | None,
    priority: str | None,
    labels: tuple[str, ...],
    blocked_by: tuple[str, ...],
    status: str | None,
    as_json: bool,
) -> None:
    """Change a task. --label and --blocked-by replace their lists, and '' empties one."""
    fields = _body({"title": title, "description": description, "status": status}, priority, labels, blocked_by)
    if file is not None:
        fields = given_task(None, file)._asdict() | fields
    if not fields:
        raise click.UsageError("Say what to change, such as --title or --priority.", click.get_current_context())
    with Host() as host:
        changed = host.call("PATCH", route(TASKS, task_id, view="full"), fields)
    _report(changed, f"Changed {changed['id']}.", as_json=as_json)


@task.command()
@task_argument
@json_option
def cancel(task_id: str, as_json: bool) -> None:
    """Cancel a task, and its run if it has one."""
    with Host() as host:
        cancelled = host.call("PATCH", route(TASKS, task_id, view="full"), {"status": "cancelled"})
    _report(cancelled, f"Cancelled {cancelled['id']}.", as_json=as_json)


def _body(fields: Json, priority: str | None, labels: tuple[str, ...], blocked_by: tuple[str, ...]) -> Json:
    """A request's body, with only the fields that were given."""
    shared = {
        "priority": PRIORITIES.index(priority) if priority else None,
        "labels": given_list(labels),
        "blocked_by": given_list(blocked_by),
    }
    return {name: value for name, value in (fields | shared).items() if value is not None}


def _report(found: Json, sentence: str, *, as_json: bool) -> None:
    if as_json:
        print_json(found)
    else:
        Screen().line(sentence)


def _row(found: Json) -> list[StyledText]:
    priority = PRIORITIES[found["priority"]] if found.get("priority") else "-"
    status = styled_status(found["status"])
    return [found["id"], status, priority, found.get("repo") or "-", ago(found["created_at"]), found["title"]]


def _details(found: Json, run: Json) -> dict[str, str | None]:
    """A task's facts by their labels, with what holds up its newest `run`."""
    return {
        "Status": found["status"],
        "Repo": found.get("repo"),
        "Base": found.get("base"),
        "Priority": PRIORITIES[found["priority"]] if found.get("priority") else None,
        "Labels": ", ".join(found.get("labels") or []),
        "Blocked by": ", ".join(found.get("blocked_by") or []),
        "Stacked on": parent_of(run),
        "Verify": "\n".join(found.get("verify") or []),
        "Run": found.get("run_id"),
        "Delay": describe_delay(run),
        "For you": run.get("need", {}).get("label"),
        "Added": ago(found["created_at"]),
    }
