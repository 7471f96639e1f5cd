"""The people of a team, their browsers' sessions, and the record of what they did."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from brevi.protocol.actors import Actor
from brevi.protocol.base import FrozenShape, Shape, Timestamp
from brevi.protocol.management.roles import Role

MAX_NAME_CHARS = 60
PERSON_PREFIX = "usr_"  # of a person's id
# It is one segment of an address, and is shown in comments and notices.
PersonName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_CHARS)]


class Login(FrozenShape):
    """An account at a sign-in provider, as it was when its owner last signed in with it."""

    way: str  # "oidc", or a forge's name
    issuer: str  # the provider's address. An id means nothing at another
    subject: str  # its id there, which a rename leaves alone
    username: str
    email: str | None = None  # only one that the provider has verified
    other_emails: tuple[str, ...] = ()  # the same
    groups: tuple[str, ...] = ()  # each as the settings name it, such as "oidc:developers"
    seen_at: Timestamp


class Person(FrozenShape):
    """One member of the team."""

    id: str
    name: str
    role: Role | None = None  # the one in force. None while no group of theirs gives one
    chosen_role: Role | None = None  # an admin's choice, which wins over their groups
    logins: tuple[Login, ...] = ()
    invited_until: Timestamp | None = None  # while an invitation is unused
    created_at: Timestamp


class NewPerson(Shape):
    """Someone to invite."""

    name: PersonName
    role: Role


class RoleChange(Shape):
    """A person's new role."""

    role: Role


class Invitation(Shape):
    """A link that signs one person in for the first time. It is shown once, and works once."""

    person: Person
    url: str
    expires_at: Timestamp


class PeopleResponse(Shape):
    """The whole team."""

    people: list[Person]


class BrowserSession(FrozenShape):
    """One signed-in browser."""

    id: str
    person_id: str
    person_name: str
    browser: str  # its User-Agent
    created_at: Timestamp
    last_used_at: Timestamp  # right to within a minute
    expires_at: Timestamp


class SessionsResponse(Shape):
    """The sessions that the caller may end: their own, or for an admin everyone's."""

    sessions: list[BrowserSession]
    current: str | None = None  # the id of the one that asked


class Me(Shape):
    """Who the host takes the caller for."""

    role: Role  # the operator's is "admin"
    person: Person | None = None  # absent for the operator


class SignInWay(Shape):
    """A provider that people can sign in with."""

    name: str
    title: str


class SignInWays(Shape):
    """What the team's address answers, where the loopback one has a challenge."""

    ways: list[SignInWay]


class SignInStart(Shape):
    """A browser's request to be sent to a provider."""

    way: str = Field(max_length=200)
    # `link` adds the account to the person who is signed in already.
    purpose: Literal["sign-in", "link"] = "sign-in"
    invitation: str = Field(default="", max_length=200)
    next: str = Field(default="/", max_length=1000)  # the page to come back to


class SignInRedirect(Shape):
    """Where to send the browser."""

    url: str


class AuditEntry(FrozenShape):
    """One thing that someone did, or was refused."""

    position: int
    at: Timestamp
    by: Actor
    action: str  # as it reads after "asked to", such as "cancel a run"
    subject: str | None = None  # what it was done to, such as a run's id
    detail: str | None = None  # never a secret's value
    refusal: str | None = None  # why it did not happen


class AuditPage(Shape):
    """Entries, newest first."""

    entries: list[AuditEntry]
    next: int | None = None  # pass it as `before` for the older ones
