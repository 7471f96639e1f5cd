"""Prometheus metrics. The first scrape imports and starts all this, so a host that nobody scrapes pays nothing."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import get_args

import httpx
import trio
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.metrics import disable_created_metrics

from brevi.integrations.http import number_header
from brevi.protocol.errors import BreviError
from brevi.protocol.work.runs import ErrorCode, Phase
from brevi.rules.costs import TOKEN_FIELDS
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.change import Change
from brevi.rules.lifecycle.state import EXECUTING, open_attempt
from brevi.services.runs.activity import ActivityReader
from brevi.services.status.summary import host_status
from brevi.services.wiring import Services
from brevi.system.clock import timestamp

SECONDS = (0.1, 0.5, 1, 5, 15, 30, 60, 120, 300, 600, 1800, 3600, 4 * 3600, 24 * 3600)
MAX_UNREAD_RUNS = 1000
READING_SECONDS = 2  # well inside Prometheus's time-out; what is left waits for the next scrape
# A service names the budget either in this header, or in x-ratelimit-resource.
QUOTA_HEADER = re.compile(r"x-ratelimit-(?:(requests|complexity)-)?(remaining|limit)")


class Metrics:
    """The Prometheus collector. Gauges are read off the host at each scrape; timings are gathered as runs change."""

    def __init__(self, services: Services) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._services = services
        registry = CollectorRegistry()
        self._registry = registry
        self._waits = Histogram(
            "brevi_queue_wait_seconds", "From joining the queue to starting.", buckets=SECONDS, registry=registry
        )
        self._phases = Histogram(
            "brevi_phase_seconds", "How long a phase of a run took.", ["phase"], buckets=SECONDS, registry=registry
        )
        self._endings = Counter("brevi_runs_finished", "Runs that ended.", ["status", "error_code"], registry=registry)
        self._interruptions = Counter("brevi_runs_interrupted", "Runs requeued after a lost lease.", registry=registry)
        self._quotas = {
            figure: Gauge(f"brevi_api_quota_{figure}", meaning, ["service", "resource"], registry=registry)
            for figure, meaning in (("remaining", "What is left of an hourly quota."), ("limit", "Its size."))
        }
        # A series must be seen at zero, or rate() misses its first step.
        for phase in get_args(Phase):
            self._phases.labels(phase)
        for ending in [("completed", ""), ("cancelled", ""), *(("failed", code) for code in get_args(ErrorCode))]:
            self._endings.labels(*ending)
        ProcessCollector(registry=registry)
        registry.register(self)
        runs = [state.run for state in services.runs.unfinished.values() if not state.run.errand]
        self._queued_at = {run.id: run.queued_at or run.created_at for run in runs if run.status == "queued"}
        self._began_after = {run.id: 0 for run in runs if run.status in EXECUTING}  # by run: a line of its history
        self._unread: deque[tuple[str, int, int]] = deque(maxlen=MAX_UNREAD_RUNS)  # a run, and a range of lines
        self._reader = ActivityReader(services.history)
        services.accounts.client.event_hooks["response"].append(self._see_quota)

    async def scrape(self) -> bytes:
        """The metrics as text, after timing the phases of the attempts that have ended since the last scrape."""
        deadline = trio.current_time() + READING_SECONDS
        while self._unread and trio.current_time() < deadline:
            with suppress(BreviError):
                await self._time_phases(*self._unread.popleft())
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        host = host_status(self._services)
        oldest = min(self._queued_at.values(), default=None)
        yield _labelled("brevi_build_info", "The host's version.", "version", {host.version: 1})
        yield _labelled("brevi_runs", "Unfinished runs.", "status", host.runs)
        yield _labelled("brevi_workers", "Enrolled workers.", "state", host.workers)
        failing = {name: int(bool(connector.error)) for name, connector in host.connectors.items()}
        yield _labelled("brevi_connector_failing", "1 while a service's credential does not work.", "service", failing)
        for name, meaning, value in [
            ("queue_ready_runs", "Queued runs that lack only a worker.", host.ready_runs),
            ("queue_oldest_seconds", "The longest wait in the queue.", _seconds(oldest, timestamp()) if oldest else 0),
            ("runs_awaiting_approval", "Runs whose plan or change needs a person.", host.awaiting_approval),
            ("leases", "Runs that workers hold.", host.leases),
            ("free_slots", "Runs that online workers could take.", host.free_slots),
            ("spent_today_usd", "What the daily budget has counted.", host.spent_today_usd),
            ("daily_budget_usd", "The daily budget; 0 is none.", host.daily_budget_usd),
            ("storage_failing", "1 while the host cannot write to its disk.", int(bool(host.storage_error))),
        ]:
            yield GaugeMetricFamily(f"brevi_{name}", meaning, value)
        yield from self._spending()

    def _spending(self) -> Iterator[Metric]:
        """Cost and tokens by model.

        They are gauges, since a final figure may be below its live estimate, and a counter that falls reads as a reset.
        """
        cost = GaugeMetricFamily("brevi_cost_usd", "The cost of model calls.", labels=["provider", "model"])
        tokens = GaugeMetricFamily("brevi_tokens", "Tokens of model calls.", labels=["provider", "model", "kind"])
        for (provider, model), usage in self._services.ledger.totals().items():
            if usage.cost_usd is not None:
                cost.add_metric([provider, model], usage.cost_usd)
            for name in TOKEN_FIELDS:
                tokens.add_metric([provider, model, name.removesuffix("_tokens")], getattr(usage, name))
        yield from (cost, tokens)

    def see_change(self, change: Change) -> None:
        """Time the run's wait in the queue, count its ending, and note which lines of its log are to be timed."""
        run = change.after.run
        if not (change.has_new_status or isinstance(change.event, events.LeaseLost)):
            return
        lines = self._services.history.log_of(run.id).lines
        queued_at = self._queued_at.pop(run.id, None)
        if run.status in EXECUTING:
            self._began_after.setdefault(run.id, lines)
            if queued_at:
                self._waits.observe(_seconds(queued_at, timestamp()))
            return
        if (first := self._began_after.pop(run.id, None)) is not None:
            self._unread.append((run.id, first, lines))
            self._interruptions.inc(run.status == "queued" and open_attempt(run) is not None)
        if run.status == "queued":
            self._queued_at[run.id] = queued_at or timestamp()
        elif change.has_finished:
            self._endings.labels(run.status, run.error_code or "").inc()

    async def _time_phases(self, run_id: str, after: int, through: int) -> None:
        """Observe the phases that began between these two lines of the run's log."""
        for span in (await self._reader.outline(run_id)).phases:
            if after < span.n <= through and span.ended_at:
                self._phases.labels(span.phase).observe(_seconds(span.started_at, span.ended_at))

    async def _see_quota(self, response: httpx.Response) -> None:
        """Read the rate-limit headers of an outside service's answer."""
        url = str(response.request.url)
        accounts = self._services.accounts.by_name.items()
        service = next((name for name, account in accounts if url.startswith(account.connector.api_root)), None)
        if service is None:
            return
        for name in response.headers:
            header = QUOTA_HEADER.fullmatch(name)
            value = number_header(response, name) if header else None
            if header and value is not None:
                resource = header[1] or response.headers.get("x-ratelimit-resource", "core")
                self._quotas[header[2]].labels(service, resource).set(value)


def _labelled(name: str, meaning: str, label: str, values: Mapping[str, int]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _seconds(start: str, end: str) -> float:
    """The time between two timestamps. It is never negative, though they may come from different clocks."""
    return max((datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds(), 0)
