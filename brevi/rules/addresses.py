"""Which hosts and addresses a sandbox may reach."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_REFUSED_RANGES = [
    (ip_network(network), kind)
    for kind, networks in {
        "unspecified": ["0.0.0.0/8", "::/128"],
        "loopback": ["127.0.0.0/8", "::1/128"],
        "private": ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7", "fec0::/10", "64:ff9b:1::/48"],
        "link-local": ["169.254.0.0/16", "fe80::/10"],
        "carrier-grade NAT": ["100.64.0.0/10"],
        "multicast": ["224.0.0.0/4", "ff00::/8"],
        "reserved": ["192.0.0.0/24", "240.0.0.0/4"],
    }.items()
    for network in networks
]
# IPv4-mapped, IPv4-translated, IPv4-compatible and NAT64: the last 32 bits are an IPv4 address.
_IPV4_CARRIERS = [ip_network(network) for network in ("::ffff:0:0/96", "::ffff:0:0:0/96", "::/96", "64:ff9b::/96")]
_AUTHORITY = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]{2,45})\]|(?P<name>[a-z0-9_.*-]{1,253}))(?::(?P<port>[0-9]{1,5}))?")


def refused_kind(address: str) -> str | None:
    """The kind of range that makes this IP address off limits, such as "loopback", or None for a public one."""
    parsed = ip_address(address)
    for candidate in (parsed, _ipv4_inside(parsed)):
        for network, kind in _REFUSED_RANGES:
            if candidate is not None and candidate in network:
                return kind
    return None


def split_authority(authority: str) -> tuple[str, int | None] | None:
    """`Example.com.:443` as `("example.com", 443)`, or None when it is not a host with an optional port."""
    match = _AUTHORITY.fullmatch(authority.lower())
    if match is None:
        return None
    host = match["ipv6"] or match["name"].removesuffix(".")
    port = int(match["port"]) if match["port"] else None
    return (host, port) if host and (port is None or 0 < port < 2**16) else None


def is_listed(host: str, port: int, patterns: Iterable[str]) -> bool:
    """Does a pattern match? Each is a host, `*.domain` for its subdomains or `*` for all, with an optional `:port`."""
    for pattern in patterns:
        authority = re.sub(r"^https?://|/$", "", pattern.strip())  # people paste a site's URL
        name, only_port = split_authority(authority) or (authority, None)  # a bare IPv6 address does not split
        matches = name in (host, "*") or (name.startswith("*.") and host.endswith(name[1:]))
        if matches and only_port in (None, port):
            return True
    return False


def skips_proxy(host: str, port: int, no_proxy: str) -> bool:
    """Whether a NO_PROXY value names this host: by itself, by a parent domain, or by an address range."""
    for entry in no_proxy.replace(",", " ").split():
        domain = entry.removeprefix("*.").removeprefix(".")
        if is_listed(host, port, [domain, f"*.{domain}"]) or _in_range(host, entry):
            return True
    return False


def _in_range(host: str, network: str) -> bool:
    try:
        return ip_address(host) in ip_network(network, strict=False)
    except ValueError:
        return False


def _ipv4_inside(address: IPv4Address | IPv6Address) -> IPv4Address | None:
    """The IPv4 address that an IPv6 one carries, if any."""
    if isinstance(address, IPv4Address):
        return None
    if any(address in network for network in _IPV4_CARRIERS):
        return IPv4Address(int(address) & 0xFFFF_FFFF)
    return address.sixtofour
