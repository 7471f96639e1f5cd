"""Signature Version 4, with the credentials that botocore finds and renews."""

import threading

from botocore import exceptions
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.session import Session

from brevi.protocol.settings.model_access import AwsIdentity
from brevi_worker.proxy.signers.signer import Signer, Unsigned, no_identity


class AwsSigner(Signer):
    """Signs for Bedrock in one region."""

    def __init__(self, identity: AwsIdentity, region: str) -> None:
        self._identity = identity
        self._region = region
        self._credentials: Credentials | None = None
        self._one_search = threading.Lock()

    def sign(self, request: Unsigned) -> dict[str, str]:
        try:
            with self._one_search:
                credentials = self._credentials or self._find()
                self._credentials = credentials
            keys = credentials.get_frozen_credentials()  # which renews those that are near their end
        # A helper's bad output, and keys that come already expired, are not among botocore's own errors.
        except (exceptions.BotoCoreError, exceptions.ClientError, OSError, RuntimeError, ValueError) as error:
            self.forget()
            raise no_identity("AWS", error, is_passing=_is_passing(error)) from error
        signed = AWSRequest("POST", request.url, {**request.headers, "X-Amz-Content-SHA256": request.body_sha256})
        SigV4Auth(keys, "bedrock", self._region).add_auth(signed)
        return {name.lower(): value for name, value in signed.headers.items()}

    def forget(self) -> None:
        self._credentials = None

    def _find(self) -> Credentials:
        identity = self._identity
        if identity.access_key_id:
            return Credentials(identity.access_key_id, identity.secret_access_key, identity.session_token or None)
        session = Session(profile=identity.profile or None)
        session.set_config_variable("region", self._region)
        for name, path in (("config_file", identity.config_file), ("credentials_file", identity.credentials_file)):
            if path:
                session.set_config_variable(name, path)
        credentials = session.get_credentials()
        if credentials is None:
            raise exceptions.NoCredentialsError
        return credentials


def _is_passing(error: Exception) -> bool:
    """Whether the service that hands out credentials was down or busy, rather than unwilling."""
    if isinstance(error, exceptions.ClientError):
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        return bool(status == 429 or status >= 500 or error.response.get("Error", {}).get("Code") == "Throttling")
    # A container's credential service that does not answer is reported as the second of these, within another.
    passing = (exceptions.ConnectionError, exceptions.MetadataRetrievalError, exceptions.HTTPClientError)
    return isinstance(error, passing) or isinstance(error.__context__, passing)
