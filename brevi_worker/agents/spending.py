"""The model calls of one execution: each is admitted against the allowance, and charged to it."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from brevi.protocol.work.runs import CostEntry, CostModelUsage
from brevi.rules.agents.adapter import ReportedUsage
from brevi.rules.refusals import Refusal
from brevi_worker.agents import costs
from brevi_worker.agents.launching import LaunchPlan
from brevi_worker.controls import Allowance, Budget
from brevi_worker.proxy.meter import Meter
from brevi_worker.proxy.peer import RequestRefusedError
from brevi_worker.proxy.providers.provider import Provider
from brevi_worker.proxy.routes import CallWatcher

# A kill loses the end of a reply that the provider has already made. This is several hundred tokens of any model.
UNSEEN_REPLY_USD = 0.02


class Spending(CallWatcher):
    """Watches the model routes of one execution, and keeps its cost entry.

    Its owner may set the `on_…` callbacks, and `waiting`, which is entered while a call waits for a top-up.
    """

    def __init__(self, label: str, plan: LaunchPlan, allowance: Allowance) -> None:
        self.spent_budget: Budget | None = None  # set once a call has been turned away
        self.on_charge: Callable[[], object] = lambda: None
        self.on_reply: Callable[[], object] = lambda: None
        self.on_refusal: Callable[[], object] = lambda: None
        self.on_outcome: Callable[[Refusal | None], object] = lambda refusal: None
        self.waiting: Callable[[], AbstractContextManager[None]] = nullcontext
        self._blank = CostEntry(id=secrets.token_hex(8), label=label, provider=plan.adapter.name)
        self._is_subscription = any(route.is_subscription for route in plan.routes)
        self._has_own_prices = any(route.provider.has_own_prices for route in plan.routes)
        self._allowance = allowance
        self._metered: list[CostModelUsage] = []
        for route in plan.routes:
            route.watcher = self

    async def admit(self) -> None:
        """Let a call out once the allowance has room, or refuse it when a budget is spent."""
        with self.waiting():
            budget = await self._allowance.wait_for_room()
        if budget:
            self.spent_budget = budget
            self.on_refusal()
            raise RequestRefusedError(
                402, "This sandbox has spent its share of the budget, so no more model calls go out."
            )

    async def note_start(self, provider: Provider, meter: Meter) -> None:
        self.note_progress(provider, meter)
        await self._allowance.sync_record()

    def note_reply(self) -> None:
        self.on_reply()

    def note_progress(self, provider: Provider, meter: Meter) -> None:
        """Estimate the call at its cost so far and a margin. The margin is never more than the call itself."""
        so_far = costs.budget_price(meter.owed(), provider, meter.counts)
        self._allowance.estimate(meter, so_far + min(so_far, UNSEEN_REPLY_USD))

    def note_end(self, meter: Meter) -> None:
        self._allowance.charge(0, meter)

    def note_outcome(self, refusal: Refusal | None) -> None:
        self.on_outcome(refusal)

    def note_call(self, provider: Provider, meter: Meter) -> None:
        """Record what the provider stated, and charge the allowance what the call may really have cost."""
        usage = meter.stated()
        if costs.count_tokens([usage]):
            usage.cost_usd = costs.list_price(usage, provider, meter.counts)
            self._metered.append(usage)
        self._allowance.charge(costs.budget_price(meter.owed(), provider, meter.counts), meter)
        self.on_charge()

    def entry(self, reported_usage: Sequence[ReportedUsage] = ()) -> CostEntry | None:
        """The cost entry so far. None if no model was used.

        It is the agent's own report, if that covers all that the proxy saw, and else the proxy's count at list prices.
        An agent does not know what a cloud charges, so there it is always the proxy's.
        """
        reported = [CostModelUsage(**row._asdict()) for row in reported_usage]
        if not self._has_own_prices and costs.count_tokens(reported) >= costs.count_tokens(self._metered):
            return costs.cost_entry(self._blank, reported, estimated=self._is_subscription)
        return costs.cost_entry(self._blank, self._metered, estimated=True)
