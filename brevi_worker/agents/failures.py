"""The failures that every provider has, each worded once."""

from datetime import UTC, datetime
from typing import Literal

from brevi.protocol.runs import LimitInfo
from brevi.system.clock import format_time
from brevi_worker.agents.adapter import quote
from brevi_worker.agents.task import Failure
from brevi_worker.controls import Budget

Vendor = Literal["claude", "codex", "grok"]
LimitKind = Literal["five-hour", "weekly", "unknown"]

_LATEST_RESET = 2**33  # seconds since the epoch; anything later is not a time


def dead_login(vendor: Vendor, said: str) -> Failure:
    return Failure("login", f"The {vendor.title()} credential was refused ({quote(said)}); connect a working one.")


def no_credit(vendor: Vendor, said: str) -> Failure:
    return Failure("no-credit", f"The {vendor.title()} account is out of credit ({quote(said)}); add some and retry.")


def usage_limit(vendor: Vendor, said: str, kind: LimitKind = "unknown", resets_at_epoch: int = 0) -> Failure:
    resets_at = None
    if 0 < resets_at_epoch < _LATEST_RESET:
        resets_at = format_time(datetime.fromtimestamp(resets_at_epoch, UTC))
    limit = LimitInfo(provider=vendor, kind=kind, message=quote(said), resets_at=resets_at)
    return Failure("usage-limit", f"{vendor.title()} is at a usage limit ({quote(said)}); retry once it resets.", limit)


def other_failure(vendor: Vendor, said: str) -> Failure:
    return Failure("agent", f"{vendor.title()} failed ({quote(said) or 'it gave no reason'}); see the run's log.")


def out_of_budget(budget: Budget) -> Failure:
    if budget == "budget":
        return Failure(budget, "This ticket's budget is spent; to go on, raise budget.ticketUsd and retry the run.")
    return Failure(budget, "Today's budget is spent; the run can go on tomorrow, or once you raise budget.dailyUsd.")
