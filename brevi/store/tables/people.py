"""The `people` and `sessions` tables."""

from typing import NamedTuple

from brevi.protocol.base import FrozenShape
from brevi.protocol.management.people import BrowserSession, Person
from brevi.store.store import Store, Table
from brevi.store.tables.bodies import read_body


class PersonRow(FrozenShape):
    """A person, with what only the host knows of them."""

    person: Person
    invitation_hash: str | None = None
    is_removed: bool = False  # the row stays, so that a group of theirs does not let them in again


class SessionRow(NamedTuple):
    """A session, with the hash by which its cookie is recognised."""

    secret_hash: str
    session: BrowserSession


PEOPLE = Table[PersonRow](
    upsert="REPLACE INTO people VALUES (?, ?)",
    to_row=lambda row: (row.person.id, row.model_dump_json()),
)
SESSIONS = Table[SessionRow](
    upsert="REPLACE INTO sessions VALUES (?, ?, ?)",
    delete="DELETE FROM sessions WHERE id = ?",
    to_row=lambda row: (row.session.id, row.secret_hash, row.session.model_dump_json()),
)


def load_people(store: Store) -> list[PersonRow]:
    """Everyone, the removed included. One whose row is damaged is left out."""
    stored = store.query("SELECT id, body FROM people")
    return [row for person_id, body in stored if (row := read_body(PersonRow, body, f"person {person_id}"))]


def load_sessions(store: Store) -> list[SessionRow]:
    """Every session. One whose row is damaged is left out, and so has ended."""
    loaded = []
    for session_id, secret_hash, body in store.query("SELECT id, secret_hash, body FROM sessions"):
        if session := read_body(BrowserSession, body, f"session {session_id}"):
            loaded.append(SessionRow(secret_hash, session))
    return loaded
