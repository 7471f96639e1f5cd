"""The `revisions` table: the revision at which each outside ticket was last queued."""

from brevi.store.store import Store, Table

_REVISIONS = Table[tuple[str, str]](upsert="REPLACE INTO revisions VALUES (?, ?)", to_row=lambda pair: pair)


def was_queued(store: Store, ticket_id: str, revision: str) -> bool:
    """Is this the revision at which the ticket was last queued?"""
    staged = store.staged(_REVISIONS, ticket_id)
    rows = [staged] if staged else store.query("SELECT * FROM revisions WHERE ticket_id = ?", ticket_id)
    return (ticket_id, revision) in rows


def was_ever_queued(store: Store, ticket_id: str) -> bool:
    return bool(
        store.staged(_REVISIONS, ticket_id) or store.query("SELECT 1 FROM revisions WHERE ticket_id = ?", ticket_id)
    )


def mark_queued(store: Store, ticket_id: str, revision: str) -> None:
    store.put(_REVISIONS, ticket_id, (ticket_id, revision))
