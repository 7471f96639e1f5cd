"""Wiring the services together. It holds them and decides nothing."""

from collections import defaultdict

from brevi.services.access.forge_rights import ForgeRights
from brevi.services.access.permissions import Permissions
from brevi.services.accounts.connecting import Connecting
from brevi.services.accounts.directory import Accounts
from brevi.services.accounts.forges import ForgeSite
from brevi.services.feeds.alerts import Alerts
from brevi.services.feeds.broadcast import Broadcast
from brevi.services.feeds.timeline import Timeline
from brevi.services.fleet.breakers import Breakers
from brevi.services.fleet.controls import RunControls
from brevi.services.fleet.dispatch_builder import DispatchBuilder
from brevi.services.fleet.dispatcher import Dispatcher
from brevi.services.fleet.errands import Errands
from brevi.services.fleet.fitness import UnfitWorkers
from brevi.services.fleet.forge_gate import ForgeGate
from brevi.services.fleet.joining import Joining
from brevi.services.fleet.leases import Leases
from brevi.services.fleet.provisioning import Provisioning
from brevi.services.fleet.reports import ReportReader
from brevi.services.fleet.retention import Retention
from brevi.services.fleet.roster import Roster
from brevi.services.fleet.run_reports import RunReports
from brevi.services.fleet.steering import SteeringRelay
from brevi.services.fleet.terminals import Terminals
from brevi.services.fleet.waits import Waits
from brevi.services.merging.means import Means
from brevi.services.merging.page import TrainPages
from brevi.services.merging.requests import MergingRequests
from brevi.services.money.budgets import Budgets
from brevi.services.money.ledger import Ledger
from brevi.services.notices.sender import NoticeSender
from brevi.services.notices.stalls import Stalls
from brevi.services.notices.topics import Topics
from brevi.services.notices.urls import NoticeUrls
from brevi.services.outbox import Outbox
from brevi.services.people.directory import People
from brevi.services.people.forge_tokens import ForgeTokens
from brevi.services.people.owners import Owners
from brevi.services.people.subscriptions import Subscriptions
from brevi.services.pulls.actions import PullActions
from brevi.services.pulls.autopilot import AutopilotRounds
from brevi.services.pulls.deliveries import Deliveries
from brevi.services.pulls.destinations import Destinations
from brevi.services.pulls.evidence import EvidencePublisher
from brevi.services.pulls.merges import Merges
from brevi.services.pulls.posts import PullPosts
from brevi.services.pulls.records import PullChange, PullRecords
from brevi.services.pulls.watch import PullWatch
from brevi.services.runs.history import History
from brevi.services.runs.holds import RepoHolds
from brevi.services.runs.host_log import log_status
from brevi.services.runs.memories import Memories
from brevi.services.runs.search import RunSearch
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.services.splitting.briefs import Briefs
from brevi.services.splitting.sub_tasks import SubTasks
from brevi.services.stacking.blockers import Blockers
from brevi.services.stacking.clashes import Clashes
from brevi.services.stacking.lines import Lines
from brevi.services.stacking.moves import Moves
from brevi.services.stacking.sightings import BranchWatch
from brevi.services.stacking.stacks import Stacks
from brevi.services.tickets.archive_timers import ArchiveTimers
from brevi.services.tickets.hold_notices import HoldNotices
from brevi.services.tickets.intake import TicketIntake
from brevi.services.tickets.local_runs import LocalRuns
from brevi.services.tickets.pollers import Poller
from brevi.services.tickets.repo_watch import RepoWatch
from brevi.services.tickets.retries import Retries
from brevi.services.tickets.tasks import Tasks
from brevi.services.tickets.updates import TicketUpdates
from brevi.services.train.trains import Trains
from brevi.store.store import Store
from brevi.system.calendar import Calendar
from brevi.system.poll_trigger import PollTrigger


