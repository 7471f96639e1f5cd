"""What a person can do to a run, with the credentials that they lend it."""

import trio

from brevi.protocol.actors import Actor
from brevi.protocol.settings.config import AgentCredentials
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.state import RunState
from brevi.services.fleet.dispatcher import Dispatcher
from brevi.services.runs.writer import Runs
from brevi.system.wakeup import Wakeup

CANCEL_PATIENCE_SECONDS = 3


class RunControls:
    """The actions that do more than apply one event: they wait for a worker, or ask this host to run the run."""

    def __init__(self, runs: Runs, dispatcher: Dispatcher) -> None:
        self._runs = runs
        self._dispatcher = dispatcher
        self._some_run_finished = Wakeup()

    def see_change(self, change: Change) -> None:
        if change.after.is_finished:
            self._some_run_finished.notify()

    async def cancel_and_wait(self, run_id: str, by: Actor) -> RunState:
        """Cancel the run, and give its worker a moment to stop."""
        self._runs.apply(run_id, events.Cancel(), by)
        with trio.move_on_after(CANCEL_PATIENCE_SECONDS):
            await self._some_run_finished.until(lambda: run_id not in self._runs.unfinished)
        return self._runs.get(run_id)

    def retry(
        self, run_id: str, by: Actor, credentials: AgentCredentials | None = None, event: events.Retry | None = None
    ) -> RunState:
        """Give the run another attempt, with any credentials that the person lends it."""
        state = self._runs.get(run_id)
        # A `brevi run` whose host died leaves its run under way, and a retry is how to take that up again.
        is_under_way = state.stage in ("queued", "working", "cancelling", "delivering")
        if not (is_under_way and self._dispatcher.only_requested):
            state = self._runs.apply(run_id, event or events.Retry(), by)
        self._dispatcher.request(state, credentials)
        return state

    def steer(self, run_id: str, text: str, by: Actor, credentials: AgentCredentials | None = None) -> RunState:
        """Send the agent a message. A run that waited for a person goes back to the agent with it."""
        was_asking = self._runs.get(run_id).stage == "asking"
        state = self._runs.apply(run_id, events.Steer(text), by)
        if was_asking:
            self._go_on(state, credentials)
        return state

    def approve(
        self,
        run_id: str,
        by: Actor,
        credentials: AgentCredentials | None = None,
        *,
        commit: str | None = None,
        attempt: int | None = None,
    ) -> RunState:
        """Accept the plan or the change that the run waits with. Given `commit` or `attempt`, refuse any other."""
        state = self._runs.apply(run_id, events.Approve(commit, attempt), by)
        self._go_on(state, credentials)
        return state

    def _go_on(self, state: RunState, credentials: AgentCredentials | None) -> None:
        """Lend the run these credentials, and keep a temporary host up until the run is over."""
        if credentials or self._dispatcher.only_requested:
            self._dispatcher.request(state, credentials)
