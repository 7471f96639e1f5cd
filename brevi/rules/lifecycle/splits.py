"""What happens to a run whose approved plan has sub-tasks. They do the work, and it only waits for them."""

from brevi.protocol.work.runs import Plan
from brevi.rules import splitting
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.draft import RunDraft


def checked_plan(draft: RunDraft, reported: Plan) -> Plan | None:
    """A worker's plan as a proposal, whatever it claims. None if it has sub-tasks that the worker should have refused.

    The repositories are not known here. A task in one that is not configured is never dispatched.
    """
    sub_tasks = reported.sub_tasks or None
    if sub_tasks:
        named = [sub_task.repo for sub_task in sub_tasks]
        repos = named if splitting.may_split(draft.run, draft.notes.order) else []
        if problem := splitting.problem_with(sub_tasks, repos):
            draft.note(f"The plan was refused. {problem}")
            return None
    return Plan(text=reported.text, sub_tasks=sub_tasks)


def wait_for_sub_tasks(draft: RunDraft) -> None:
    """Have the run wait, after its approval or a retry. Its own agent is not called again."""
    draft.show(status="waiting", finished_at=None, archived_at=None)
    pass_steering_on(draft)


def pass_steering_on(draft: RunDraft) -> None:
    """Count the run's steering as told, since it is its sub-tasks that get it."""
    draft.remember(steered_through=len(draft.notes.steering))


def cancel(draft: RunDraft, event: events.Cancel) -> None:
    """End the run, and mark the sub-tasks that are cancelled with it."""
    if event.reason:
        draft.note(event.reason)
    items = draft.run.checklist or ()
    checklist = tuple(item if item.state in splitting.SETTLED else splitting.called_off(item) for item in items)
    draft.show(checklist=checklist)
    draft.finish("cancelled")


def see_sub_tasks(draft: RunDraft, event: events.SubTasksChanged) -> None:
    """Show the checklist, and end a waiting run once nothing more is to come of any sub-task."""
    draft.show(checklist=event.checklist)
    states = {item.state for item in event.checklist}
    if draft.before.stage != "split" or not states <= set(splitting.SETTLED):
        return
    if "done" in states:
        draft.note("The last sub-task is done, so the run is complete.")
        draft.finish("completed")
    else:
        draft.note("Every sub-task was dropped, so the run is cancelled.")
        draft.show(checklist=tuple(map(splitting.called_off, event.checklist)))
        draft.finish("cancelled")
