"""/api/v1/runs: reading runs, and what can be done to one."""

from brevi.api.v1.paging import DeltaQuery, EntityPage, View, stored_page
from brevi.api.v1.routing import ApiCall, route
from brevi.protocol.v1.views import FollowUpMessage, Reviewed, RunView, SteeringMessage
from brevi.protocol.work.runs import Run, RunResult, RunStatus
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.state import RunState
from brevi.store.tables.pages import RUN_LISTING, filtered_page


class RunQuery(DeltaQuery):
    """The query of the list of runs."""

    status: RunStatus | None = None
    task_id: str | None = None


@route("GET", "/runs", "runs:read")
async def list_runs(call: ApiCall, query: RunQuery) -> EntityPage[RunView]:
    """List runs, newest first.

    With `since`, those whose status has changed.
    """
    wanted = query.filter(call, query.status, query.task_id and query.task_id.upper())
    rows = filtered_page(call.core.store, RUN_LISTING, wanted, query.position("runs"), query.limit)
    return stored_page("runs", rows, lambda body: _view(Run.model_validate_json(body)))


@route("GET", "/runs/{run_id}", "runs:read")
async def get_run(call: ApiCall, query: View, run_id: str) -> RunView:
    """Read a run.

    A task's id stands for its newest run, here and in the routes below this one.
    """
    return _view(call.api.permissions.run(call.caller, run_id).run)


@route(
    "POST", "/runs/{run_id}/cancel", "runs:write", has_precondition=True, works_on_full_disk=True, action="cancel a run"
)
async def cancel_run(call: ApiCall, query: View, run_id: str) -> RunView:
    """Cancel a run.

    One that is on a worker keeps its status until the worker has stopped it.
    """
    state = call.core.runs.apply(_controlled(call, run_id).id, events.Cancel(), call.caller.actor)
    return _view(state.run)


@route("POST", "/runs/{run_id}/retry", "runs:write", has_precondition=True, action="retry a run")
async def retry_run(call: ApiCall, query: View, run_id: str) -> RunView:
    """Give a failed, cancelled or waiting run another attempt, from its work so far and its ticket's present text."""
    state = await call.core.retries.retry(
        _controlled(call, run_id).id, call.caller.actor, precondition=lambda now: call.require_unchanged(_view(now.run))
    )
    return _view(state.run)


@route("POST", "/runs/{run_id}/follow-up", "runs:write", has_precondition=True, action="follow up on a run")
async def follow_up_run(call: ApiCall, query: View, body: FollowUpMessage, run_id: str) -> RunView:
    """Take a finished run further.

    The agent does what `text` says, and addresses the feedback on any pull request. A terminal's edits are delivered.
    """
    state = await call.core.pull_requests.follow_up(
        _controlled(call, run_id).id,
        call.caller.actor,
        precondition=lambda now: call.require_unchanged(_view(now.run)),
        text=body.text,
    )
    return _view(state.run)


@route("POST", "/runs/{run_id}/steer", "runs:write", has_precondition=True, action="steer a run")
async def steer_run(call: ApiCall, query: View, body: SteeringMessage, run_id: str) -> RunView:
    """Tell an unfinished run's agent something.

    This answers its question, or sends a plan or a change that awaits approval back for revision.
    """
    state = call.core.controls.steer(_controlled(call, run_id).id, body.text, call.caller.actor)
    return _view(state.run)


@route("POST", "/runs/{run_id}/approve", "runs:write", has_precondition=True, action="approve a run")
async def approve_run(call: ApiCall, query: View, body: Reviewed, run_id: str) -> RunView:
    """Let a run go ahead with its plan, or accept its change.

    A change that weakens the checks or edits CI also needs the scope `runs:approve`, and a plan with sub-tasks
    `tasks:write`.
    """
    state = _controlled(call, run_id)
    if state.run.awaiting == "change":
        call.caller.require("runs:approve", "Accepting a change that weakens the checks or edits CI")
    elif state.run.sub_tasks:
        call.caller.require("tasks:write", "Approving a plan that creates sub-tasks")
    state = call.core.controls.approve(state.id, call.caller.actor, commit=body.commit, attempt=body.attempt)
    return _view(state.run)


def _controlled(call: ApiCall, run_id: str) -> RunState:
    """The run, once it is known that the caller may act on it and that its If-Match holds."""
    state = call.api.permissions.run(call.caller, run_id)
    call.api.permissions.check_control(call.caller, state)
    call.require_unchanged(_view(state.run))
    return state


def _view(run: Run) -> RunView:
    """A run as /api/v1 shows it."""
    ticket = run.ticket
    derived = {
        "task_id": ticket.id if ticket.source == "task" else None,
        "ticket": ticket.identifier,
        "title": ticket.title,
        "repo": ticket.repo,
        "part_of": ticket.part_of,
        "proof_status": run.proof and run.proof.status,
        "awaits_approval": run.awaiting in ("plan", "change"),
        "worker_id": run.sandbox.worker_id,
    }
    return RunView.model_validate(dict(run.result or RunResult()) | dict(run) | derived)
