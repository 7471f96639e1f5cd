"""GitHub's OAuth server: the device flow, eight-hour tokens and rotating refresh. Its errors come as 200."""

import secrets
from dataclasses import dataclass
from urllib.parse import urlencode

from tests.doubles.vendor import Response

TOKEN_SECONDS = 8 * 3600
CODE_SECONDS = 900
DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"


@dataclass
class Device:
    user_code: str
    scope: str
    expiry: float
    interval: int
    polled_at: float = 0
    approved: bool | None = None


class OAuthServer:
    client_id = "github-test-client"

    def __init__(self, github):
        self._github = github
        self.interval = 5  # set it to 0 where a test polls in real time
        self.devices = {}
        self._expiries = {}
        self._access_of = {}  # by refresh token

    def grant(self):
        """A new login, as the token endpoint would return it."""
        access = f"gho_{secrets.token_hex(18)}"
        refresh = f"ghr_{secrets.token_hex(18)}"
        self._expiries[access] = self._github.now() + TOKEN_SECONDS
        self._access_of[refresh] = access
        return {"access_token": access, "refresh_token": refresh, "expires_in": TOKEN_SECONDS, "token_type": "bearer"}

    def decide(self, user_code, *, approve=True):
        """The person types the code into the browser."""
        [device] = [device for device in self.devices.values() if device.user_code == user_code]
        device.approved = approve

    def revoke_all(self):
        self._expiries.clear()
        self._access_of.clear()

    def accepts(self, token):
        return self._expiries.get(token, 0) > self._github.now()

    def handle(self, request):
        form = request.form
        if form.get("client_id") != self.client_id:
            answer = {"error": "incorrect_client_credentials"}
        elif request.path == "/login/device/code":
            answer = self._start(form.get("scope", ""))
        elif form.get("grant_type") == DEVICE_GRANT:
            answer = self._poll(form.get("device_code"))
        elif form.get("grant_type") == "refresh_token":
            answer = self._refresh(form.get("refresh_token"))
        else:
            answer = {"error": "unsupported_grant_type"}
        as_json = request.headers.get("accept") == "application/json"
        return Response(200, answer if as_json else urlencode(answer).encode())

    def _start(self, scope):
        code = secrets.token_hex(20)
        user_code = f"{secrets.token_hex(2)}-{secrets.token_hex(2)}".upper()
        self.devices[code] = Device(user_code, scope, self._github.now() + CODE_SECONDS, self.interval)
        answer = {"device_code": code, "user_code": user_code, "expires_in": CODE_SECONDS, "interval": self.interval}
        return answer | {"verification_uri": f"{self._github.url}/login/device"}

    def _poll(self, code):
        device = self.devices.get(code)
        now = self._github.now()
        if device is None:
            return {"error": "incorrect_device_code"}
        if now > device.expiry:
            return {"error": "expired_token", "error_description": "The device code has expired."}
        too_soon = now < device.polled_at + device.interval
        device.polled_at = now
        if too_soon:
            device.interval += 5
            return {"error": "slow_down", "interval": device.interval}
        if not device.approved:
            return {"error": "authorization_pending" if device.approved is None else "access_denied"}
        del self.devices[code]
        return self.grant()

    def _refresh(self, token):
        if token not in self._access_of:
            return {"error": "bad_refresh_token"}
        del self._expiries[self._access_of.pop(token)]
        self._github.wrote("token-refreshed", None)
        return self.grant()
