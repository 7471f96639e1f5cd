"""Refusing settings with which the host could not start again. Only the machine can say, so these are no rules."""

import errno
import socket
from pathlib import Path

from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import Certificate, Config
from brevi.system.tls import server_context


def check_listeners(config: Config, running: Config) -> None:
    """Raise InvalidError unless each listener that is on could be opened. `running` has those that are open now."""
    held = _addresses(running)
    taken: dict[int, str] = {}
    # Those that stay as they are come first, so that a clash is laid at the one that moved.
    for section, (host, port) in sorted(_addresses(config).items(), key=lambda each: each[1] != held.get(each[0])):
        if port in taken:
            raise InvalidError(f"{section}.port: {port} is already {taken[port]}.port; choose another.")
        if port:  # 0 takes any free one
            taken[port] = section
        if held.get(section) != (host, port):
            is_ours = any(port == each for _, each in held.values())
            _check_address(section, host, 0 if is_ours else port)
    for section, tls in (("fleet", config.fleet.tls), ("api", config.api.tls), ("team", config.team.tls)):
        if isinstance(tls, Certificate) and section in _addresses(config):
            server_context(section, Path(tls.cert_file).expanduser(), Path(tls.key_file).expanduser())


def _addresses(config: Config) -> dict[str, tuple[str, int]]:
    """The host and port of each listener that is on, by its section."""
    addresses = {
        "server": ("127.0.0.1", config.server.port),
        "fleet": (config.fleet.host, config.fleet.port),
        "api": (config.api.host, config.api.port),
        "team": (config.team.host if config.team.url else "", config.team.port),
    }
    return {section: address for section, address in addresses.items() if address[0]}


def _check_address(section: str, host: str, port: int) -> None:
    try:
        family = socket.getaddrinfo(host, port)[0][0]
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) in (errno.EADDRINUSE, errno.EACCES):
            raise InvalidError(f"{section}.port: {port} is in use, or needs root; choose another.") from error
        raise InvalidError(f"{section}.host: is no address of this machine; 0.0.0.0 stands for all.") from error
