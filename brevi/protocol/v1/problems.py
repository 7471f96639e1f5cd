"""Every way that a request to /api/v1 can fail. A released code keeps its meaning."""

from typing import NamedTuple

from brevi.protocol.errors import BreviError


class ProblemSpec(NamedTuple):
    """What every failure with one code has in common."""

    status: int
    title: str
    hint: str
    retryable: bool = False  # whether the same request may succeed later


# The first of each status also stands for the errors of that status that name no code.
KINDS = {
    "invalid_request": ProblemSpec(
        400, "Invalid request", "Correct what `detail` names; openapi.json has every shape."
    ),
    "malformed_json": ProblemSpec(400, "Malformed JSON", "Send one JSON object, in UTF-8."),
    "invalid_cursor": ProblemSpec(
        400, "Invalid cursor", "Pass a cursor back as this list gave it, or start without one."
    ),
    "idempotency_key_required": ProblemSpec(
        400, "Idempotency-Key required", "Send a new random key with each write, and the same one with its retries."
    ),
    "unknown_repo": ProblemSpec(400, "Unknown repository", "Choose a key that GET /api/v1/repos lists."),
    "unauthorized": ProblemSpec(
        401, "No valid token", "Send a token from `brevi token create` as `Authorization: Bearer`."
    ),
    "forbidden": ProblemSpec(403, "Forbidden", "Ask the operator to do it."),
    "insufficient_scope": ProblemSpec(403, "Missing scope", "Ask the operator for a token with `required_scope`."),
    "not_found": ProblemSpec(404, "Not found", "Check the id against the entity's list."),
    "unknown_route": ProblemSpec(404, "Unknown route", "GET /api/v1 lists the entities, and openapi.json every route."),
    "method_not_allowed": ProblemSpec(405, "Method not allowed", "Use a method that the Allow header names."),
    "request_timeout": ProblemSpec(408, "The body took too long", "Send the request again.", retryable=True),
    "conflict": ProblemSpec(409, "Conflict with the current state", "Read the entity again, and act on its status."),
    "conflict_version": ProblemSpec(409, "Changed since it was read", "Read it again, and retry with the new ETag."),
    "cursor_expired": ProblemSpec(
        410, "The timeline has moved on", "List without `since`, then use its Timeline-Cursor."
    ),
    "too_large": ProblemSpec(413, "Body too large", "Commit the bulk to the repository, and name its path."),
    "invalid_transition": ProblemSpec(422, "Illegal status transition", "Choose one of `legal_transitions`."),
    "blocker_cycle": ProblemSpec(422, "Cycle of blockers", "Remove one of the blockers."),
    "idempotency_key_reused": ProblemSpec(422, "Idempotency-Key reused", "Use a new key for a different request."),
    "private_address": ProblemSpec(
        422, "Private address", "Use a public address, or ask the operator to list the host in sandbox.privateHosts."
    ),
    "rate_limited": ProblemSpec(429, "Too many requests", "Wait for Retry-After seconds.", retryable=True),
    "internal": ProblemSpec(500, "A fault in brevi", "Show the operator this; the host's log has the details."),
    "unavailable": ProblemSpec(503, "Unavailable", "Try again later, with the same Idempotency-Key.", retryable=True),
}


class ProblemError(BreviError):
    """A failure that a program can tell from others of its status. `extras` join the answer's fields."""

    def __init__(self, code: str, message: str, **extras: object) -> None:
        super().__init__(message)
        self.code = code
        self.status = KINDS[code].status
        self.extras = extras


def code_of_status(status: int) -> str:
    """The code of an error that has only an HTTP status."""
    fallback = "invalid_request" if status < 500 else "internal"
    return next((code for code, kind in KINDS.items() if kind.status == status), fallback)
