"""The certificates with which the worker answers for a registry's host inside a sandbox.

Credentials can be added only to a request that can be read. The authority's key exists in this process's memory
alone, and only this worker's sandboxes trust it. The worker checks the registry's real certificate itself.
"""

import ssl
from datetime import UTC, datetime, timedelta
from functools import cache
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from brevi_worker.kernel import memory_file

_SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=True,
    key_cert_sign=True,
    crl_sign=True,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    encipher_only=False,
    decipher_only=False,
)


class Authority:
    """A certificate authority that this worker makes up, to answer for registries' hosts in its sandboxes."""

    def __init__(self) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name("brevi worker")
        self._contexts: dict[str, ssl.SSLContext] = {}
        builder = self._builder(self._name, self._key)
        builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        builder = builder.add_extension(_SIGNS_CERTIFICATES, critical=True)
        self.pem = self._sign(builder).decode()

    def server_context(self, host: str) -> ssl.SSLContext:
        if host not in self._contexts:
            self._contexts[host] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            with memory_file(self._issue(host)) as chain:
                self._contexts[host].load_cert_chain(f"/proc/self/fd/{chain.fileno()}")
        return self._contexts[host]

    def _issue(self, host: str) -> bytes:
        """A key and its certificate, as PEM."""
        key = ec.generate_private_key(ec.SECP256R1())
        builder = self._builder(_name("brevi registry proxy"), key)
        for extension in (
            x509.SubjectAlternativeName(_general_names(host)),
            x509.ExtendedKeyUsage([x509.OID_SERVER_AUTH]),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        ):
            builder = builder.add_extension(extension, critical=False)
        return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()) + self._sign(builder)

    def _builder(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=self._name,
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=1),
            not_valid_after=now + timedelta(days=3650),  # longer than any worker runs
        )
        return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)

    def _sign(self, builder: x509.CertificateBuilder) -> bytes:
        return builder.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM)


@cache
def own_authority() -> Authority:
    return Authority()


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def _general_names(host: str) -> list[x509.GeneralName]:
    try:
        # Through a proxy, npm checks the certificate of a bare address against this name instead.
        return [x509.IPAddress(ip_address(host)), x509.DNSName("localhost")]
    except ValueError:
        return [x509.DNSName(host)]
