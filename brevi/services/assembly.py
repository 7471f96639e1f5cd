"""Wiring the services together. It holds them and decides nothing."""

from collections.abc import Callable
from functools import wraps

from brevi.rules.lifecycle.change import Change
from brevi.services.accounts.connecting import Connecting
from brevi.services.accounts.directory import Accounts
from brevi.services.alerts import Alerts
from brevi.services.archive import Archive
from brevi.services.autopilot import Autopilot
from brevi.services.bell import Bell
from brevi.services.broadcast import Broadcast
from brevi.services.budgets import Budgets
from brevi.services.calendar import Calendar
from brevi.services.controls import Controls
from brevi.services.deliveries import Deliveries
from brevi.services.dispatcher import Dispatcher
from brevi.services.errands import Errands
from brevi.services.evidence import Evidence
from brevi.services.fleet import Fleet
from brevi.services.history import History
from brevi.services.holds import Holds
from brevi.services.leases import Leases
from brevi.services.ledger import Ledger
from brevi.services.local_runs import LocalRuns
from brevi.services.memories import Memories
from brevi.services.merges import Merges
from brevi.services.outbox import Outbox
from brevi.services.pollers import Poller
from brevi.services.provisioning import Provisioning
from brevi.services.pull_posts import PullPosts
from brevi.services.pull_records import PullRecords
from brevi.services.pull_requests import PullRequests
from brevi.services.pull_watch import PullWatch
from brevi.services.repo_watch import RepoWatch
from brevi.services.reports import Reports
from brevi.services.retention import Retention
from brevi.services.roster import Roster
from brevi.services.run_changes import ChangeReports
from brevi.services.run_log import log_status
from brevi.services.runs import Runs
from brevi.services.settings import Settings
from brevi.services.steering import SteeringRelay
from brevi.services.tasks import Tasks
from brevi.services.terminals import Terminals
from brevi.services.ticket_updates import TicketUpdates
from brevi.services.tickets import Tickets
from brevi.services.timeline import Timeline
from brevi.services.waits import Waits
from brevi.store.store import Store


