"""brevi as a wheel, made from the files that are running, so a checkout and an installed copy serve alike."""

import base64
import hashlib
import io
import re
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import brevi

PACKAGES = ("brevi", "brevi_worker")
WHEEL_NAME = f"brevi-{brevi.__version__}-py3-none-any.whl"
WHEEL_FACTS = b"Wheel-Version: 1.0\nGenerator: brevi\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def own_wheel() -> bytes:
    root = Path(brevi.__file__).parent.parent
    installed = metadata.distribution("brevi")
    files = {
        path.relative_to(root).as_posix(): path.read_bytes()
        for package in PACKAGES
        for path in sorted((root / package).rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }
    info = f"brevi-{brevi.__version__}.dist-info"
    # A checkout's metadata dates from when it was set up, and its version may have moved on since.
    described = re.sub(r"(?m)^Version: .*", f"Version: {brevi.__version__}", installed.read_text("METADATA") or "")
    files[f"{info}/METADATA"] = described.encode()
    files[f"{info}/WHEEL"] = WHEEL_FACTS
    for name in ("entry_points.txt", "licenses/LICENSE"):
        files[f"{info}/{name}"] = (installed.read_text(name) or "").encode()
    return pack_wheel(info, files)


def pack_wheel(info: str, files: Mapping[str, bytes], compression: int = zipfile.ZIP_DEFLATED) -> bytes:
    record = ""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as wheel:
        for name, content in files.items():
            wheel.writestr(zipfile.ZipInfo(name), content, compression)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
            record += f"{name},sha256={digest},{len(content)}\n"
        wheel.writestr(zipfile.ZipInfo(f"{info}/RECORD"), f"{record}{info}/RECORD,,\n")
    return buffer.getvalue()


def own_dependencies() -> dict[str, str]:
    """The version here of all that brevi may need. As constraints they install nothing, so markers are not read."""
    versions: dict[str, str] = {}
    wanted = list(metadata.requires("brevi") or [])
    while wanted:
        with suppress(metadata.PackageNotFoundError):
            found = metadata.distribution(re.split(r"[^\w.-]", wanted.pop())[0])
            if found.name not in versions:
                versions[found.name] = found.version
                wanted += found.requires or []
    return versions
