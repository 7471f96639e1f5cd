"""Which sub-tasks a plan may have, what each waits for, and how each stands."""

from collections.abc import Collection, Sequence

from brevi.protocol.v1.tasks import NewTask, RunOrder, Task
from brevi.protocol.work.runs import Run, Ticket
from brevi.protocol.work.splitting import MAX_SUB_TASKS, ChecklistItem, PartOf, SubTask, SubTaskState
from brevi.rules.agents import AGENTS
from brevi.rules.scheduling.labels import choices_of

SETTLED: tuple[SubTaskState, ...] = ("done", "dropped")  # nothing more is to come of such a sub-task
_REMARKS: dict[SubTaskState, str] = {
    "held": "Not started",
    "working": "In progress",
    "asking": "Waits for a person",
    "failed": "Failed, and needs a person",
    "stopped": "Stopped, and needs a person",
    "review": "Ready for review",
    "done": "Done",
    "dropped": "Dropped",
    "cancelled": "Cancelled",
}


def may_split(run: Run, order: RunOrder) -> bool:
    """May this run's plan propose sub-tasks?

    Not a sub-task's, nor one whose ticket has a pull request. Sub-tasks push to a remote, and have only labels to
    choose their agent by, so `brevi run` splits only with `--pr` and an agent that a label can name.
    """
    if run.ticket.part_of or run.pr_url or order.errand:
        return False
    if order.checkout and not order.checkout.forge_remote:
        return False
    return order.agent_args is None and order.agent in (None, *AGENTS)


def problem_with(sub_tasks: Sequence[SubTask], repos: Collection[str]) -> str | None:
    """Why these cannot be a plan's sub-tasks, as a sentence for the agent. `repos` are those that it may use."""
    if not repos:
        return "This ticket cannot be split."
    if not 2 <= len(sub_tasks) <= MAX_SUB_TASKS:
        return f"A plan has 2 to {MAX_SUB_TASKS} sub-tasks or none, and this one has {len(sub_tasks)}."
    for number, sub_task in enumerate(sub_tasks, 1):
        if sub_task.repo not in repos:
            return f"Sub-task {number} names the unknown repository {sub_task.repo!r}; use one of {', '.join(repos)}."
        # Since each may name only earlier ones, no cycle can be written.
        if later := [other for other in sub_task.after if not 1 <= other < number]:
            return (
                f"Sub-task {number} comes after {later[0]}, which is not an earlier one. They are numbered from 1 in "
                "the order of the list, and none may wait for itself or for a later one."
            )
    return None


def depended_on(sub_tasks: Sequence[SubTask], number: int) -> list[int]:
    """The numbers of all that this sub-task comes after, directly or through others, in order."""
    found = set(sub_tasks[number - 1].after)
    for earlier in range(number - 1, 0, -1):
        if earlier in found:
            found.update(sub_tasks[earlier - 1].after)
    return sorted(found)


def blockers_of(sub_tasks: Sequence[SubTask], number: int) -> list[int]:
    """The numbers of those that this sub-task's task is blocked by.

    In its own repository they are all that it depends on, even by way of another, since it starts from their work.
    """
    own = sub_tasks[number - 1]
    at_home = {other for other in depended_on(sub_tasks, number) if sub_tasks[other - 1].repo == own.repo}
    return sorted(at_home.union(own.after))


def unmerged_elsewhere(parent: Run, task_id: str) -> list[ChecklistItem]:
    """What a sub-task of this run depends on in other repositories, and is neither merged nor dropped."""
    items = parent.checklist or ()
    number = next((number for number, item in enumerate(items, 1) if item.task_id == task_id), None)
    if number is None:
        return []
    earlier = [items[other - 1] for other in depended_on(parent.sub_tasks, number)]
    return [item for item in earlier if item.repo != items[number - 1].repo and item.state not in SETTLED]


def new_task(parent: Run, order: RunOrder, sub_task: SubTask, blockers: Sequence[Task]) -> NewTask:
    """The task for an approved sub-task. All that the agent may not choose is the ticket's own."""
    choices = choices_of(parent.ticket.labels)
    chosen = {
        "agent": order.agent or choices.agent,
        "model": order.model or choices.model,
        "race": order.race or choices.race,
    }
    labels = [f"{name}:{value}" for name, value in chosen.items() if value]
    if any(blocker.repo == sub_task.repo for blocker in blockers):
        labels.append("stack")
    is_at_home = sub_task.repo == parent.ticket.repo  # a base and checks mean nothing in another repository
    return NewTask(
        title=sub_task.title,
        description=sub_task.description,
        repo=sub_task.repo,
        priority=parent.ticket.priority,
        labels=labels,
        base=order.base if is_at_home else None,
        verify=order.recipe.verify if is_at_home else None,
        blocked_by=[blocker.id for blocker in blockers],
    )


def as_part_of(ticket: Ticket, parent: Run) -> Ticket:
    """A sub-task's ticket, tied to the one that was split. It is that one's owner's, whoever approved it."""
    whole = parent.ticket
    part_of = PartOf(run_id=parent.id, ticket_id=whole.id, identifier=whole.identifier)
    return ticket.replace(part_of=part_of, owner=whole.owner)


def is_ready_to_build_on(run: Run) -> bool:
    """May a sub-task in another repository start, now that this is the newest run of one that it depends on?"""
    if run.status != "completed" or run.proof is None or run.pr_state == "closed":
        return False
    return run.proof.status in ("green", "weakened")  # a weakened run completes only once a person has accepted it


def is_in_review(run: Run) -> bool:
    """Is the run split, with only merges left to wait for, or none?"""
    return bool(run.checklist) and all(item.state in ("review", *SETTLED) for item in run.checklist or ())


def checklist_item(task: Task, run: Run | None, waits_for: Sequence[int], *, was_cancelled: bool) -> ChecklistItem:
    """How a sub-task stands, by its task and that task's newest run. `was_cancelled`: with the ticket's run."""
    state = _state_of(task, run, was_cancelled=was_cancelled)
    remark = _REMARKS[state]
    if state == "held" and waits_for:
        remark = f"Waits for {', '.join(map(str, waits_for))}"
    elif state == "working" and run and run.status == "queued" and not run.attempts:
        remark = "Queued"
    return ChecklistItem(
        task_id=task.id,
        title=task.title,
        repo=task.repo or "",
        state=state,
        remark=remark,
        run_id=run.id if run else None,
        pr_url=run.pr_url if run else None,
    )


def called_off(item: ChecklistItem) -> ChecklistItem:
    """The item once it is cancelled with the ticket's run."""
    return item.replace(state="cancelled", remark=_REMARKS["cancelled"])


def _state_of(task: Task, run: Run | None, *, was_cancelled: bool) -> SubTaskState:
    if task.status == "done" or (run and run.pr_state == "merged"):
        return "done"
    if task.status == "cancelled":
        return "cancelled" if was_cancelled else "dropped"
    if run and run.finished_at is None:
        return "asking" if run.awaiting else "working"
    if task.status == "todo":
        return "held"
    if run and run.status == "failed":
        return "failed"
    if run and run.status == "completed" and run.pr_state != "closed" and task.status != "blocked":
        return "review"
    return "stopped"
