"""Checking that a webhook delivery is GitHub's, or Linear's."""

import hmac
from collections.abc import Callable

from pydantic import ValidationError

from brevi.protocol.base import Shape
from brevi.protocol.errors import ForbiddenError

LINEAR_SKEW_SECONDS = 60

Header = Callable[[str], str | None]


class _LinearDelivery(Shape):
    webhook_timestamp: float  # in milliseconds


def check_github(secret: str, header: Header, body: bytes) -> None:
    """It signs no time. A replay is harmless, since a delivery only wakes the pollers."""
    _check_signature("github", secret, header("X-Hub-Signature-256"), "sha256=", body)


def check_linear(secret: str, header: Header, body: bytes, now: float) -> None:
    _check_signature("linear", secret, header("Linear-Signature"), "", body)
    try:
        sent = _LinearDelivery.model_validate_json(body).webhook_timestamp / 1000
    except ValidationError:
        raise ForbiddenError("The delivery has no webhookTimestamp.") from None
    if abs(now - sent) > LINEAR_SKEW_SECONDS:
        raise ForbiddenError(f"The delivery's time is over {LINEAR_SKEW_SECONDS} s from this host's; check the clock.")


def _check_signature(section: str, secret: str, given: str | None, prefix: str, body: bytes) -> None:
    if not secret:
        raise ForbiddenError(f"These deliveries are off; set {section}.webhookSecret to take them.")
    expected = prefix + hmac.new(secret.encode(), body, "sha256").hexdigest()
    if not hmac.compare_digest((given or "").encode(), expected.encode()):
        raise ForbiddenError(f"The signature is missing, or was not made with {section}.webhookSecret.")