class Services:
    """Every service of one host. Each step of the constructor builds one package, from those before it."""

    def __init__(self, store: Store, calendar: Calendar | None = None) -> None:
        self.store = store
        self.calendar = calendar or Calendar()
        self._wire_basics()
        self._wire_feeds()
        self._wire_runs()
        self._wire_money()
        self._wire_dispatching()
        self._wire_fleet()
        self._wire_tickets()
        self._wire_pulls()
        self._wire_train()
        self._wire_stacking()
        self._wire_merging()
        self._wire_splitting()
        self._list_reactions()
        self._wire_notices()

    def _wire_basics(self) -> None:
        """Build what nearly every package is given."""
        self.broadcast = Broadcast()
        self.settings = Settings(self.store.home, self.broadcast)
        self.accounts = Accounts(self.store.home, self.settings, self.broadcast)
        self.connecting = Connecting(self.settings, self.accounts)
        self.destinations = Destinations(self.settings, self.accounts.forges)
        self.people = People(self.store, self.settings, self.calendar)
        self.owners = Owners(self.people)
        self.subscriptions = Subscriptions(self.settings, self.owners)
        self.forge_tokens = ForgeTokens(self.store.home, self.people, self.calendar)
        self.outbox = Outbox(self.store)
        self.roster = Roster(self.store, self.broadcast)

    def _wire_feeds(self) -> None:
        self.alerts = Alerts(self.broadcast)
        self.settings.file_reactions.add(self._alert_to_settings)
        self.timeline = Timeline(self.store, self.roster.online_ids)

    def _wire_runs(self) -> None:
        self.history = History(self.store, self.broadcast)
        self.runs = Runs(self.store, self.history, self.broadcast, self.destinations.has_forge)
        self.search = RunSearch(self.store, self.runs)
        self.memories = Memories(self.store, self.settings)
        self.holds = RepoHolds(self.store)

    def _wire_money(self) -> None:
        self.budgets = Budgets(self.store, self.settings, self.roster.count_slots, self.calendar)
        self.ledger = Ledger(self.store, self.settings, self.roster.names, self.budgets, self.owners, self.calendar)

    def _wire_dispatching(self) -> None:
        """Build the part of the fleet that takes a run to a worker and back."""
        self.leases = Leases(self.store, self.settings, self.roster, self.runs, self.history, self.budgets)
        self.dispatch_builder = DispatchBuilder(self.store, self.settings, self.accounts.forges, self.memories)
        self.dispatcher = Dispatcher(
            self.store,
            self.settings,
            self.roster,
            self.runs,
            self.leases,
            self.holds,
            self.accounts,
            self.budgets,
            self.dispatch_builder,
            self.subscriptions,
        )
        self.waits = Waits(self.settings, self.runs, self.dispatcher, self.budgets, self.alerts, self.calendar)
        self.breakers = Breakers(self.runs, self.dispatcher, self.alerts, self.calendar)
        self.forge_gate = ForgeGate(self.settings, self.dispatch_builder, self.history, self.alerts)
        self.dispatcher.gates += [self.waits.gate, self.breakers.gate, self._disk_gate, self.forge_gate.gate]
        changes = RunReports(self.leases, self.runs, self.budgets, self.ledger, self.waits, self.breakers)
        self.reports = ReportReader(
            self.store, self.runs, self.leases, self.history, self.budgets, self.memories, changes
        )

    def _wire_fleet(self) -> None:
        """Build the part of the fleet that people ask things of."""
        self.steering = SteeringRelay(self.store, self.runs, self.leases)
        self.controls = RunControls(self.runs, self.dispatcher)
        self.errands = Errands(self.store, self.settings, self.runs, self.dispatcher)
        self.terminals = Terminals(
            self.store,
            self.settings,
            self.roster,
            self.runs,
            self.budgets,
            self.ledger,
            self.subscriptions,
            self.calendar,
        )
        self.retention = Retention(self.store, self.roster, self.runs, self.terminals, self.calendar)
        self.unfit_workers = UnfitWorkers(self.roster, self.runs, self.alerts)
        self.joining = Joining(self.roster)
        self.provisioning = Provisioning(self.store, self.settings, self.roster, self.joining)

    def _wire_tickets(self) -> None:
        self.tasks = Tasks(self.store, self.settings, self.runs)
        self.tickets = TicketIntake(self.store, self.settings, self.broadcast, self.runs, self.history, self.tasks)
        self.retries = Retries(self.store, self.accounts, self.runs, self.history, self.tasks, self.controls)
        self.triggers = defaultdict[str, PollTrigger](PollTrigger)  # by tracker
        self.ticket_updates = TicketUpdates(
            self.store, self.accounts, self.outbox, self.runs, self.history, self.triggers
        )
        self.hold_notices = HoldNotices(self.store, self.accounts, self.outbox, self.runs, self.tickets)
        self.local_runs = LocalRuns(
            self.settings,
            self.roster,
            self.tasks,
            self.errands,
            self.dispatcher,
            self.waits,
            self.budgets,
            self.subscriptions,
        )
        self.repo_watch = RepoWatch(self.settings, self.accounts.forges, self.roster, self.runs, self.tasks, self.holds)
        self.archive = ArchiveTimers(self.store, self.settings, self.accounts, self.runs, self.tasks)

    def _wire_pulls(self) -> None:
        forges = self.accounts.forges
        records = PullRecords(self.store, self.runs)
        actions = PullActions(self.settings, forges, self.runs, records, self.dispatcher, self.retries)
        evidence = EvidencePublisher(self.store, self.accounts.storage)
        triggers = defaultdict[str, PollTrigger](PollTrigger)  # by forge
        self.pull_records = records
        self.pull_requests = actions
        self.watch_triggers = triggers
        self.deliveries = Deliveries(self.destinations, self.outbox, self.runs, self.history, evidence, records)
        self.pull_posts = PullPosts(forges, self.outbox, self.runs, records)
        self.merges = Merges(self.runs, records, self.tasks, self.ticket_updates, self.calendar)
        self.autopilot = AutopilotRounds(
            self.settings,
            forges,
            self.runs,
            self.history,
            self.tasks,
            self.budgets,
            self.terminals,
            actions,
            records,
            triggers,
        )

    def _wire_splitting(self) -> None:
        self.sub_tasks = SubTasks(self.runs, self.history, self.tasks, self.deliveries)
        self.dispatch_builder.prompt_additions.append(Briefs(self.store, self.settings, self.runs).add_to)

    def _wire_notices(self) -> None:
        """Build the notices. They hear of a change after all others, and of runs only once there is a URL."""
        urls = NoticeUrls(self.store, self.settings, self.outbox)
        stalls = Stalls(self.store, self.accounts, self.roster, self.dispatcher.queue)
        topics = Topics(
            self.store, self.settings, self.outbox, urls, self.runs, self.alerts, stalls, self.budgets, self.calendar
        )
        self.notice_urls = urls
        self.notice_topics = topics
        self.notice_sender = NoticeSender(self.store, self.settings, self.outbox, urls, topics)
        self.settings.reactions.add(urls.see_settings, topics.see_settings)
        self.alerts.reactions.add(topics.see_alert)

    def _wire_train(self) -> None:
        self.trains = Trains(
            self.store,
            self.settings,
            self.roster,
            self.runs,
            self.tasks,
            self.errands,
            self.local_runs,
            self.repo_watch,
        )

    def _wire_stacking(self) -> None:
        lines = Lines(self.store, self.runs, self.tasks)
        forges = self.accounts.forges
        moves = Moves(forges, self.runs, self.history, self.tasks, self.terminals, self.pull_requests, lines)
        watch = BranchWatch(self.settings, self.accounts, self.runs, self.repo_watch, lines)
        blockers = Blockers(self.store, self.settings, self.runs, self.tasks, lines)
        clashes = Clashes(self.settings, self.runs, self.history, self.budgets, self.pull_records, lines, moves)
        self.stacks = Stacks(self.settings, self.runs, lines, moves, watch, blockers, clashes)
        self.moves = moves
        self.tasks.lift_hold = blockers.lift_hold

    def _wire_merging(self) -> None:
        """Build the merging of trains, with the rights that it needs long after the person's request has ended."""
        self.permissions = Permissions(self.settings, self.tasks, self.runs)
        self.forge_rights = ForgeRights(self.forge_tokens, self.permissions, self.pull_records)
        means = Means(
            store=self.store,
            settings=self.settings,
            calendar=self.calendar,
            forges=self.accounts.forges,
            people=self.people,
            rights=self.forge_rights,
            runs=self.runs,
            pulls=self.pull_requests,
            moves=self.moves,
            repo_watch=self.repo_watch,
            trains=self.trains,
        )
        self.mergings = MergingRequests(means)
        self.autopilot.is_being_merged = self.mergings.is_accepted
        self.stacks.is_being_merged = self.mergings.is_accepted
        self.train_pages = TrainPages(means, self.mergings)

    def new_poller(self, source: str) -> Poller:
        """A poller for one tracker. Trackers come and go with the settings, so whoever runs one builds it."""
        trigger = self.triggers[source]
        return Poller(
            source,
            self.store,
            self.settings,
            self.accounts,
            self.tickets,
            self.hold_notices,
            self.retries,
            self.runs,
            self.history,
            trigger,
        )

    def new_pull_watch(self, site: ForgeSite) -> PullWatch:
        """The same for one forge's pull requests."""
        trigger = self.watch_triggers[site.name]
        records = self.pull_records
        return PullWatch(
            site, self.store, self.settings, self.pull_requests, records, self.autopilot, self.calendar, trigger
        )

    def _list_reactions(self) -> None:
        """Who hears of each kind of change, in this order. A fault in one is logged, and ends nothing else."""
        # An errand is a run in all that takes a worker, a lease or money, and in nothing else.
        of_the_fleet = (
            self.leases.see_change,
            self.steering.see_change,
            self.dispatcher.see_change,
            self.controls.see_change,
            self.breakers.see_change,
        )
        self.runs.errand_reactions.add(*of_the_fleet, self.errands.see_change)
        self.runs.reactions.add(
            *of_the_fleet,
            self.waits.see_change,
            self.holds.see_change,
            self.forge_gate.see_change,
            self.terminals.see_change,
            self.retention.see_change,
            self.tasks.see_change,
            self.ticket_updates.see_change,
            self.pull_records.see_change,
            self.deliveries.see_change,
            self.pull_requests.see_change,
            self.autopilot.see_change,
            self.merges.see_change,  # after the task has followed the run, which a merge overrules
            self.trains.see_change,
            self.stacks.see_change,
            self.sub_tasks.see_change,
            self.timeline.see_change,
            self.search.see_change,
            log_status,
            self.unfit_workers.see_change,  # last, since it may end the run that the others have just seen queued
        )
        self.pull_records.reactions.add(
            self.pull_posts.see_pull_change,
            self.merges.see_pull_change,
            self.stacks.see_pull_change,
            self._watch_after_ending,
        )
        self.tasks.reactions.add(
            self.tickets.see_task,
            self.trains.see_task,
            self.stacks.see_task,
            self.timeline.see_task,
            self.sub_tasks.see_task,
        )
        self.trains.reactions.add(self.stacks.see_train)
        self.roster.reactions.add(
            self.dispatcher.wake,
            self.unfit_workers.see_workers,
            self.terminals.see_workers,
            self.local_runs.see_workers,
            self.repo_watch.see_workers,
            self.joining.pools.see_workers,
            self.provisioning.see_workers,
            self.timeline.see_workers,
        )
        self.roster.load_reactions.add(self.dispatcher.wake, self.joining.pools.see_workers)
        self.roster.revocations.add(self.leases.see_revoked)
        self.budgets.reactions.add(self.dispatcher.wake, self.waits.see_budget)
        self.people.reactions.add(self.forge_tokens.see_people, self.mergings.see_person)
        self.people.login_reactions.add(self.dispatcher.wake)
        self.holds.reactions.add(self.dispatcher.wake)
        self.settings.reactions.add(
            self.accounts.see_settings,
            self.people.see_settings,
            self.budgets.review_all,
            self.dispatcher.see_credentials,
            self.waits.wake,
            self.deliveries.see_forges,
            self.trains.see_settings,
            self.stacks.see_settings,
            self._hurry_polls,
        )
        self.accounts.token_reactions.add(self.dispatcher.see_credentials)
        self.accounts.reactions.add(self.dispatcher.wake, self.deliveries.see_forges)

    def _hurry_polls(self) -> None:
        for trigger in (*self.watch_triggers.values(), *self.triggers.values()):
            trigger.hurry()

    def _watch_after_ending(self, change: PullChange) -> None:
        """Once a pull request has ended, the others on its forge may conflict."""
        if change.has_ended and (address := self.accounts.forges.pull_at(change.after.url)):
            self.watch_triggers[address.site.name].ring()

    def _alert_to_settings(self, problem: str | None) -> None:
        self.alerts.settle({"settings": ("settings", problem)} if problem else {}, among=("settings",))

    def _disk_gate(self, *_: object) -> str | None:
        """No run starts while the host lives on its reserve. Refilling that wakes the dispatcher."""
        return self.store.problem if self.store.reserve.is_drawn_on else None

    def restore(self) -> None:
        """Take up what the last host left unfinished. The runs come first, since the rest refer to them."""
        self.runs.restore()
        self.leases.restore()
        self.waits.restore()
        self.breakers.restore()
        self.errands.restore()
        self.dispatcher.restore()
        self.mergings.restore()
