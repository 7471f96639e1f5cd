"""How this worker proves who it is: a token once, and the credential in worker.json from then on."""

from pathlib import Path
from typing import Self

from pydantic import ValidationError

from brevi.protocol.errors import InvalidError
from brevi.protocol.management.fleet import FINGERPRINT_SEPARATOR, WorkerIdentity
from brevi.protocol.worker.frames import CredentialAuth, PairingAuth, PoolAuth
from brevi.protocol.worker.pairing_again import earlier_proof, hash_secret
from brevi.system.files import replace_file

PAIR_ADVICE = "run `brevi worker pair` on the host, and then the command it prints here."


class WorkerCredentials:
    """The host's address, and the token or the stored credential to register with."""

    def __init__(self, host: str, token: str | None, identity: WorkerIdentity | None, path: Path | None) -> None:
        self.host = host
        self.token = token
        # An ephemeral worker has this, and joins again with it whenever its host has forgotten it.
        self.pool_token: str | None = None
        self._identity = identity
        # Pairing again proves this even at another address, since one host may have several.
        self._earlier_credential = identity.credential if identity else None
        self._path = path  # None for the local worker, whose host hands it a credential at each start

    @classmethod
    def load(cls, home: Path, host: str | None, token: str | None) -> Self:
        """The credentials of a paired worker, from worker.json and the command line."""
        path = home / "worker.json"
        identity = _read_identity(path) if path.exists() else None
        host = host or (identity.host if identity else None)
        if not host:
            raise InvalidError(f"This machine is not enrolled; {PAIR_ADVICE}")
        credentials = cls(host, token, identity, path)
        # A credential goes only to the host that issued it: the same address, or the same pinned certificate.
        if identity and identity.host != host and not (identity.fingerprint and host.startswith("https://")):
            if not token:
                raise InvalidError(f"This machine is enrolled with {identity.host}, not {host}; {PAIR_ADVICE}")
            credentials._identity = None
        if not (identity or token):
            raise InvalidError(f"This machine is not enrolled; {PAIR_ADVICE}")
        return credentials

    @classmethod
    def of_pool(cls, home: Path, host: str | None, pool_token: str) -> Self:
        """The credentials of a pool's worker.

        One that a killed process left is tried first, so that its runs go on where they were.
        """
        path = home / "worker.json"
        identity = _read_identity(path) if path.exists() else None
        if not host:
            raise InvalidError("A pool token needs --host, which `brevi worker pool create` prints.")
        if identity and not identity.ephemeral:
            raise InvalidError(f"{home} belongs to a paired worker; set BREVI_HOME to another folder to join a pool.")
        credentials = cls(host, None, identity if identity and identity.host == host else None, path)
        credentials.pool_token = pool_token
        return credentials

    @property
    def is_enrolling(self) -> bool:
        return bool(self.token or not self._identity)

    @property
    def fingerprint(self) -> str | None:
        if token := self.token or self.pool_token:
            return token.partition(FINGERPRINT_SEPARATOR)[2] or None
        return self._identity.fingerprint if self._identity else None

    def auth(self) -> PairingAuth | PoolAuth | CredentialAuth:
        if self._identity and not self.token:
            return CredentialAuth(worker_id=self._identity.worker_id, secret=self._identity.credential)
        if self.pool_token:
            return PoolAuth(token=self.pool_token[:256])
        token = (self.token or "")[:256]
        earlier = self._earlier_credential
        return PairingAuth(token=token, earlier_proof=earlier_proof(hash_secret(earlier), token) if earlier else None)

    def enrolled(self, worker_id: str, credential: str) -> None:
        """Keep the credential that the host has issued, in place of the token."""
        self._identity = WorkerIdentity(
            worker_id=worker_id,
            credential=credential,
            host=self.host,
            fingerprint=self.fingerprint,
            ephemeral=bool(self.pool_token) or None,
        )
        self.token = None
        if self._path:
            replace_file(self._path, self._identity.to_json())

    def fall_back(self) -> bool:
        """Drop a token that was refused. Returns whether there is a stored credential to try instead."""
        had_token = self.token
        self.token = None
        return bool(had_token and self._identity)

    def forget(self) -> None:
        self._identity = None
        if self._path:
            self._path.unlink(missing_ok=True)


def _read_identity(path: Path) -> WorkerIdentity:
    try:
        return WorkerIdentity.model_validate_json(path.read_bytes())
    except (OSError, ValidationError) as error:
        raise InvalidError(f"{path} cannot be read; delete it, then {PAIR_ADVICE}") from error
