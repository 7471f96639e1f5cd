"""The failures that any agent can have, each worded once."""

from datetime import UTC, datetime

from brevi.protocol.work.runs import LimitInfo
from brevi.protocol.worker.frames import Outage
from brevi.rules.agents.adapter import AgentAdapter
from brevi.rules.refusals import Refusal
from brevi.system.clock import format_time
from brevi_worker.agents.task import Failure
from brevi_worker.controls import Budget

MAX_QUOTE_CHARACTERS = 300

_LATEST_RESET = 2**33  # seconds since the epoch; anything later is not a time


def failure_from(adapter: AgentAdapter, refusal: Refusal) -> Failure:
    """The failure for an agent's result that is an error."""
    title = adapter.title
    owner = title.removeprefix("The ")
    said = quote(refusal.message)
    match refusal.cause:
        case "login":
            return Failure("login", f"The {owner} credential was refused ({said}); connect a working one.")
        case "no-credit":
            return Failure("no-credit", f"The {owner} account is out of credit ({said}); add some and retry.")
        case "usage-limit":
            resets_at = _reset_time(refusal.resets_at)
            limit = LimitInfo(provider=adapter.name, kind=refusal.limit, message=said, resets_at=resets_at)
            return Failure("usage-limit", f"{title} is at a usage limit ({said}); retry once it resets.", limit)
        case "outage":
            outage = Outage(dependency="model", agent=adapter.name, retry_after_seconds=refusal.retry_after_seconds)
            return Failure("outage", f"{title} gets no answer from its model for now ({said}).", outage=outage)
        case "other":
            return Failure("agent", f"{title} failed ({said or 'it gave no reason'}); see the run's log, then retry.")


def out_of_budget(budget: Budget) -> Failure:
    if budget == "budget":
        return Failure(budget, "This ticket's budget is spent; to go on, raise budget.ticketUsd and retry the run.")
    return Failure(budget, "Today's budget is spent; the run can go on tomorrow, or once you raise budget.dailyUsd.")


def quote(text: str) -> str:
    """Someone else's words, made to fit inside a sentence of ours."""
    words = " ".join(text[: 4 * MAX_QUOTE_CHARACTERS].split()).rstrip(".")
    return words if len(words) <= MAX_QUOTE_CHARACTERS else words[:MAX_QUOTE_CHARACTERS] + "…"


def _reset_time(epoch: int) -> str | None:
    return format_time(datetime.fromtimestamp(epoch, UTC)) if 0 < epoch < _LATEST_RESET else None
