"""Setting up the listeners that other machines reach."""

import base64
import hashlib
import socket
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from brevi.api.doors import fleet_door, team_door, v1_door
from brevi.api.transport.asgi import Door
from brevi.api.transport.listener import HttpListener, bind
from brevi.protocol.settings.config import ApiConfig, Certificate, FleetConfig, TeamConfig
from brevi.protocol.v1.tokens import ApiListener
from brevi.services.api_wiring import ApiServices
from brevi.services.fleet.joining import DialAddress
from brevi.services.wiring import Services
from brevi.store.certificate import fingerprint, own_certificate
from brevi.system.tls import server_context


def open_fleet_listener(services: Services) -> HttpListener:
    fleet = services.settings.config.fleet
    home = services.store.home
    listener, url = _open("fleet", fleet, home, fleet_door(services))
    pin = fingerprint(own_certificate(home)) if fleet.tls == "auto" else None
    services.joining.address = DialAddress(fleet.public_url or url, pin, is_remote=True)
    return listener


def open_api_listener(api: ApiServices) -> HttpListener:
    config = api.core.settings.config.api
    home = api.core.store.home
    listener, url = _open("api", config, home, v1_door(api))
    api.listener = ApiListener(url=url)
    if config.tls == "auto":
        certificate = x509.load_pem_x509_certificate(own_certificate(home).read_bytes())
        key = certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        api.listener.certificate = certificate.public_bytes(Encoding.PEM).decode()
        api.listener.public_key_pin = f"sha256//{base64.b64encode(hashlib.sha256(key).digest()).decode()}"
    return listener


def open_team_listener(api: ApiServices) -> HttpListener:
    listener, _ = _open("team", api.core.settings.config.team, api.core.store.home, team_door(api))
    return listener


def _open(
    section: str, config: FleetConfig | ApiConfig | TeamConfig, home: Path, door: Door
) -> tuple[HttpListener, str]:
    tls = None
    if isinstance(config.tls, Certificate):
        tls = server_context(section, Path(config.tls.cert_file).expanduser(), Path(config.tls.key_file).expanduser())
    elif config.tls == "auto":
        tls = server_context(section, own_certificate(home), own_certificate(home))
    bound = bind(config.host, config.port, f"{section}.port")
    name = socket.gethostname() if config.host in ("0.0.0.0", "::") else config.host
    url = f"{'https' if tls else 'http'}://{f'[{name}]' if ':' in name else name}:{bound.getsockname()[1]}"
    return HttpListener(bound, door, tls), url
