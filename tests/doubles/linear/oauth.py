"""Linear's OAuth server: the redirect flow with PKCE, day-long tokens and rotating refresh."""

import base64
import hashlib
import secrets
from urllib.parse import urlencode

from tests.doubles.vendor import Response

TOKEN_SECONDS = 86_399
REPLAY_SECONDS = 30 * 60


class OAuthServer:
    client_id = "linear-test-client"
    client_secret = "linear-test-secret"

    def __init__(self, linear):
        self._linear = linear
        self._codes = {}
        self._expiries = {}
        self._refresh_tokens = {}  # each to None, or once spent to when and for what

    def grant(self):
        """A new login, as the token endpoint would return it."""
        access = f"lin_oauth_{secrets.token_hex(16)}"
        refresh = f"lin_refresh_{secrets.token_hex(16)}"
        self._expiries[access] = self._linear.now() + TOKEN_SECONDS
        self._refresh_tokens[refresh] = None
        return {"access_token": access, "refresh_token": refresh, "expires_in": TOKEN_SECONDS, "scope": "read write"}

    def revoke_all(self):
        self._expiries.clear()
        self._refresh_tokens.clear()

    def accepts(self, token):
        return self._expiries.get(token, 0) > self._linear.now()

    def authorize(self, request):
        """The person approves at once."""
        query = request.query
        known_scopes = set(query.get("scope", "").split(",")) <= {"read", "write"}
        if (query.get("client_id"), query.get("response_type"), known_scopes) != (self.client_id, "code", True):
            return _error("invalid_request")
        code = secrets.token_hex(16)
        self._codes[code] = query
        answer = urlencode({"code": code, "state": query.get("state", "")})
        return Response(302, headers={"Location": f"{query['redirect_uri']}?{answer}"})

    def token(self, request):
        if request.headers.get("content-type") != "application/x-www-form-urlencoded":
            return _error("invalid_request")
        form = request.form
        if (form.get("client_id"), form.get("client_secret", self.client_secret)) != (
            self.client_id,
            self.client_secret,
        ):
            return _error("invalid_client")
        if form.get("grant_type") == "refresh_token":
            return self._refresh(form.get("refresh_token"))
        return self._exchange(form) if form.get("grant_type") == "authorization_code" else _error("invalid_request")

    def _exchange(self, form):
        asked = self._codes.pop(form.get("code"), None)
        if asked is None or asked["redirect_uri"] != form.get("redirect_uri"):
            return _error("invalid_grant")
        if "code_challenge" in asked:
            digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
            proven = (asked["code_challenge"], asked.get("code_challenge_method")) == (
                base64.urlsafe_b64encode(digest).decode().rstrip("="),
                "S256",
            )
        else:
            proven = "client_secret" in form
        return Response(200, self.grant()) if proven else _error("invalid_grant")

    def _refresh(self, token):
        if token in self._refresh_tokens and self._refresh_tokens[token] is None:
            self._refresh_tokens[token] = (self._linear.now(), self.grant())
            self._linear.wrote("token-refreshed", None)
        spent_at, grant = self._refresh_tokens.get(token, (0, None))
        return Response(200, grant) if self._linear.now() < spent_at + REPLAY_SECONDS else _error("invalid_grant")


def _error(code):
    return Response(400, {"error": code})
