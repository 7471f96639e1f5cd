"""What a JVM needs in order to use a sandbox's network, since it ignores the proxy and CA variables."""

import hashlib
import re
import warnings
from pathlib import Path

from brevi.system.files import replace_file
from brevi_worker.proxy.routes import PORT

OPTIONS_VARIABLE = "JAVA_TOOL_OPTIONS"  # every JVM reads it, including those that Maven and Gradle start
TRUST_STORE = "/run/brevi/cacerts.p12"

PROXY_OPTIONS = (
    *(f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={PORT}" for scheme in ("http", "https")),
    # Or Maven, from 3.9, looks for a proxy only in its settings.xml.
    "-Daether.connector.http.useSystemProperties=true",
)
TRUST_OPTIONS = (f"-Djavax.net.ssl.trustStore={TRUST_STORE}",)

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)


def trust_store_for(bundle: Path, folder: Path) -> Path | None:
    """A file in `folder` with the bundle's certificates in Java's format. None if the bundle has none."""
    pem = bundle.read_bytes()
    store = folder / f"cacerts-{hashlib.sha256(pem).hexdigest()[:16]}.p12"
    if not store.exists():
        content = _convert(pem)
        if content is None:
            return None
        folder.mkdir(parents=True, exist_ok=True)
        replace_file(store, content)
    return store


def _convert(pem: bytes) -> bytes | None:
    # Imported here because it is slow to load, and most workers never need it.
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12

    entries: list[pkcs12.PKCS12Certificate] = []
    for number, text in enumerate(_CERTIFICATE.findall(pem)):
        try:
            with warnings.catch_warnings(action="ignore"):  # some old roots have serial numbers that are now illegal
                entries.append(pkcs12.PKCS12Certificate(x509.load_pem_x509_certificate(text), b"ca-%d" % number))
        except ValueError:
            continue
    return pkcs12.serialize_java_truststore(entries, NoEncryption()) if entries else None
