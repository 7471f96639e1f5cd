"""Setting up the listener that other machines reach."""

import socket
import ssl
from pathlib import Path

from brevi.api.doors import fleet_door
from brevi.nurseries.listener import Listener, bind
from brevi.protocol.config import Certificate
from brevi.protocol.errors import InvalidError
from brevi.services.assembly import Services
from brevi.services.fleet import Entrance
from brevi.store.certificate import fingerprint, own_certificate


def open_fleet_listener(services: Services) -> Listener:
    fleet = services.settings.config.fleet
    tls, pin = None, None
    if isinstance(fleet.tls, Certificate):
        tls = _server_context(Path(fleet.tls.cert_file).expanduser(), Path(fleet.tls.key_file).expanduser())
    elif fleet.tls == "auto":
        path = own_certificate(services.store.home)
        tls, pin = _server_context(path, path), fingerprint(path)
    bound = bind(fleet.host, fleet.port, "fleet.port")
    name = socket.gethostname() if fleet.host in ("0.0.0.0", "::") else fleet.host
    url = f"{'https' if tls else 'http'}://{f'[{name}]' if ':' in name else name}:{bound.getsockname()[1]}"
    services.fleet.entrance = Entrance(fleet.public_url or url, pin, is_remote=True)
    return Listener(bound, fleet_door(services), tls)


def _server_context(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")  # an empty password fails; none would prompt
    except OSError as error:
        problem = f"Cannot use the certificate {certificate} with the key {key} ({error.strerror})"
        raise InvalidError(f"{problem}; fleet.tls needs two matching PEM files, the key not encrypted.") from error
    return context
