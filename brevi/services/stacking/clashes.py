"""Having a change that the train holds mended by its own agent, on the change that it clashes with or on the base."""

from brevi.protocol.actors import AUTOPILOT
from brevi.protocol.work.runs import Run
from brevi.protocol.work.train import HeldChange, Train
from brevi.rules import stacking as rules
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.state import RunState
from brevi.rules.pulls.autopilot import causes_to_watch
from brevi.rules.pulls.records import autopilot_of
from brevi.rules.train.cars import is_green_change
from brevi.services.money.budgets import Budgets
from brevi.services.pulls.records import PullRecords
from brevi.services.runs.history import History
from brevi.services.runs.writer import Runs
from brevi.services.settings import Settings
from brevi.services.stacking.lines import Lines
from brevi.services.stacking.moves import Moves


class Clashes:
    """Keeps each current train that holds a change for a clash, and starts autopilot's round on such a change."""

    def __init__(
        self,
        settings: Settings,
        runs: Runs,
        history: History,
        budgets: Budgets,
        records: PullRecords,
        lines: Lines,
        moves: Moves,
    ) -> None:
        self.trains: dict[str, Train] = {}  # by key
        self._settings = settings
        self._runs = runs
        self._history = history
        self._budgets = budgets
        self._records = records
        self._lines = lines
        self._moves = moves
        self._refusals: dict[str, str] = {}  # by run: the last one in its history

    def see_train(self, train: Train) -> None:
        if train.is_current and any(map(_is_clash, train.held)):
            self.trains[train.id] = train
        else:
            self.trains.pop(train.id, None)

    def found(self) -> list[tuple[Train, HeldChange]]:
        return [(train, held) for train in self.trains.values() for held in train.held if _is_clash(held)]

    async def mend(self, train: Train, held: HeldChange) -> None:
        """Start the round, if autopilot is on and may. Otherwise the run's history says why not."""
        state = self._runs.get(held.run)
        line = self._lines.line_of(state.run)
        if rules.is_broken_by_base(line, held, self._lines.head_of(state.run)):
            await self._mend_on_base(state, line, held)
        elif held.clashes_with:
            await self._mend_on_other(state, train, held)

    async def _mend_on_base(self, state: RunState, line: list[Run], held: HeldChange) -> None:
        """Bring the base into the run's branch, and leave it on the parent that it has. Each head gets one round."""
        run = state.run
        if not all(is_green_change(each) and not self._lines.ending_of(each) for each in line):
            return  # the train has yet to hear of that
        rounds = self._rounds_so_far(state)
        if rounds is None or not self._moves.is_possible(state):
            return
        config = self._settings.config
        head = (run.result and run.result.commit) or ""
        stacking = run.stacking or rules.placed_on(run, None)
        refusal = rules.refusal_of_round(rounds, self._budgets.spent_on(run.ticket.budget_id), config)
        if head in stacking.clashes:
            refusal = "a round for that changed nothing"
        if refusal:
            self._refuse(run.id, f"It clashes with the base, and that is left to a person: {refusal}. {held.detail}")
            return
        reason = f"Autopilot, round {rounds + 1} of {config.autopilot.max_rounds}. The base has moved. {held.detail}"
        request = f"The branch is now on the moved base. {held.detail} Make the checks pass again."
        place = events.Restacked(run.stacked_on, stacking.replace(clashes=(*stacking.clashes, head)), reason)
        await self._moves.start(state, place, is_round=True, request=request)

    async def _mend_on_other(self, state: RunState, train: Train, held: HeldChange) -> None:
        """Stack the run on the change that it clashes with."""
        run = state.run
        other = self._run_to_stack_on(train, held)
        if not (is_green_change(run) and is_green_change(other)) or self._lines.ending_of(other):
            return  # the train has yet to hear of that
        rounds = self._rounds_so_far(state)
        if rounds is None or not self._moves.is_possible(state) or self._is_about_to_grow(train, other):
            return
        config = self._settings.config
        spent = self._budgets.spent_on(run.ticket.budget_id)
        name = other.ticket.identifier
        lines = self._lines
        if refusal := rules.refusal_of_clash(lines.line_of(run), lines.line_of(other), rounds, spent, config):
            self._refuse(run.id, f"It clashes with {name}, and that is left to a person: {refusal}. {held.detail}")
            return
        stacking = rules.placed_on(run, other, lines.head_of(other))
        stacking = stacking.replace(clashes=(*stacking.clashes, other.ticket.id))
        reason = f"Autopilot, round {rounds + 1} of {config.autopilot.max_rounds}. Stacking it on {name}. {held.detail}"
        request = ""
        if held.reason == "red":
            request = f"This change now builds on {name}, which is merged first. {held.detail} Make them work together."
        await self._moves.start(state, events.Restacked(other.id, stacking, reason), is_round=True, request=request)

    def _run_to_stack_on(self, train: Train, held: HeldChange) -> Run:
        """The last run that it clashes with, or the last of the train that sits on that one and so has its changes.

        The train names only the lowest change of a stack, and going up one at a time would cost a round for each.
        """
        last = self._runs.get(held.clashes_with[-1]).run
        if rules.has_ticket(self._lines.line_of(self._runs.get(held.run).run), last.ticket.id):
            return last
        stacked = set(self._lines.stacked.values())
        for run_id in reversed(train.ready):
            line = self._lines.line_of(self._runs.get(run_id).run) if run_id in stacked else []
            if rules.has_ticket(line, last.ticket.id):
                return line[0]
        return last

    def _rounds_so_far(self, state: RunState) -> int | None:
        """How many rounds autopilot has spent on the run. None where it is off."""
        run = state.run
        config = self._settings.config.autopilot
        if state.notes.order.checkout:
            return None  # its base is a commit of the operator's, and its credentials were only lent
        if pull := self._records.find(run.pr_url):
            head = run.result.commit if run.result else None
            is_on = "conflicts" in causes_to_watch(run, pull, head or "", config)
            return autopilot_of(pull).rounds if is_on else None
        if not config.conflicts or (run.autopilot and not run.autopilot.enabled):
            return None
        return len(run.stacking.clashes) if run.stacking else 0

    def _is_about_to_grow(self, train: Train, other: Run) -> bool:
        """Does `other`'s stack have a change that this train has not seen?

        That may clash with the held one too. Waiting for it makes n changes to one line cost n rounds, and not n².
        """
        seen = {*train.ready, *(held.run for held in train.held)}
        for state in self._lines.stacked_runs():
            run = state.run
            is_at_work = not state.is_finished and run.status != "waiting"  # a wait may last for days
            is_unseen = run.id not in seen and is_green_change(run) and not self._lines.ending_of(run)
            if (is_at_work or is_unseen) and rules.has_ticket(self._lines.line_of(run), other.ticket.id):
                return True
        return False

    def _refuse(self, run_id: str, text: str) -> None:
        if self._refusals.get(run_id) != text:
            held = {each.run for _, each in self.found()}
            self._refusals = {key: said for key, said in self._refusals.items() if key in held} | {run_id: text}
            self._history.note(run_id, text, AUTOPILOT)


def _is_clash(held: HeldChange) -> bool:
    return held.reason != "parent"
