"""Wiring the services together. It holds them and decides nothing."""

from brevi.services.accounts import Accounts
from brevi.services.alerts import Alerts
from brevi.services.archive import Archive
from brevi.services.autopilot import Autopilot
from brevi.services.bell import Bell
from brevi.services.broadcast import Broadcast
from brevi.services.budgets import Budgets
from brevi.services.calendar import Calendar
from brevi.services.connect import Connect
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
from brevi.services.logins import PROVIDERS
from brevi.services.memories import Memories
from brevi.services.merges import Merges
from brevi.services.outbox import Outbox
from brevi.services.pollers import Poller
from brevi.services.pull_logs import PullLogs
from brevi.services.pull_posts import PullPosts
from brevi.services.pull_requests import PullRequests
from brevi.services.pull_watch import PullWatch
from brevi.services.r2 import R2Connector
from brevi.services.repo_watch import RepoWatch
from brevi.services.reports import Reports
from brevi.services.retention import Retention
from brevi.services.roster import Roster
from brevi.services.run_changes import ChangeReports
from brevi.services.runs import Runs
from brevi.services.settings import Settings
from brevi.services.steering import Steering
from brevi.services.tasks import Tasks
from brevi.services.terminals import Terminals
from brevi.services.ticket_updates import TicketUpdates
from brevi.services.tickets import Tickets
from brevi.services.waits import Waits
from brevi.store.store import Store


class Services:
    def __init__(self, store: Store, calendar: Calendar | None = None) -> None:
        calendar = calendar or Calendar()
        self.store = store
        self.broadcast = broadcast = Broadcast()
        self.settings = settings = Settings(store.home, broadcast)
        self.accounts = accounts = Accounts(settings, broadcast)
        self.connect = Connect(store.home, settings, accounts)
        self.r2 = R2Connector(store.home, settings)
        self.history = history = History(store, broadcast)
        self.runs = runs = Runs(store, history, broadcast)
        self.roster = roster = Roster(store, broadcast)
        self.outbox = outbox = Outbox(store)
        self.bells = bells = {provider: Bell() for provider in PROVIDERS}
        evidence, logs = Evidence(store, settings), PullLogs(store, runs)
        self.deliveries = deliveries = Deliveries(settings, accounts, outbox, runs, history, evidence, logs)
        self.ticket_updates = TicketUpdates(store, accounts, outbox, runs, bells)
        self.budgets = budgets = Budgets(store, settings, roster, calendar)
        self.ledger = ledger = Ledger(store, settings, roster, budgets, calendar)
        self.memories = memories = Memories(store, settings)
        self.leases = leases = Leases(store, settings, roster, runs, history, deliveries, budgets)
        self.holds = holds = Holds(store, runs)
        self.dispatcher = dispatcher = Dispatcher(
            store, settings, roster, runs, history, leases, holds, accounts, budgets, memories
        )
        # A command that waits for its run is better told of a dead login at once.
        dispatcher.gates.append(
            lambda record, agent: None if record.run.id in dispatcher.requested else self.connect.borrowed.gate(agent)
        )
        self.alerts = Alerts(broadcast)
        self.waits = waits = Waits(settings, runs, history, dispatcher, budgets, self.alerts, calendar)
        changes = ChangeReports(leases, runs, deliveries, budgets, ledger, waits)
        self.reports = Reports(store, leases, history, budgets, memories, changes)
        self.steering = steering = Steering(store, runs, history, leases, dispatcher, deliveries)
        self.terminals = terminals = Terminals(store, settings, roster, runs, budgets, ledger, calendar)
        self.retention = Retention(store, roster, runs, terminals, calendar)
        self.controls = controls = Controls(runs, leases, dispatcher, holds, deliveries)
        self.tasks = tasks = Tasks(store, settings, runs, controls)
        self.tickets = tickets = Tickets(store, settings, broadcast, runs, history, tasks, controls)
        self.pollers = [
            Poller(each, store, settings, accounts, tickets, runs, history, controls, steering, bells[each])
            for each in PROVIDERS
        ]
        self.pull_requests = requests = PullRequests(store, settings, accounts, runs, logs, dispatcher)
        self.pull_posts = posts = PullPosts(accounts, outbox, runs)
        self.merges = Merges(store, runs, history, tasks, controls, steering, self.ticket_updates, requests, calendar)
        self.autopilot = Autopilot(settings, runs, history, tasks, budgets, terminals, requests, posts)
        self.pull_watch = PullWatch(store, settings, accounts, requests, self.autopilot)
        self.archive = Archive(store, settings, accounts, runs, tasks)
        self.errands = Errands(store, settings, runs, dispatcher, controls)
        self.local_runs = LocalRuns(settings, roster, tasks, self.errands, dispatcher, waits, budgets)
        self.repo_watch = RepoWatch(settings, roster, runs, tasks, holds)
        self.fleet = Fleet(roster, leases, dispatcher, terminals)

    def restore(self) -> None:
        self.runs.restore()
        self.leases.restore()  # a lease outranks a run's recorded status, so a leased run is not queued again
        self.waits.restore()
        self.errands.restore()
        self.dispatcher.restore()
