"""Whose a ticket is."""

from brevi.protocol.base import FrozenShape


class Owner(FrozenShape):
    """A person of the team, or an account at a tracker. Where there is no `Owner`, it is the operator.

    Which person an account is gets decided at each use, so one that is linked later takes its tickets along.
    """

    person_id: str | None = None
    name: str | None = None  # the tracker's for the account
    tracker: str | None = None  # that tracker's title
    issuer: str | None = None  # on a forge, these two are those of the account's `Login`
    subject: str | None = None
    email: str | None = None  # as Linear or Jira has it
    is_connected: bool | None = None  # it is the account that brevi is connected as, and so the operator's
