"""How a machine that is paired again shows which worker it was, so that the host lists it only once."""

import hashlib
import hmac


def hash_secret(secret: str) -> str:
    """What the host keeps of a credential or a token."""
    return hashlib.sha256(secret.encode()).hexdigest()


def earlier_proof(credential_hash: str, token: str) -> str:
    """Shows that this token's holder also has the credential. It is of no use to another host, so any may be told."""
    return hmac.new(credential_hash.encode(), token.encode(), hashlib.sha256).hexdigest()
