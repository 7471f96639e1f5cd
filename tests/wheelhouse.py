"""brevi's dependencies as wheels, packed from this environment, so that installing it needs no network."""

import sys
import zipfile
from importlib import metadata
from pathlib import Path

from brevi.integrations.installer.own_package import own_dependencies, pack_wheel


def make_wheelhouse(folder):
    folder.mkdir()
    for name in own_dependencies():
        installed = metadata.distribution(name)
        info = next(file.parts[0] for file in installed.files if file.parts[0].endswith(".dist-info"))
        files = {
            file.as_posix(): file.read_binary()
            for file in installed.files
            if not {"..", "__pycache__"} & set(file.parts) and file.as_posix() != f"{info}/RECORD"
        }
        tag = installed.read_text("WHEEL").rpartition("Tag: ")[2].split()[0]
        wheel = folder / f"{info.removesuffix('.dist-info')}-{tag}.whl"
        wheel.write_bytes(pack_wheel(info, files, zipfile.ZIP_STORED))
    return folder


def add_newer_release(folder, name):
    """One that an install would prefer, were it free to choose, and that cannot be imported."""
    info = f"{name}-9999.dist-info"
    files = {
        f"{name}/__init__.py": b"raise SystemExit('too new')",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 9999\n".encode(),
        f"{info}/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    (folder / f"{name}-9999-py3-none-any.whl").write_bytes(pack_wheel(info, files))


if __name__ == "__main__":
    make_wheelhouse(Path(sys.argv[1]))
