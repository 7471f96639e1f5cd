"""The one writer of people: inviting, admitting, changing roles and removing."""

import re
import secrets
from itertools import count

from brevi.protocol.actors import Actor
from brevi.protocol.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from brevi.protocol.management.people import MAX_NAME_CHARS, PERSON_PREFIX, Invitation, Login, Person
from brevi.protocol.management.roles import ROLES, Role
from brevi.services.settings import Settings
from brevi.store.store import Store
from brevi.store.tables.people import PEOPLE, PersonRow, load_people
from brevi.system.calendar import Calendar
from brevi.system.hashing import hash_of
from brevi.system.reactions import Reactions

INVITATION_SECONDS = 7 * 24 * 3600
# brevi learns a person's groups only when they sign in, so one who has left a group must lose its role in time.
GROUPS_HOLD_SECONDS = 30 * 24 * 3600
_NOT_IN_A_NAME = re.compile(r"[^\w .'+@-]")
_RESERVED_NAMES = ("operator", "the operator", "autopilot", "brevi", "the host")


def actor_of(person: Person) -> Actor:
    return Actor(kind="person", name=person.name, id=person.id)


class People:
    """Everyone in the team. A `Person` is frozen: after an `await`, ask for them again."""

    def __init__(self, store: Store, settings: Settings, calendar: Calendar) -> None:
        self.reactions = Reactions[[str]]()  # by id: a person's role has changed, or they were removed
        self.login_reactions = Reactions[[]]()  # the accounts that are someone's have changed
        self._store = store
        self._settings = settings
        self._calendar = calendar
        self._rows = {row.person.id: row for row in load_people(store)}
        self.see_settings()

    def all(self) -> list[Person]:
        """The team, oldest first."""
        people = [person for person_id in [*self._rows] if (person := self.get(person_id))]
        return sorted(people, key=lambda person: person.created_at)

    def removed(self) -> list[Person]:
        return [row.person for row in self._rows.values() if row.is_removed]

    def get(self, person_id: str) -> Person | None:
        """The person with the role that they have now. None once they are removed."""
        row = self._rows.get(person_id)
        if row is None or row.is_removed:
            return None
        if self._role_of(row.person) != row.person.role:
            return self._save(row)
        return row.person

    def find(self, name: str) -> Person:
        """The person with this name or id. Raises NotFoundError."""
        if person := self.get(name) or self._called(name):
            return person
        raise NotFoundError(f"There is nobody called {name[:MAX_NAME_CHARS]}; `brevi user list` shows the team.")

    def add(self, name: str, role: Role) -> Invitation:
        """Add a person, and invite them."""
        self._require_address()
        if _NOT_IN_A_NAME.search(name) or not name[0].isalnum():
            raise InvalidError("name: must start with a letter or a digit, and may also have spaces and . ' + @ _ -")
        if self._is_taken(name):
            raise ConflictError(f"The name {name} is taken; choose another, or renew with `brevi user invite`.")
        return self._invite(self._new_person(name).replace(chosen_role=role))

    def invite_again(self, name: str) -> Invitation:
        """A new invitation for someone in the team, in the place of any earlier one."""
        self._require_address()
        return self._invite(self.find(name))

    def set_role(self, name: str, role: Role) -> Person:
        person = self.find(name)
        return self._change(person, chosen_role=role)

    def remove(self, name: str) -> Person:
        person = self.find(name)
        self._save(PersonRow(person=person.replace(invited_until=None), is_removed=True))
        return person

    def check_invitation(self, code: str) -> Person:
        """Whom an invitation is for. Raises ForbiddenError unless it is unused and in time."""
        wanted = hash_of(code)
        for row in self._rows.values():
            if row.invitation_hash == wanted and self._calendar.seconds_until(row.person.invited_until or "") > 0:
                return row.person
        raise ForbiddenError("This invitation has been used, or has expired; ask an admin for a new one.")

    def accept(self, code: str, login: Login) -> Person:
        """Use an invitation up: the account that came with it is its person's from now on, and no earlier one is."""
        person = self.link(self.check_invitation(code), login)
        return self._save(PersonRow(person=person.replace(invited_until=None, logins=(login,))))

    def link(self, person: Person, login: Login) -> Person:
        """Make an account this person's, in the place of any other of theirs at that provider."""
        owner = self._row_with(login)
        if owner and owner.person.id != person.id:
            if not owner.is_removed:
                raise ConflictError(f"The account {login.username} is already {owner.person.name}'s; use another.")
            self._change(owner.person, logins=_without(owner.person, login))
        return self._change(person, logins=(*_without(person, login), login))

    def admit(self, login: Login) -> Person:
        """The person who signs in with this account, who is added if a group lets them in. Raises ForbiddenError."""
        row = self._row_with(login)
        if row is None and self._role_by_groups(login):
            newcomer = self._new_person(self._free_name(login.username)).replace(logins=(login,))
            return self._save(PersonRow(person=newcomer))
        if row and not row.is_removed:
            person = self.link(row.person, login)  # with the groups that they have now
            if person.role:
                return person
        raise ForbiddenError(f"The account {login.username} is not in this team; ask an admin for an invitation.")

    def see_settings(self) -> None:
        """The groups that give each role may have changed."""
        self.all()

    def _invite(self, person: Person) -> Invitation:
        code = secrets.token_urlsafe(32)
        until = self._calendar.stamp(INVITATION_SECONDS)
        person = self._save(PersonRow(person=person.replace(invited_until=until), invitation_hash=hash_of(code)))
        # A fragment stays in the browser, and so out of a proxy's log.
        return Invitation(person=person, url=f"{self._settings.config.team.url}/#invitation={code}", expires_at=until)

    def _require_address(self) -> None:
        if not self._settings.config.team.url:
            raise ConflictError("An invitation is a link to the team's address; set team.url first.")

    def _new_person(self, name: str) -> Person:
        return Person(id=PERSON_PREFIX + secrets.token_hex(6), name=name, created_at=self._calendar.stamp())

    def _called(self, name: str) -> Person | None:
        return next((person for person in self.all() if person.name.casefold() == name.casefold()), None)

    def _is_taken(self, name: str) -> bool:
        return name.casefold() in _RESERVED_NAMES or self._called(name) is not None

    def _free_name(self, username: str) -> str:
        """A name for someone whom no admin has named. They chose their username, so it must not pass for another's."""
        stem = _NOT_IN_A_NAME.sub("-", username).strip(" .'+@-")[: MAX_NAME_CHARS - 6] or "person"
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return next(name for name in names if not self._is_taken(name))

    def _row_with(self, login: Login) -> PersonRow | None:
        for row in self._rows.values():
            if any((each.issuer, each.subject) == (login.issuer, login.subject) for each in row.person.logins):
                return row
        return None

    def _role_of(self, person: Person) -> Role | None:
        if person.chosen_role:
            return person.chosen_role
        fresh = [login for login in person.logins if self._calendar.seconds_until(login.seen_at) > -GROUPS_HOLD_SECONDS]
        return max(filter(None, map(self._role_by_groups, fresh)), key=ROLES.index, default=None)

    def _role_by_groups(self, login: Login) -> Role | None:
        """The highest role that the settings give to a group of this account's."""
        team = self._settings.config.team
        groups = {group.casefold() for group in login.groups}
        given: dict[Role, list[str]] = {
            "admin": team.admin_groups,
            "member": team.member_groups,
            "viewer": team.viewer_groups,
        }
        return next((role for role, named in given.items() if groups.intersection(map(str.casefold, named))), None)

    def _change(self, person: Person, **fields: object) -> Person:
        row = self._rows[person.id]
        return self._save(row.replace(person=row.person.replace(**fields)))

    def _save(self, row: PersonRow) -> Person:
        """Stage the row with its role worked out afresh, and tell the reactions if the person's rights have changed."""
        before = self._rows.get(row.person.id)
        person = row.person.replace(role=None if row.is_removed else self._role_of(row.person))
        self._rows[person.id] = row.replace(person=person)
        self._store.put(PEOPLE, person.id, self._rows[person.id])
        if before and (before.person.role != person.role or before.is_removed != row.is_removed):
            self.reactions.tell(person.id)
        if before is None or before.person.logins != person.logins:
            self.login_reactions.tell()
        return person


def _without(person: Person, login: Login) -> tuple[Login, ...]:
    """The person's accounts at every other provider."""
    return tuple(each for each in person.logins if each.issuer != login.issuer)
