"""The `audit` table."""

from typing import NamedTuple

from brevi.protocol.actors import Actor
from brevi.protocol.management.people import AuditEntry
from brevi.store.store import Store, Table


class AuditRow(NamedTuple):
    """One stored entry."""

    position: int
    at: str
    actor_kind: str
    actor_name: str
    actor_id: str | None
    action: str
    subject: str | None
    detail: str | None
    refusal: str | None


AUDIT = Table[AuditRow](
    upsert="REPLACE INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
    delete="DELETE FROM audit WHERE position < (SELECT position FROM audit WHERE at >= ? ORDER BY position LIMIT 1)",
    to_row=lambda row: row,
)


def first_position(store: Store) -> int:
    return store.query("SELECT min(position) FROM audit")[0][0] or 1


def last_position(store: Store) -> int:
    return store.query("SELECT max(position) FROM audit")[0][0] or 0


def entries_between(store: Store, after: int, before: int, word: str, limit: int) -> list[AuditEntry]:
    """The newest entries between two positions that mention `word`, in whichever case its ASCII letters are."""
    sql = """
        SELECT * FROM audit WHERE position > ? AND position < ?
        AND instr(lower(printf('%s %s %s %s %s', actor_name, actor_id, action, subject, detail)), lower(?))
        ORDER BY position DESC LIMIT ?
    """
    return [_entry(AuditRow(*row)) for row in store.query(sql, after, before, word, limit)]


def _entry(row: AuditRow) -> AuditEntry:
    return AuditEntry(
        position=row.position,
        at=row.at,
        by=Actor.model_validate({"kind": row.actor_kind, "name": row.actor_name, "id": row.actor_id}),
        action=row.action,
        subject=row.subject,
        detail=row.detail,
        refusal=row.refusal,
    )
