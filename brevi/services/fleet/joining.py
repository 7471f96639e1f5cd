"""Inviting new workers: where they should dial, and the tokens that let them in."""

import shlex
from dataclasses import dataclass

from brevi.protocol.errors import ConflictError
from brevi.protocol.management.fleet import FINGERPRINT_SEPARATOR, IssuedPool, Pairing
from brevi.services.fleet.pools import Pools
from brevi.services.fleet.roster import PAIRING_SECONDS, Roster
from brevi.system.clock import timestamp

FLEET_OFF = "The fleet listener is off, so only this machine can join; set fleet.host in config.json for others."


@dataclass(frozen=True)
class DialAddress:
    """Where a new worker should dial."""

    url: str
    fingerprint: str | None = None
    is_remote: bool = False

    @property
    def token_suffix(self) -> str:
        """What a token must end in, so that its worker can pin this host's certificate."""
        return FINGERPRINT_SEPARATOR + self.fingerprint if self.fingerprint else ""


class Joining:
    """Issues the tokens with which one worker, or a whole pool, joins this host."""

    def __init__(self, roster: Roster) -> None:
        self.address = DialAddress("")  # set once the listeners are bound
        self.pools = Pools(roster)
        self._roster = roster

    def pair(self) -> Pairing:
        """A one-time token, and the command that enrols a worker with it."""
        address = self.address
        token = self._roster.mint_pairing_token(address.token_suffix)
        return Pairing(
            token=token,
            expires_at=timestamp(seconds_ahead=PAIRING_SECONDS),
            command=shlex.join(["brevi-worker", "--host", address.url, "--token", token]),
            note=None if address.is_remote else FLEET_OFF,
        )

    def create_pool(self, name: str) -> IssuedPool:
        if not self.address.is_remote:  # its token would lack the certificate's fingerprint
            raise ConflictError(
                "The fleet listener is off; run `brevi config set fleet.host 0.0.0.0` and restart the host."
            )
        return self.pools.create(name, self.address.token_suffix, self.address.url)
