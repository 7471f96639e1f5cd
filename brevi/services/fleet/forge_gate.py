"""Keeping a run in the queue while its forge would refuse the work that it is about to pay for."""

from brevi.protocol.management.usage import AlertCause
from brevi.protocol.settings.config import AgentConfig
from brevi.protocol.work.waits import RulesWait
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.state import RunState
from brevi.rules.scheduling import orders
from brevi.services.feeds.alerts import Alerts
from brevi.services.fleet.dispatch_builder import DispatchBuilder, ForgePush
from brevi.services.fleet.dispatcher import Obstacle
from brevi.services.runs.history import History
from brevi.services.settings import Settings


class ForgeGate:
    """Holds a run whose account lacks a right, or whose commits would break a rule, and says what mends that."""

    def __init__(self, settings: Settings, builder: DispatchBuilder, history: History, alerts: Alerts) -> None:
        self._settings = settings
        self._builder = builder
        self._history = history
        self._alerts = alerts
        self._held: dict[str, tuple[str, str]] = {}  # by run: its repository, and the reason

    def gate(self, state: RunState, _agent: AgentConfig) -> Obstacle | None:
        push = self._push_of(state)
        if push is None or not push.site.account.is_worth_trying:
            return None  # the dispatcher itself tells of an account that is not connected
        site = push.site
        facts = site.repo_facts.fresh(push.query)
        if facts is None:
            return f"Asking {site.connector.title} about the rules of {push.query.remote}."
        obstacles = facts.obstacles(push.plan, push.query.remote)
        if not obstacles:
            return None
        site.repo_facts.recheck(push.query)
        return events.HeldInQueue(" ".join(obstacles), RulesWait())

    def see_change(self, change: Change) -> None:
        state = change.after
        if isinstance(state.run.wait, RulesWait) or state.id in self._held:
            self._settle_alerts(state)
        if isinstance(change.event, events.Dispatched) and len(state.run.attempts) == 1:
            self._warn_of_limits(state)

    def _settle_alerts(self, changed: RunState) -> None:
        """Keep one alert up for each repository that has a held run."""
        run = changed.run
        if isinstance(run.wait, RulesWait):
            self._held[run.id] = (run.ticket.repo or "", run.queue_reason or "")
        else:
            del self._held[run.id]
        alerts: dict[str, tuple[AlertCause, str]] = {
            f"rules:{repo}": ("rules", f"Runs in `{repo}` wait. {reason}") for repo, reason in self._held.values()
        }
        self._alerts.settle(alerts, among=("rules",))

    def _warn_of_limits(self, state: RunState) -> None:
        """Warn a run that starts of what its account cannot do. Most changes need none of it, so it holds no run."""
        push = self._push_of(state)
        facts = push and push.site.repo_facts.known(push.query)
        for limit in facts.rights.limits if facts else ():
            self._history.note(state.id, limit)

    def _push_of(self, state: RunState) -> ForgePush | None:
        repo = orders.repo_for(self._settings.config, state.run.ticket.repo, state.notes.order)
        return self._builder.push_of(state, repo) if repo else None
