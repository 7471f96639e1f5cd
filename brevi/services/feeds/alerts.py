"""Telling a person, once, about something that stops work until it is mended."""

import logging
from collections.abc import Container, Mapping

from brevi.protocol.management.live import AlertMessage
from brevi.protocol.management.usage import Alert, AlertCause
from brevi.services.feeds.broadcast import Broadcast
from brevi.system.clock import timestamp
from brevi.system.reactions import Reactions

log = logging.getLogger(__name__)


class Alerts:
    """The troubles that stand now. The log and the dashboards hear when one begins, and when it ends."""

    def __init__(self, broadcast: Broadcast) -> None:
        self.standing: dict[str, Alert] = {}
        self.reactions = Reactions[[Alert]]()  # one has begun or ended
        self._broadcast = broadcast

    def settle(self, troubles: Mapping[str, tuple[AlertCause, str]], among: Container[str]) -> None:
        """Takes all that is wrong now among these causes, by id. Only what has begun or ended is news."""
        ended = [key for key, alert in self.standing.items() if alert.cause in among and key not in troubles]
        for key in ended:
            log.info("All clear for %s.", key)
            self._send(self.standing.pop(key).model_copy(update={"resolved_at": timestamp()}))
        for key, (cause, message) in troubles.items():
            if key not in self.standing:
                self.standing[key] = Alert(id=key, cause=cause, message=message, raised_at=timestamp())
                log.warning("%s", message)
                self._send(self.standing[key])

    def _send(self, alert: Alert) -> None:
        self._broadcast.send(lambda: AlertMessage(alert=alert))
        self.reactions.tell(alert)
