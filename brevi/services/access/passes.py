"""Signing a browser in: once by a link, and after that by a pass that outlives the host's launch token.

A browser never sends its pass. It signs this launch's challenge, so a program that takes the port while the host is
down hears nothing that the next launch would accept.
"""

import hmac
import secrets
import time
from pathlib import Path

import trio

from brevi.protocol.errors import ForbiddenError
from brevi.protocol.management.dashboard import BrowserPass, SignedIn, SignInRequest
from brevi.system.files import replace_file

CODE_SECONDS = 300
PASS_SECONDS = 30 * 24 * 3600


class BrowserPasses:
    """Issues one-time links and passes, and exchanges either for this launch's token."""

    def __init__(self, home: Path, token: str) -> None:
        self.challenge = secrets.token_urlsafe(32)
        self._key_file = home / "dashboard.key"
        self._token = token
        self._codes: dict[str, float] = {}  # when each expires

    def new_code(self) -> str:
        """A secret for a link. It works once, since other users can read a browser's command line."""
        now = trio.current_time()
        code = secrets.token_urlsafe(32)
        self._codes = {each: end for each, end in self._codes.items() if end > now}
        self._codes[code] = now + CODE_SECONDS
        return code

    def sign_in(self, request: SignInRequest) -> SignedIn:
        """This launch's token, with a new pass if the browser came by a link. Raises ForbiddenError."""
        if self._proves_pass(request):
            return SignedIn(token=self._token)
        if _same(request.secret, self._token) or self._codes.pop(request.secret, 0) > trio.current_time():
            pass_id = f"{int(time.time()) + PASS_SECONDS}.{secrets.token_hex(8)}"
            return SignedIn(token=self._token, browser_pass=BrowserPass(id=pass_id, key=self._key_of(pass_id)))
        raise ForbiddenError("This link or pass is not valid any more; run `brevi open` for a new link.")

    def _proves_pass(self, request: SignInRequest) -> bool:
        """Has the browser signed this launch's challenge with a pass that has not expired?"""
        if not (request.pass_id and _same(request.proof, _sign(self._key_of(request.pass_id), self.challenge))):
            return False
        return int(request.pass_id.partition(".")[0]) > time.time()

    def _key_of(self, pass_id: str) -> str:
        """The key of a pass. The file that it derives from is read each time, so deleting that ends every pass."""
        if not self._key_file.exists():
            replace_file(self._key_file, secrets.token_hex(32).encode())
        return _sign(self._key_file.read_text(), pass_id)


def _sign(key: str, message: str) -> str:
    return hmac.new(key.encode(), message.encode(), "sha256").hexdigest()


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())
