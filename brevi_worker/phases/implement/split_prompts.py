"""What an agent is told about sub-tasks: how to propose them, and what its own is a part of."""

import json
from collections.abc import Iterator

from brevi.protocol.work.splitting import MAX_DESCRIPTION_CHARS, MAX_SUB_TASKS, MAX_TITLE_CHARS, WholeTicket
from brevi.protocol.worker.dispatch import Dispatch

FILE = "subtasks.json"


def how_to_split(dispatch: Dispatch) -> Iterator[str]:
    """The paragraphs that describe the file of sub-tasks. There are none for a ticket that cannot be split."""
    repos = dispatch.prompts.split_repos
    if not repos:
        return
    example = [
        {"title": "Add the option", "description": "Its part of the plan.", "repo": dispatch.repo_key},
        {"title": "Use the option", "description": "Its part of the plan.", "repo": dispatch.repo_key, "after": [1]},
    ]
    yield (
        "## Sub-tasks\n\nMost tickets are one change, and need none. If this one needs more than one repository, or is "
        f"too large for one review, also write /out/{FILE}, a list of 2 to {MAX_SUB_TASKS} sub-tasks like this:"
    )
    yield json.dumps(example)
    yield (
        f"- `repo` is one of {json.dumps(repos, ensure_ascii=False)}. /workspace holds `{dispatch.repo_key}`, and you "
        "cannot read the others.\n"
        "- They are numbered from 1, in the order of the list. `after` names the earlier ones whose changes it needs.\n"
        f"- A title has up to {MAX_TITLE_CHARS} characters, and a description {MAX_DESCRIPTION_CHARS}. There are no "
        "other fields.\n"
        "- Each goes to an agent of its own, which gets the ticket, your whole plan, and the diffs that it needs. "
        "Together they do the whole ticket.\n"
        "- Each becomes a pull request, and must pass its repository's checks without the later ones, and without "
        "any change in another repository."
    )
    plan = dispatch.run.plan
    if plan and plan.sub_tasks:
        earlier = json.dumps([sub_task.model_dump() for sub_task in plan.sub_tasks], ensure_ascii=False)
        yield f"The sub-tasks so far are below. Write them all again, or write [] to do without.\n\n{earlier}"


def refusal(problem: str) -> str:
    """The request that sends a plan back for its sub-tasks."""
    return (
        f"## Your sub-tasks were refused\n\n{problem}\n\nWrite /out/{FILE} again, or write [] there to do without. "
        "See that /out/plan.md holds the whole plan, and agrees with it."
    )


def whole_ticket_text(whole: WholeTicket, files: str) -> Iterator[str]:
    """The paragraphs that place a sub-task in its ticket. `files` is the folder that has the diffs."""
    yield (
        f"## The whole ticket\n\nThe task above is sub-task {whole.number} of {whole.identifier}: {whole.title}. Do "
        "only that part. Other agents do the rest."
    )
    yield whole.description
    yield from whole.remarks
    yield f"## The approved plan for the whole ticket\n\n{whole.plan}"
    numbered = enumerate(whole.sub_tasks, 1)
    listed = [f"{number}. {each.title} (in `{each.repo}`). {each.description}" for number, each in numbered]
    yield "## Its sub-tasks\n\n" + "\n".join(listed)
    if not whole.changes:
        return
    changes = [
        f"- Sub-task {change.number}: {files}/{change.file}, which is commit {change.commit} on {change.branch}"
        for change in whole.changes
    ]
    yield (
        "## The changes that yours depends on\n\nRead their diffs, which are read-only. Those of your own repository "
        "are already in /workspace. Those of another may not be merged yet, and the checks run without them.\n\n"
        + "\n".join(changes)
    )
