"""Connecting Linear. The rest of this folder is imported when first used, to keep a host small."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import ValidationError

from brevi.integrations.connector import ConnectorHost, Kept, RedirectFlowConnector, TrackerConnector
from brevi.integrations.hooks import HookRequest, check_signature
from brevi.integrations.http import Patience, TokenSource, fixed_token
from brevi.integrations.oauth import RedirectFlow
from brevi.integrations.tracker import Tracker
from brevi.protocol.base import Shape
from brevi.protocol.errors import ForbiddenError
from brevi.protocol.management.pulls import LinearProject
from brevi.protocol.settings.config import LinearConfig

if TYPE_CHECKING:
    from brevi.integrations.linear.api import LinearApi

SKEW_SECONDS = 60  # how far a webhook's signed time may be from ours


class _WebhookBody(Shape):
    """All that brevi reads of a delivery."""

    webhook_timestamp: float  # in milliseconds


class LinearConnector(TrackerConnector, RedirectFlowConnector):
    """Linear, as a tracker of the connected user's tickets, or of any member's."""

    name = "linear"
    title = "Linear"
    vendor = "Linear"
    request_key = "linearApiKey"
    token_key = "apiKey"
    choices_name = "projects"

    def __init__(self, host: ConnectorHost) -> None:
        super().__init__(host)
        self._kept_api = Kept["LinearApi"]()
        self._kept_tracker = Kept[Tracker]()

    @property
    def settings(self) -> LinearConfig:
        return self.host.config.linear

    @property
    def credential(self) -> str:
        return self.settings.api_key

    @property
    def api_root(self) -> str:
        return self.settings.api_url

    @property
    def token_advice(self) -> str:
        return f"Create a personal API key at {self.settings.web_url}/settings/account/security."

    def oauth(self) -> RedirectFlow:
        from brevi.integrations.linear.oauth import LinearOAuth

        return LinearOAuth(self.host.client, self.settings, self.host.config.connect)

    async def owner(self, token: str, patience: Patience) -> str:
        from brevi.integrations.linear.api import LinearApi

        viewer = await LinearApi(self.host.client, self.settings, fixed_token(token), patience).viewer()
        return viewer.name

    async def choices(self, tokens: TokenSource) -> Sequence[LinearProject]:
        return await self._api(tokens).projects()

    def check_webhook(self, delivery: HookRequest) -> None:
        check_signature(delivery, section=self.name, secret=self.settings.webhook_secret, header="Linear-Signature")
        try:
            sent_at = _WebhookBody.model_validate_json(delivery.body).webhook_timestamp / 1000
        except ValidationError:
            raise ForbiddenError("The delivery has no webhookTimestamp.") from None
        if abs(delivery.received_at - sent_at) > SKEW_SECONDS:
            raise ForbiddenError(f"The delivery's time is over {SKEW_SECONDS} s from this host's; check the clock.")

    def tracker(self, tokens: TokenSource) -> Tracker:
        from brevi.integrations.linear.tracker import LinearTracker

        api = self._api(tokens)
        label = self.host.config.trigger.label
        teams = self.settings.team_keys
        any_member = self.settings.any_member
        # A new token may be another user's, to whom other tickets are assigned.
        inputs = (api, label, teams, any_member, self.credential)
        return self._kept_tracker.get(
            inputs, lambda: LinearTracker(api, label=label, team_keys=teams, any_member=any_member)
        )

    def _api(self, tokens: TokenSource) -> "LinearApi":
        from brevi.integrations.linear.api import LinearApi

        inputs = (self.settings.api_url, self.settings.uploads_url, tokens)
        return self._kept_api.get(inputs, lambda: LinearApi(self.host.client, self.settings, tokens))
