"""Polling Linear."""

import logging

import httpx
import trio

from brevi.integrations.http import ServiceError, fixed_token
from brevi.integrations.linear.api import LinearApi
from brevi.integrations.linear.tracker import LinearTracker
from brevi.protocol.health import ConnectorStatus
from brevi.services.settings import Settings
from brevi.services.tickets import Tickets

log = logging.getLogger(__name__)


class LinearConnector:
    def __init__(self, settings: Settings, tickets: Tickets) -> None:
        self.status = ConnectorStatus(state="connected" if settings.config.linear.api_key else "disconnected")
        self._settings = settings
        self._tickets = tickets

    async def poll_forever(self) -> None:
        config = self._settings.config
        if not config.linear.api_key:
            return
        async with httpx.AsyncClient() as client:
            api = LinearApi(client, config.linear, fixed_token(config.linear.api_key))
            tracker = LinearTracker(api, label=config.trigger.label, team_keys=config.linear.team_keys)
            while True:
                try:
                    self._tickets.take_poll("linear", (await tracker.poll()).tickets)
                except ServiceError as error:
                    log.warning("%s", error)
                await trio.sleep(config.poll_interval_seconds)
