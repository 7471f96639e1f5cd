"""Wiring the services that stand at the doors, before the core ones. It holds them and decides nothing."""

from functools import cached_property
from typing import TYPE_CHECKING

from brevi.protocol.v1.tokens import ApiListener
from brevi.services.access.audit import Audit
from brevi.services.access.idempotency import Idempotency
from brevi.services.access.rate_limits import RateLimiter
from brevi.services.access.sessions import Sessions
from brevi.services.access.sign_in import TeamSignIn
from brevi.services.access.tokens import Tokens
from brevi.services.access.webhook_sender import WebhookSender
from brevi.services.access.webhooks import Webhooks
from brevi.services.wiring import Services

if TYPE_CHECKING:
    from brevi.services.status.metrics import Metrics


class ApiServices:
    """The services that say who a caller is and what they may do, beside the `core` ones."""

    def __init__(self, core: Services) -> None:
        store = core.store
        settings = core.settings
        self.core = core
        self.listener: ApiListener | None = None
        self.tokens = Tokens(store, core.people)
        self.sessions = Sessions(store, settings, core.people, core.calendar)
        self.audit = Audit(store)
        self.sign_in = TeamSignIn(
            settings, core.accounts, core.people, core.forge_tokens, self.sessions, self.audit, core.calendar
        )
        self.limiter = RateLimiter()
        self.idempotency = Idempotency(store)
        self.permissions = core.permissions
        self.forge_rights = core.forge_rights
        self.timeline = core.timeline
        self.webhooks = Webhooks(store, settings, self.timeline)
        self.webhook_sender = WebhookSender(store, settings, self.timeline, self.webhooks)
        self.tokens.revocations.add(self.webhooks.delete_those_of)
        core.people.reactions.add(self.sessions.see_person, self.tokens.see_person, self._see_person)
        core.runs.reactions.add(self.audit.see_change)
        core.pull_records.reactions.add(self.audit.see_pull_change)
        # A revoked token's streams wait on the timeline, and must wake to see that they are over.
        self.tokens.revocations.add(lambda _token: self.timeline.changed.notify())

    def _see_person(self, person_id: str) -> None:
        """Only an admin may have webhooks, so those of someone who is no longer one are deleted."""
        person = self.core.people.get(person_id)
        if person is None or person.role != "admin":
            for owner_id in (person_id, *self.tokens.ids_held_by(person_id)):
                self.webhooks.delete_those_of(owner_id)

    @cached_property
    def metrics(self) -> "Metrics":
        """The Prometheus collector. It is built at the first scrape, so a host that nobody scrapes pays nothing."""
        from brevi.services.status.metrics import Metrics  # at the first scrape

        metrics = Metrics(self.core)
        self.core.runs.reactions.add(metrics.see_change)
        return metrics
