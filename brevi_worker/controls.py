"""What the host can change while a run is running: its allowance, its instructions and its credentials."""

import copy
from collections.abc import Awaitable, Callable, Iterable
from itertools import product
from typing import Literal, Self

import trio

from brevi.protocol.settings.config import AgentConfig
from brevi.protocol.worker.dispatch import Dispatch, RunConfig, Steering
from brevi.rules.agents import credential_fields, switch_agent
from brevi.system.wakeup import Wakeup
from brevi_worker.redactor import Redactor

Budget = Literal["budget", "daily-budget"]


class Allowance:
    """What one lease or terminal session may spend in all, and what it has spent.

    A lease sets `record`, which writes `at_stake_usd` down, and `sync_record`, which waits until that is on the disk.
    """

    def __init__(self, limit_usd: float | None = None, ends: Budget | None = None) -> None:
        self.spent_usd = 0.0
        self.record: Callable[[], None] = lambda: None
        self.sync_record: Callable[[], Awaitable[None]] = trio.lowlevel.checkpoint
        self._estimates: dict[object, float] = {}  # by call in flight
        self._limit_usd = limit_usd
        self._ends = ends
        self._granted = Wakeup()

    def grant(self, limit_usd: float | None, ends: Budget | None) -> None:
        self._limit_usd = limit_usd
        self._ends = ends
        self._granted.notify()

    @property
    def at_stake_usd(self) -> float:
        """What it has spent, with an estimate of each call in flight. A kill counts as this much."""
        return round(self.spent_usd + sum(self._estimates.values()), 9)

    def estimate(self, call: object, usd: float) -> None:
        """Say what a call in flight is to count for, should it never be charged."""
        self._estimates[call] = usd
        self.record()

    def charge(self, usd: float, call: object = None) -> None:
        """Count what a call cost, in place of its estimate."""
        self._estimates.pop(call, None)
        self.spent_usd = round(self.spent_usd + usd, 9)
        self.record()

    async def wait_for_room(self) -> Budget | None:
        """Wait until a model call may go out, and return None; or return the budget that has run out."""
        await self._granted.until(lambda: self._has_room or self._ends)
        return None if self._has_room else self._ends

    @property
    def _has_room(self) -> bool:
        return self._limit_usd is None or self.spent_usd < self._limit_usd


class Inbox:
    """A run's steering. The host repeats a message until it hears that the agent has it."""

    def __init__(self, earlier: Iterable[str] = (), waiting: Iterable[Steering] = ()) -> None:
        self.told_through = 0
        self.changed = Wakeup()
        self.on_told: Callable[[list[Steering]], object] = lambda messages: None
        self._earlier = list(earlier)
        self._messages = {message.number: message for message in waiting}

    def offer(self, message: Steering) -> None:
        self._messages.setdefault(message.number, message)
        self.changed.notify()

    def after(self, number: int) -> list[Steering]:
        return [self._messages[later] for later in sorted(self._messages) if later > number]

    @property
    def pending(self) -> list[Steering]:
        return self.after(self.told_through)

    @property
    def told(self) -> list[str]:
        """All the steering that the agent has had, for one that starts a new conversation."""
        return [*self._earlier, *(message.text for message in self.after(0) if message.number <= self.told_through)]

    def mark_told(self, through: int) -> None:
        """Note that the agent has the messages up to the number `through`."""
        if messages := [message for message in self.pending if message.number <= through]:
            self.told_through = messages[-1].number
            self.on_told(messages)


class Controls:
    """The parts of one lease that the host can change, shared between the link and the run."""

    def __init__(self, dispatch: Dispatch) -> None:
        self.allowance = Allowance(dispatch.lease.allowance_usd, dispatch.lease.allowance_ends)
        self.inbox = Inbox(dispatch.prompts.earlier_steering, dispatch.prompts.steering)
        self.redactor = Redactor.for_dispatch(dispatch)
        self._config = dispatch.config
        self._agents = {dispatch.config.agent.command: dispatch.config.agent}

    def agent(self, command: str | None) -> AgentConfig:
        """The dispatch's agent, or a rival of it in a race. Renewals reach either."""
        own = self._config.agent
        if command and command not in self._agents:
            self._agents[command] = switch_agent(own, command)
        return self._agents[command] if command else own

    def for_candidate(self) -> Self:
        """The controls of one candidate in a race. They share everything but the count of messages told."""
        controls = copy.copy(self)
        controls.inbox = copy.copy(self.inbox)
        return controls

    def renew(self, renewed: RunConfig) -> None:
        """Put renewed credentials into the dispatch, which git and the model proxy read at each use.

        A provider that is left out keeps its credential.
        """
        self.redactor.add_credentials(renewed)
        if renewed.git.token:
            self._config.git.token = renewed.git.token
            self._config.git.expires_at = renewed.git.expires_at
        for names in credential_fields().values():
            if any(getattr(renewed.agent, name) for name in names):
                for agent, name in product(self._agents.values(), names):
                    setattr(agent, name, getattr(renewed.agent, name))
