"""People's signed-in browsers."""

import secrets

import trio

from brevi.protocol.errors import NotFoundError
from brevi.protocol.management.people import BrowserSession, Person
from brevi.services.access.callers import Caller
from brevi.services.people.directory import People
from brevi.services.settings import Settings
from brevi.store.store import Store
from brevi.store.tables.people import SESSIONS, SessionRow, load_sessions
from brevi.system.calendar import LOOK_SECONDS, Calendar
from brevi.system.hashing import hash_of

MAX_PER_PERSON = 20  # one more ends the oldest
MAX_BROWSER_CHARS = 300


class Sessions:
    """Starts, recognises and ends sessions. One that ends takes its open sockets and terminals with it."""

    def __init__(self, store: Store, settings: Settings, people: People, calendar: Calendar) -> None:
        self._store = store
        self._settings = settings
        self._people = people
        self._calendar = calendar
        self._rows = {row.session.id: row for row in load_sessions(store)}
        self._id_by_hash = {row.secret_hash: session_id for session_id, row in self._rows.items()}
        self._callers: dict[str, Caller] = {}  # of those that this process has seen used

    def start(self, person: Person, browser: str) -> tuple[BrowserSession, str]:
        """A new session and its secret, of which only a hash is kept."""
        for oldest in self._of(person.id)[: 1 - MAX_PER_PERSON]:
            self._end(oldest.id)
        secret = f"brv_session_{secrets.token_hex(32)}"
        session = BrowserSession(
            id=f"ses_{secrets.token_hex(6)}",
            person_id=person.id,
            person_name=person.name,
            browser=browser[:MAX_BROWSER_CHARS],
            created_at=self._calendar.stamp(),
            last_used_at=self._calendar.stamp(),
            expires_at=self._calendar.stamp(self._settings.config.team.session_days * 24 * 3600),
        )
        self._save(SessionRow(hash_of(secret), session))
        return session, secret

    def authenticate(self, secret: str) -> Caller | None:
        """The caller whose cookie this is, if its session still lasts."""
        row = self._rows.get(self._id_by_hash.get(hash_of(secret), ""))
        person = self._owner_while_it_lasts(row.session) if row else None
        if row is None or person is None:
            return None
        caller = self._callers.setdefault(row.session.id, Caller(person=person, session_id=row.session.id))
        caller.see_person(person)
        if caller.is_use_worth_noting():
            self._save(row._replace(session=row.session.replace(last_used_at=self._calendar.stamp())))
        return caller

    def seen_by(self, caller: Caller) -> list[BrowserSession]:
        """Every session for an admin, and for anyone else their own."""
        if caller.role == "admin":
            return [row.session for row in self._rows.values()]
        return self._of(caller.person.id) if caller.person else []

    def end(self, caller: Caller, session_id: str) -> BrowserSession:
        """End a session that is the caller's to end."""
        for session in self.seen_by(caller):
            if session.id == session_id:
                self._end(session_id)
                return session
        raise NotFoundError(f"There is no session {session_id}; `brevi user sessions` lists them.")

    def end_all_of(self, person_id: str) -> None:
        for session in self._of(person_id):
            self._end(session.id)

    def see_person(self, person_id: str) -> None:
        """Hold a person's browsers to their new role, or sign them out if they have none."""
        for session in self._of(person_id):
            person = self._owner_while_it_lasts(session)
            if person is None:
                self._end(session.id)
            elif caller := self._callers.get(session.id):
                caller.see_person(person)

    async def end_expired_forever(self) -> None:
        """End the sessions whose time is up. A tab that is left open makes no request that would show it."""
        while True:
            for person in self._people.all():
                self.see_person(person.id)
            await trio.sleep(LOOK_SECONDS)

    def _owner_while_it_lasts(self, session: BrowserSession) -> Person | None:
        person = self._people.get(session.person_id)
        is_in_time = self._calendar.seconds_until(session.expires_at) > 0
        return person if person and person.role and is_in_time else None

    def _of(self, person_id: str) -> list[BrowserSession]:
        """A person's sessions, oldest first."""
        sessions = [row.session for row in self._rows.values() if row.session.person_id == person_id]
        return sorted(sessions, key=lambda session: session.created_at)

    def _save(self, row: SessionRow) -> None:
        self._rows[row.session.id] = row
        self._id_by_hash[row.secret_hash] = row.session.id
        self._store.put(SESSIONS, row.session.id, row)

    def _end(self, session_id: str) -> None:
        if row := self._rows.pop(session_id, None):
            del self._id_by_hash[row.secret_hash]
            self._store.put(SESSIONS, session_id, None)
        if caller := self._callers.pop(session_id, None):
            caller.revoke()
