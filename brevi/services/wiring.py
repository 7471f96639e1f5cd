"""Wiring the services together. It holds them and decides nothing."""

from collections.abc import Callable
from functools import wraps

from brevi.rules.lifecycle.change import Change
from brevi.services.accounts.connecting import Connecting
from brevi.services.accounts.directory import Accounts
from brevi.services.feeds.alerts import Alerts
from brevi.services.feeds.broadcast import Broadcast
from brevi.services.feeds.timeline import Timeline
from brevi.services.fleet.breakers import Breakers
from brevi.services.fleet.controls import Controls
from brevi.services.fleet.dispatcher import Dispatcher
from brevi.services.fleet.errands import Errands
from brevi.services.fleet.joining import Fleet
from brevi.services.fleet.leases import Leases
from brevi.services.fleet.provisioning import Provisioning
from brevi.services.fleet.reports import Reports
from brevi.services.fleet.retention import Retention
from brevi.services.fleet.roster import Roster
from brevi.services.fleet.run_reports import ChangeReports
from brevi.services.fleet.steering import SteeringRelay
from brevi.services.fleet.terminals import Terminals
from brevi.services.fleet.waits import Waits
from brevi.services.money.budgets import Budgets
from brevi.services.money.ledger import Ledger
from brevi.services.outbox import Outbox
from brevi.services.pulls.actions import PullActions
from brevi.services.pulls.autopilot import AutopilotRounds
from brevi.services.pulls.deliveries import Deliveries
from brevi.services.pulls.destinations import Destinations
from brevi.services.pulls.evidence import EvidencePublisher
from brevi.services.pulls.merges import Merges
from brevi.services.pulls.posts import PullPosts
from brevi.services.pulls.records import PullRecords
from brevi.services.pulls.watch import PullWatch
from brevi.services.runs.history import History
from brevi.services.runs.holds import Holds
from brevi.services.runs.host_log import log_status
from brevi.services.runs.memories import Memories
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.services.tickets.archive_timers import Archive
from brevi.services.tickets.intake import Tickets
from brevi.services.tickets.local_runs import LocalRuns
from brevi.services.tickets.pollers import Poller
from brevi.services.tickets.repo_watch import RepoWatch
from brevi.services.tickets.tasks import Tasks
from brevi.services.tickets.updates import TicketUpdates
from brevi.store.store import Store
from brevi.system.calendar import Calendar
from brevi.system.poll_trigger import PollTrigger


class Services:
    def __init__(self, store: Store, calendar: Calendar | None = None) -> None:
        calendar = calendar or Calendar()
        self.store = store
        self.broadcast = broadcast = Broadcast()
        self.settings = settings = Settings(store.home, broadcast)
        self.accounts = accounts = Accounts(store.home, settings, broadcast)
        self.connecting = Connecting(settings, accounts)
        self.history = history = History(store, broadcast)
        forges = accounts.forges
        destinations = Destinations(settings, forges)
        self.runs = runs = Runs(store, history, broadcast, destinations.has_forge)
        self.roster = roster = Roster(store, broadcast)
        self.outbox = outbox = Outbox(store)
        self.triggers = triggers = {provider: PollTrigger() for provider in accounts.trackers}
        self.pull_records = records = PullRecords(store, runs)
        evidence = EvidencePublisher(store, accounts.storage)
        self.deliveries = Deliveries(destinations, outbox, runs, history, evidence, records)
        self.ticket_updates = TicketUpdates(store, accounts, outbox, runs, triggers)
        self.budgets = budgets = Budgets(store, settings, roster.count_slots, calendar)
        self.ledger = ledger = Ledger(store, settings, roster.names, budgets, calendar)
        self.memories = memories = Memories(store, settings)
        self.leases = leases = Leases(store, settings, roster, runs, history, budgets)
        self.holds = holds = Holds(store)
        self.dispatcher = dispatcher = Dispatcher(
            store, settings, roster, runs, leases, holds, forges, budgets, memories
        )
        self.alerts = Alerts(broadcast)
        self.waits = waits = Waits(settings, runs, dispatcher, budgets, self.alerts, calendar)
        # A command that waits for its run is better told of a dead login at once.
        dispatcher.gates.append(
            lambda state, agent: None if state.id in dispatcher.requested else accounts.models.problem_for(agent)
        )
        self.breakers = Breakers(runs, dispatcher, self.alerts, calendar)
        dispatcher.gates += [waits.gate, self.breakers.gate]
        changes = ChangeReports(leases, runs, budgets, ledger, waits, self.breakers)
        self.reports = Reports(store, runs, leases, history, budgets, memories, changes)
        self.steering = SteeringRelay(store, runs, leases)
        self.terminals = terminals = Terminals(store, settings, roster, runs, budgets, ledger, calendar)
        self.retention = Retention(store, roster, runs, terminals, calendar)
        self.controls = Controls(runs, dispatcher)
        self.tasks = tasks = Tasks(store, settings, runs)
        self.tickets = tickets = Tickets(store, settings, broadcast, runs, history, tasks)
        self.pollers = [
            Poller(each, store, settings, accounts, tickets, runs, history, triggers[each])
            for each in accounts.trackers
        ]
        self.pull_requests = requests = PullActions(settings, forges, runs, records, dispatcher)
        self.pull_posts = PullPosts(forges, outbox, runs, records)
        self.merges = Merges(runs, records, tasks, self.ticket_updates, calendar)
        self.watch_triggers = watch_triggers = {site.name: PollTrigger() for site in forges.sites}
        self.autopilot = AutopilotRounds(
            settings, forges, runs, history, tasks, budgets, terminals, requests, records, watch_triggers
        )
        self.pull_watches = [
            PullWatch(site, store, settings, requests, records, self.autopilot, calendar, watch_triggers[site.name])
            for site in forges.sites
        ]
        self.archive = Archive(store, settings, accounts, runs, tasks)
        self.errands = Errands(store, settings, runs, dispatcher)
        self.local_runs = LocalRuns(settings, roster, tasks, self.errands, dispatcher, waits, budgets)
        self.repo_watch = RepoWatch(settings, forges, roster, runs, tasks, holds)
        self.fleet = Fleet(roster, leases, dispatcher, terminals)
        self.provisioning = Provisioning(store, settings, roster, self.fleet)
        self.timeline = Timeline(store, roster.online_ids)
        self._list_reactions()

    def _list_reactions(self) -> None:
        """Who hears of each kind of change, in this order. A fault in one is logged, and ends nothing else."""
        self.runs.reactions.add(
            self.leases.see_change,
            self.steering.see_change,
            self.dispatcher.see_change,
            self.controls.see_change,
            self.breakers.see_change,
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
            self.pull_posts.see_pull_change,
            self.merges.see_pull_change,
            *(watch.see_pull_change for watch in self.pull_watches),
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
            self.deliveries.see_forges,
            *(trigger.hurry for trigger in self.watch_triggers.values()),
            *(trigger.hurry for trigger in self.triggers.values()),
        )
        self.accounts.reactions.add(self.dispatcher.wake, self.deliveries.see_forges)

    def restore(self) -> None:
        self.runs.restore()
        self.leases.restore()
        self.waits.restore()
        self.breakers.restore()
        self.errands.restore()
        self.dispatcher.restore()


def unless_errand(reaction: Callable[[Change], None]) -> Callable[[Change], None]:
    """An errand is a run in all that takes a worker, a lease or money, and in nothing else."""

    @wraps(reaction)
    def react(change: Change) -> None:
        if not change.after.run.errand:
            reaction(change)

    return react
