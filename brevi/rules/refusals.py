"""Why a model's work was refused, in terms that every provider and every agent shares."""

from dataclasses import dataclass
from typing import Literal

RefusalCause = Literal["login", "no-credit", "usage-limit", "outage", "other"]
LimitKind = Literal["five-hour", "weekly", "unknown"]


@dataclass(frozen=True)
class Refusal:
    """What a provider's error answer means, or an agent's result that is an error."""

    cause: RefusalCause
    message: str = ""  # in its own words. A provider's are given only where they say more than an agent's
    limit: LimitKind = "unknown"  # which of a plan's windows is full
    resets_at: int = 0  # in epoch seconds; 0 when it does not say
    retry_after_seconds: float | None = None  # of an outage
