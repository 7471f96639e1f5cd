"""Which person a ticket's owner is, and what to call them."""

from typing import NamedTuple

from brevi.protocol.actors import OPERATOR
from brevi.protocol.management.people import Login, Person
from brevi.protocol.work.owners import Owner
from brevi.services.people.directory import People


class Spender(NamedTuple):
    """Whom spending is shown under."""

    name: str
    person_id: str | None = None


class Owners:
    """Matches owners to people: by id, by a linked account, or else by a verified email that only one of them has."""

    def __init__(self, people: People) -> None:
        self._people = people

    def spender(self, owner: Owner | None) -> Spender:
        """A tracker's name for someone has the tracker's beside it, so that it cannot pass for a person's."""
        if owner and (person := _match(owner, self._people.all())):
            return Spender(person.name, person.id)
        if owner and (person := _match(owner, self._people.removed())):
            return Spender(f"{person.name} (removed)", person.id)
        if owner is None or owner.is_connected:
            return Spender(OPERATOR.name)
        return Spender(f"{owner.name} ({owner.tracker})" if owner.name else "nobody known")

    def is_called(self, owner: Owner | None, name: str) -> bool:
        """Whether the owner is the person with this name. The empty name is the operator's."""
        if not name:
            return owner is None or bool(owner.is_connected)
        person = _match(owner, self._people.all()) if owner else None
        return person is not None and name.casefold() in (person.name.casefold(), person.id)


def _match(owner: Owner, people: list[Person]) -> Person | None:
    for person in people:
        accounts = [(login.issuer, login.subject) for login in person.logins]
        if person.id == owner.person_id or (owner.issuer, owner.subject) in accounts:
            return person
    by_email = [person for person in people if any(_has_email(login, owner.email) for login in person.logins)]
    return by_email[0] if len(by_email) == 1 else None


def _has_email(login: Login, email: str | None) -> bool:
    verified = [each.casefold() for each in (login.email, *login.other_emails) if each]
    return (email or "").casefold() in verified
