"""The record of who did what."""

import trio

from brevi.protocol.actors import Actor
from brevi.protocol.management.people import AuditEntry, AuditPage
from brevi.rules.lifecycle import events
from brevi.rules.lifecycle.change import Change
from brevi.services.pulls.records import FORGE, PullChange
from brevi.store.store import Store
from brevi.store.tables import audit as stored
from brevi.store.tables.audit import AUDIT, AuditRow
from brevi.system.clock import timestamp

KEPT_SECONDS = 400 * 24 * 3600  # by age, so that no amount of activity can push an entry out
PRUNE_EVERY = 1000
MAX_TEXT_CHARS = 500
SEARCH_STEP = 5000  # entries read between two turns of the event loop

# What people do to a run from a tracker or a forge, and so through none of brevi's doors.
_OUTSIDE_ACTIONS: dict[type, str] = {
    events.Steer: "steer a run",
    events.Approve: "approve a run",
    events.Retry: "retry a run",
    events.Cancel: "cancel a run",
}


class Audit:
    """Appends entries, in the transaction of their action or an earlier one, and reads them back."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._position = stored.last_position(store)

    def record(self, by: Actor, action: str, subject: str | None = None, refusal: str | None = None) -> AuditRow:
        self._position += 1
        if self._position % PRUNE_EVERY == 0:
            self._store.put(AUDIT, timestamp(seconds_ahead=-KEPT_SECONDS), None)
        row = AuditRow(self._position, timestamp(), by.kind, by.name, by.id, action, _cut(subject), None, _cut(refusal))
        self._store.put(AUDIT, str(row.position), row)
        return row

    def amend(self, row: AuditRow, **texts: str | None) -> AuditRow:
        """Set an entry's `subject`, `detail` or `refusal`, which its action has shown meanwhile."""
        row = row._replace(**{name: _cut(text) for name, text in texts.items()})  # type: ignore[arg-type]
        self._store.put(AUDIT, str(row.position), row)
        return row

    def see_change(self, change: Change) -> None:
        """Record what was done to a run from a tracker or a forge."""
        if change.by.kind not in ("tracker", "forge"):
            return
        action = _OUTSIDE_ACTIONS.get(type(change.event)) if change.before else "queue a ticket"
        if action:
            self.record(_outsider(change), action, change.after.id)

    def see_pull_change(self, change: PullChange) -> None:
        """Record that a pull request has ended or was reopened, as its forge tells it."""
        pull = change.after
        if change.has_ended and pull.merged_by:
            self.record(FORGE.replace(name=f"{pull.merged_by} (forge)"), "merge a pull request", pull.url)
        elif change.has_ended:
            self.record(FORGE, f"report a pull request {pull.state}", pull.url)
        elif change.was_reopened:
            self.record(FORGE, "report a pull request reopened", pull.url)

    async def page(self, *, before: int | None, word: str, limit: int) -> AuditPage:
        """The newest entries before a position that mention `word`."""
        await self._store.caught_up()
        oldest = stored.first_position(self._store)
        before = min(before or self._position + 1, self._position + 1)
        found: list[AuditEntry] = []
        while before > oldest and len(found) <= limit:
            after = before - SEARCH_STEP - 1
            found += stored.entries_between(self._store, after, before, word, limit + 1 - len(found))
            before = after + 1
            await trio.lowlevel.checkpoint()
        return AuditPage(entries=found[:limit], next=found[limit - 1].position if len(found) > limit else None)


def _outsider(change: Change) -> Actor:
    """Who made a change from outside. A name that someone chose there has the place beside it, as no person's can."""
    by = change.by
    ticket = change.after.run.ticket
    if change.before is None and ticket.owner and ticket.owner.issuer:  # a forge's issue is its labeller's
        return by.replace(name=f"{ticket.owner.name} ({ticket.owner.tracker})")
    if isinstance(change.event, events.Steer | events.Retry):  # by a comment's author
        return by.replace(name=f"{by.name} ({ticket.source if by.kind == 'tracker' else 'forge'})")
    return by


def _cut(text: str | None) -> str | None:
    return text[:MAX_TEXT_CHARS] if text else None
