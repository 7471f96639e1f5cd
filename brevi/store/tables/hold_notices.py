"""The `hold_notices` table: for each outside ticket that is held, the reason that it has been, or will be, told."""

from typing import NamedTuple

from brevi.store.store import Store, Table


class HoldNotice(NamedTuple):
    """What a ticket's comment about its hold is to say."""

    ticket_id: str
    source: str
    reason: str  # empty once the hold has ended, until the comment says so
    has_comment: bool  # true from just before the first write, whose answer may be lost


HOLD_NOTICES = Table[HoldNotice](
    upsert="REPLACE INTO hold_notices VALUES (?, ?, ?, ?)",
    delete="DELETE FROM hold_notices WHERE ticket_id = ?",
    to_row=tuple,
)


def load_hold_notices(store: Store) -> list[HoldNotice]:
    return [HoldNotice(*row) for row in store.query("SELECT * FROM hold_notices")]
