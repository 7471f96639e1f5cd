"""A conda channel and an npm registry on loopback, whose packages are shell scripts."""

import base64
import hashlib
import io
import json
import tarfile
import threading

from tests.worker.phases.registry import HOST, Registry, RegistryHandler

PLACEHOLDER = "/opt/placeholder/for/the/prefix"


class Channel(Registry):
    """While `gate` is clear, downloads of packages wait."""

    def __init__(self, host=HOST):
        super().__init__(host=host)
        self.RequestHandlerClass = GatedHandler
        self.gate = threading.Event()
        self.gate.set()
        self.waiting = 0
        self._index = {}
        self._npm = {}
        self._publish_index()

    def __exit__(self, *_):
        self.gate.set()
        super().__exit__()

    def handle_error(self, *_):
        """A client that was cancelled has hung up."""

    @property
    def downloads(self):
        return [path.rpartition("/")[2] for path in self.requests if path.endswith((".tar.bz2", ".tgz"))]

    def add(self, name, version, programs=None, depends=()):
        """`programs` maps names in bin/ to scripts. By default there is one, which prints its name and version."""
        programs = programs or {name: f"echo {name} {version}"}
        files = {f"bin/{program}": f"#!/bin/sh\n{script}\n" for program, script in programs.items()}
        record = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": list(depends)}
        record |= {"subdir": "noarch", "noarch": "generic"}
        patched = {"file_mode": "text", "prefix_placeholder": PLACEHOLDER}
        paths = [{"_path": path, "path_type": "hardlink", **patched} for path in files]
        files["info/index.json"] = json.dumps(record)
        files["info/paths.json"] = json.dumps({"paths": paths, "paths_version": 1})
        archive = _tar(files, "bz2")
        file_name = f"{name}-{version}-0.tar.bz2"
        self.files[f"/noarch/{file_name}"] = archive
        self._index[file_name] = record | {"sha256": hashlib.sha256(archive).hexdigest(), "size": len(archive)}
        self._publish_index()

    def add_to_npm(self, package, version, program, **manifest):
        manifest |= {"name": package, "version": version, "bin": {program: "main.js"}}
        script = f"#!/usr/bin/env node\nconsole.log('{package} {version}')\n"
        archive = _tar({"package/package.json": json.dumps(manifest), "package/main.js": script}, "gz")
        path = f"/{package}/-/{program}-{version}.tgz"
        self.files[path] = archive
        integrity = base64.b64encode(hashlib.sha512(archive).digest()).decode()
        versions = self._npm.setdefault(package, {})
        versions[version] = manifest | {"dist": {"tarball": self.url + path, "integrity": f"sha512-{integrity}"}}
        listing = {"name": package, "dist-tags": {"latest": version}, "versions": versions}
        self.files[f"/{package}"] = json.dumps(listing).encode()

    def _publish_index(self):
        self.files["/noarch/repodata.json"] = json.dumps({"info": {}, "packages": self._index}).encode()


class GatedHandler(RegistryHandler):
    def do_GET(self):  # noqa: N802
        if self.path.endswith(".tar.bz2"):
            self.server.waiting += 1
            self.server.gate.wait()
        self.path = self.path.removeprefix("http://mirror.invalid")  # as a proxy is asked
        super().do_GET()


def _tar(files, compression):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=f"w:{compression}") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(text)
            member.mode = 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()
