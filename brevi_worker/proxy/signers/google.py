"""An OAuth token for Google Cloud, from the credentials that google-auth finds and renews."""

import threading
from pathlib import Path

import google.auth
from google.auth import exceptions
from google.auth.credentials import Credentials
from google.auth.transport.requests import Request

from brevi.protocol.settings.model_access import GoogleIdentity
from brevi_worker.proxy.signers.signer import Signer, Unsigned, no_identity

SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


class GoogleSigner(Signer):
    """Presents one account's token to Vertex."""

    def __init__(self, identity: GoogleIdentity) -> None:
        self._identity = identity
        self._credentials: Credentials | None = None
        self._one_renewal = threading.Lock()

    def sign(self, request: Unsigned) -> dict[str, str]:
        headers = dict(request.headers)
        try:
            with self._one_renewal:
                credentials = self._credentials or self._find()
                if not credentials.valid:  # as it is not from a few minutes before its end
                    credentials.refresh(Request())
                self._credentials = credentials
                credentials.apply(headers)
        except (exceptions.GoogleAuthError, OSError, ValueError) as error:
            self.forget()
            is_passing = isinstance(error, exceptions.TransportError) or getattr(error, "retryable", False)
            raise no_identity("Google Cloud", error, is_passing=is_passing) from error
        return headers

    def forget(self) -> None:
        self._credentials = None

    def _find(self) -> Credentials:
        credentials: Credentials
        if path := self._identity.credentials_file:
            # Google advises against this for files from strangers. This is the operator's, and may be of any type.
            credentials, _ = google.auth.load_credentials_from_file(Path(path).expanduser(), scopes=SCOPES)
        else:
            credentials, _ = google.auth.default(scopes=SCOPES)
        return credentials
