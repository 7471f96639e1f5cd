"""A package registry on loopback, for uv, npm and curl.

It is on 127.0.0.2 because a sandbox keeps 127.0.0.1 for itself, and sends all else through the worker's proxy.
"""

import base64
import hashlib
import io
import json
import os
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.isolation import NODE_HOME

HOST = "127.0.0.2"


def path_with_npm(folder):
    """The project's own Node has npm, but a wheel cannot hold the link that starts it."""
    programs = folder / "node-bin"
    programs.mkdir()
    (programs / "node").symlink_to(NODE_HOME / "bin/node")
    (programs / "npm").symlink_to(NODE_HOME / "lib/node_modules/npm/bin/npm-cli.js")
    return f"{programs}:{os.environ['PATH']}"


class Registry(ThreadingHTTPServer):
    def __init__(self, files=None, *, host=HOST, token=None, tls=None):
        """`token` is the whole Authorization header that it asks for. `tls` is a server's SSLContext."""
        super().__init__((host, 0), RegistryHandler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{host}:{self.server_port}"
        self.files = dict(files or {})
        self.token = token
        self.redirects = {}  # path: URL
        self.status = None  # set, it is the answer to everything
        self.requests = []
        self.authorizations = set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add_wheel(self, name, source, more_files=None):
        info = f"{name}-1.0.dist-info"
        wheel = io.BytesIO()
        with zipfile.ZipFile(wheel, "w") as archive:
            archive.writestr(f"{name}.py", source)
            for path, content in (more_files or {}).items():
                archive.writestr(path, content)
            archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
            archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            archive.writestr(
                f"{info}/RECORD", "".join(f"{path},,\n" for path in [*archive.namelist(), f"{info}/RECORD"])
            )
        path = f"/{name}-1.0-py3-none-any.whl"
        digest = hashlib.sha256(wheel.getvalue()).hexdigest()
        self.files[path] = wheel.getvalue()
        self.files[f"/simple/{name}/"] = f'<a href="{path}#sha256={digest}">{path[1:]}</a>'.encode()

    def add_npm_package(self, name, source, more_files=None):
        """Returns its entry for package-lock.json."""
        tarball = io.BytesIO()
        with tarfile.open(fileobj=tarball, mode="w:gz") as archive:
            files = {"package.json": f'{{"name": "{name}", "version": "1.0.0"}}', "index.js": source}
            for path, text in (files | (more_files or {})).items():
                member = tarfile.TarInfo(f"package/{path}")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
        path = f"/{name}/-/{name.rpartition('/')[2]}-1.0.0.tgz"
        digest = hashlib.sha512(tarball.getvalue()).digest()
        self.files[path] = tarball.getvalue()
        integrity = f"sha512-{base64.b64encode(digest).decode()}"
        version = {"name": name, "version": "1.0.0", "dist": {"tarball": self.url + path, "integrity": integrity}}
        page = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
        self.files[f"/{name}"] = json.dumps(page).encode()
        return {"version": "1.0.0", "resolved": self.url + path, "integrity": integrity}


class RegistryHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_PUT(self):
        self.do_GET()

    def do_HEAD(self):
        self.server.requests.append(self.path)
        self.server.authorizations.add(self.headers.get("authorization"))
        is_allowed = self.server.token in (None, self.headers.get("authorization"))
        body = self.server.files.get(unquote(self.path), b"") if is_allowed else b""
        if self.server.status:
            self.send_response(self.server.status)
        elif is_allowed and self.path in self.server.redirects:
            self.send_response(302)
            self.send_header("location", self.server.redirects[self.path])
        else:
            self.send_response(200 if body else 404 if is_allowed else 401)
        self.send_header("content-type", "text/html" if self.path.endswith("/") else "application/octet-stream")
        self.send_header("content-length", len(body))
        self.end_headers()
        return body

    def log_message(self, *_):
        pass