class Services:
    def __init__(self, store: Store, calendar: Calendar | None = None) -> None:
        calendar = calendar or Calendar()
        self.store = store
        self.broadcast = broadcast = Broadcast()
        self.settings = settings = Settings(store.home, broadcast)
        self.accounts = accounts = Accounts(store.home, settings, broadcast)
        self.connecting = Connecting(settings, accounts)
        self.history = history = History(store, broadcast)
        self.runs = runs = Runs(store, settings, history, broadcast)
        self.roster = roster = Roster(store, broadcast)
        self.outbox = outbox = Outbox(store)
        self.bells = bells = {provider: Bell() for provider in accounts.trackers}
        self.pull_records = records = PullRecords(store, runs)
        self.deliveries = Deliveries(accounts, outbox, runs, history, Evidence(store, accounts.storage), records)
        self.ticket_updates = TicketUpdates(store, accounts, outbox, runs, bells)
        self.budgets = budgets = Budgets(store, settings, roster, calendar)
        self.ledger = ledger = Ledger(store, settings, roster, budgets, calendar)
        self.memories = memories = Memories(store, settings)
        self.leases = leases = Leases(store, settings, roster, runs, history, budgets)
        self.holds = holds = Holds(store)
        self.dispatcher = dispatcher = Dispatcher(
            store, settings, roster, runs, leases, holds, accounts, budgets, memories
        )
        self.alerts = Alerts(broadcast)
        self.waits = waits = Waits(settings, runs, dispatcher, budgets, self.alerts, calendar)
        # A command that waits for its run is better told of a dead login at once.
        dispatcher.gates.append(
            lambda state, agent: None if state.id in dispatcher.requested else accounts.models.problem_for(agent)
        )
        dispatcher.gates.append(waits.gate)
        changes = ChangeReports(leases, runs, budgets, ledger, waits)
        self.reports = Reports(store, runs, leases, history, budgets, memories, changes)
        self.steering = SteeringRelay(store, runs, leases)
        self.terminals = terminals = Terminals(store, settings, roster, runs, budgets, ledger, calendar)
        self.retention = Retention(store, roster, runs, terminals, calendar)
        self.controls = Controls(runs, dispatcher)
        self.tasks = tasks = Tasks(store, settings, runs)
        self.tickets = tickets = Tickets(store, settings, broadcast, runs, history, tasks)
        self.pollers = [
            Poller(each, store, settings, accounts, tickets, runs, history, bells[each]) for each in accounts.trackers
        ]
        self.pull_requests = requests = PullRequests(settings, accounts, runs, records, dispatcher)
        self.pull_posts = PullPosts(accounts, outbox, runs, records)
        self.merges = Merges(runs, records, tasks, self.ticket_updates, calendar)
        watch_trigger = Bell()
        self.autopilot = Autopilot(settings, runs, history, tasks, budgets, terminals, requests, records, watch_trigger)
        self.pull_watch = PullWatch(
            store, settings, accounts, requests, records, self.autopilot, calendar, watch_trigger
        )
        self.archive = Archive(store, settings, accounts, runs, tasks)
        self.errands = Errands(store, settings, runs, dispatcher)
        self.local_runs = LocalRuns(settings, roster, tasks, self.errands, dispatcher, waits, budgets)
        self.repo_watch = RepoWatch(settings, roster, runs, tasks, holds)
        self.fleet = Fleet(roster, leases, dispatcher, terminals)
        self.provisioning = Provisioning(store, settings, roster, self.fleet)
        self.timeline = Timeline(store, roster)
        self._list_reactions()

    def _list_reactions(self) -> None:
        """Who hears of each kind of change, in this order. A fault in one is logged, and ends nothing else."""
        self.runs.reactions.add(
            self.leases.see_change,
            self.steering.see_change,
            self.dispatcher.see_change,
            self.controls.see_change,
            unless_errand(self.waits.see_change),
            unless_errand(self.holds.see_change),
            unless_errand(self.terminals.see_change),
            unless_errand(self.retention.see_change),
            unless_errand(self.tasks.see_change),
            unless_errand(self.ticket_updates.see_change),
            unless_errand(self.pull_records.see_change),
            unless_errand(self.deliveries.see_change),
            unless_errand(self.autopilot.see_change),
            unless_errand(self.merges.see_change),  # after the task has followed the run, which a merge overrules
            unless_errand(self.timeline.see_change),
            unless_errand(log_status),
        )
        self.pull_records.reactions.add(
            self.pull_posts.see_pull_change, self.merges.see_pull_change, self.pull_watch.see_pull_change
        )
        self.tasks.reactions.add(self.tickets.see_task, self.timeline.see_task)
        self.roster.reactions.add(
            self.dispatcher.wake,
            self.terminals.see_workers,
            self.local_runs.see_workers,
            self.repo_watch.see_workers,
            self.fleet.pools.see_workers,
            self.provisioning.see_workers,
            self.timeline.see_workers,
        )
        self.roster.revocations.add(self.leases.see_revoked)
        self.budgets.reactions.add(self.dispatcher.wake, self.waits.see_budget)
        self.holds.reactions.add(self.dispatcher.wake)
        self.settings.reactions.add(
            self.accounts.see_settings,
            self.budgets.review_all,
            self.dispatcher.see_settings,
            self.waits.wake,
            self.pull_watch.bell.hurry,
            *(bell.hurry for bell in self.bells.values()),
        )
        self.accounts.reactions.add(self.dispatcher.wake, self.deliveries.see_accounts)

    def restore(self) -> None:
        self.runs.restore()
        self.leases.restore()  # a lease outranks a run's recorded status, so a leased run is not queued again
        self.waits.restore()
        self.errands.restore()
        self.dispatcher.restore()


def unless_errand(reaction: Callable[[Change], None]) -> Callable[[Change], None]:
    """An errand is a run in all that takes a worker, a lease or money, and in nothing else."""

    @wraps(reaction)
    def react(change: Change) -> None:
        if not change.after.run.errand:
            reaction(change)

    return react
