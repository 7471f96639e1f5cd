import pytest

from brevi.rules.addresses import is_listed, refused_kind, skips_proxy, split_authority

REFUSED_IPV4 = {
    "0.0.0.0": "unspecified",
    "127.255.0.1": "loopback",
    "10.0.0.1": "private",
    "172.31.255.255": "private",
    "192.168.1.1": "private",
    "169.254.1.1": "link-local",
    "100.127.255.255": "carrier-grade NAT",
    "224.0.0.1": "multicast",
    "255.255.255.255": "reserved",
}


@pytest.mark.parametrize(("address", "kind"), REFUSED_IPV4.items())
def test_an_ipv4_range_is_refused_in_every_form(address, kind):
    prefixes = ("", "::ffff:", "::ffff:0:", "64:ff9b::", "::")
    assert [refused_kind(prefix + address) for prefix in prefixes] == [kind] * len(prefixes)


@pytest.mark.parametrize(
    ("address", "kind"),
    [
        ("::1", "loopback"),
        ("fd00::1", "private"),
        ("64:ff9b:1::1", "private"),
        ("2002:a00:1::", "private"),
        ("fe80::1%eth0", "link-local"),
        ("ff02::1", "multicast"),
    ],
)
def test_ipv6_ranges(address, kind):
    assert refused_kind(address) == kind


@pytest.mark.parametrize(
    "address", ["172.32.0.0", "100.128.0.0", "192.0.2.1", "198.51.100.1", "2001:db8::1", "64:ff9b::203.0.113.1"]
)
def test_other_addresses_pass(address):
    assert refused_kind(address) is None


@pytest.mark.parametrize(
    ("authority", "parts"),
    [
        ("Example.COM.:443", ("example.com", 443)),
        ("[2001:db8::1]", ("2001:db8::1", None)),
        *((bad, None) for bad in ["", ".", "a:0", "a:65536", "a:", "me@a", "a/b", "a b", "a\n", "x" * 254]),
    ],
)
def test_split_authority(authority, parts):
    assert split_authority(authority) == parts


@pytest.mark.parametrize(
    ("host", "pattern", "listed"),
    [
        ("a.test", " A.test. ", True),
        ("a.test", "https://a.test/", True),
        ("a.test", "*", True),
        ("b.a.test", "*.a.test", True),
        ("a.test", "a.test:443", True),
        ("2001:db8::1", "2001:db8::1", True),
        ("a.test", "a.test:80", False),
        ("a.test", "*.a.test", False),
        ("b.a.test", "a.test", False),
        ("evila.test", "*.a.test", False),
        ("a.test.evil.test", "a.test", False),
        ("a.test", "", False),
    ],
)
def test_is_listed(host, pattern, listed):
    assert is_listed(host, 443, [pattern]) is listed


@pytest.mark.parametrize(
    ("host", "no_proxy", "skips"),
    [
        ("a.test", "*", True),
        ("b.a.test", "x.test, a.test", True),
        ("a.test", ".a.test", True),
        ("192.0.2.7", "192.0.2.0/24", True),
        ("ba.test", "a.test", False),
        ("a.test", "a.test:80,,192.0.2.0/24", False),
    ],
)
def test_skips_proxy(host, no_proxy, skips):
    assert skips_proxy(host, 443, no_proxy) is skips
