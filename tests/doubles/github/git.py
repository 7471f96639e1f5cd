"""A real bare repository, and the git commands by which the double reads, changes and serves it."""

import os
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from tests.doubles.vendor import Response

FILE_STATUSES = {"A": "added", "D": "removed", "M": "modified", "R": "renamed", "T": "changed"}


class BareRepository:
    def __init__(self, path, default_branch):
        self.path = path
        path.mkdir(parents=True)
        self.run("init", "--quiet", "--bare", "--template=", f"--initial-branch={default_branch}")

    def run(self, *arguments, stdin=b"", cwd=None, allow=(0,), **variables):
        """Returns stdout, or None for a non-zero exit that `allow` lists."""
        done = self._spawn(arguments, stdin, cwd or self.path, variables)
        assert done.returncode in allow, f"git {arguments}: {done.stderr.decode()}"
        return None if done.returncode else done.stdout.decode(errors="replace")

    def branches(self):
        lines = self.run("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads").splitlines()
        return dict(line.split() for line in lines)

    def refs(self):
        return dict(line.split() for line in self.run("for-each-ref", "--format=%(refname) %(objectname)").splitlines())

    def commit(self, branch, files, message, parent):
        """`files` maps paths to text or bytes, or to None to delete."""
        with tempfile.TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            self.run("read-tree", parent or "--empty", **index)
            entries = "".join(f"{self._entry(content)}\t{path}\0" for path, content in files.items())
            self.run("update-index", "-z", "--index-info", stdin=entries.encode(), **index)
            return self._commit_tree(branch, self.run("write-tree", **index).strip(), message, parent)

    def is_ancestor(self, older, newer):
        return self.run("merge-base", "--is-ancestor", older, newer, allow=(0, 1)) is not None

    def merged_tree(self, base, head):
        """None when they conflict."""
        tree = self.run("merge-tree", "--write-tree", base, head, allow=(0, 1))
        return tree and tree.strip()

    def merge(self, branch, base, head, method, message):
        """The new head of `branch`, or None when they conflict."""
        if method == "rebase":
            return self._rebase(branch, base, head)
        tree = self.merged_tree(base, head)
        return tree and self._commit_tree(branch, tree, message, base, head if method == "merge" else None)

    def log(self, base, head):
        """Oldest first: sha, author, date, message."""
        form = ("--date=format-local:%Y-%m-%dT%H:%M:%SZ", "--format=%H%n%an%n%ad%n%B")
        entries = self.run("log", "-z", "--reverse", *form, f"{base}..{head}", TZ="UTC").split("\0")[:-1]
        return [entry.rstrip("\n").split("\n", 3) for entry in entries]

    def changes(self, base, head):
        """In the shape of GitHub's list of files."""
        fields = iter(self.run("diff", "-z", "-M", "--name-status", f"{base}...{head}").split("\0")[:-1])
        files = []
        for status in fields:
            paths = [next(fields) for _ in range(2 if status[0] == "R" else 1)]
            _, at, hunks = self.run("diff", "-M", f"{base}...{head}", "--", *paths).partition("\n@@")
            patch = (at + hunks).strip("\n")
            signs = [line[:1] for line in patch.split("\n")]
            file = {"filename": paths[-1], "status": FILE_STATUSES[status[0]]}
            file |= {"additions": signs.count("+"), "deletions": signs.count("-")}
            file |= {"previous_filename": paths[0]} if status[0] == "R" else {}
            files.append(file | ({"patch": patch} if patch else {}))
        return files

    def serve(self, request, path):
        """One smart HTTP exchange. The caller has checked the credential."""
        variables = {
            "GIT_PROJECT_ROOT": str(self.path),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "REMOTE_USER": "x-access-token",
            "REQUEST_METHOD": request.method,
            "QUERY_STRING": urlencode(request.query),
            "CONTENT_LENGTH": str(len(request.body)),
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
            "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
        }
        settings = ("-c", "receive.hideRefs=refs/pull", "-c", "uploadpack.allowFilter=true", "-c", "gc.auto=0")
        output = self._spawn((*settings, "http-backend"), request.body, self.path, variables).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        headers.pop("Content-Length", None)
        return Response(int(headers.pop("Status", "200").split()[0]), body, headers)

    def _entry(self, content):
        if content is None:
            return f"0 {'0' * 40}"
        data = content.encode() if isinstance(content, str) else content
        mode = "100755" if data.startswith(b"#!") else "100644"
        return f"{mode} {self.run('hash-object', '-w', '--stdin', stdin=data).strip()}"

    def _commit_tree(self, branch, tree, message, *parents):
        flags = [part for parent in parents if parent for part in ("-p", parent)]
        sha = self.run("commit-tree", tree, *flags, "-m", message).strip()
        self.run("update-ref", f"refs/heads/{branch}", sha)
        return sha

    def _rebase(self, branch, base, head):
        with tempfile.TemporaryDirectory() as scratch:
            self.run("clone", "--quiet", "--shared", "--no-checkout", str(self.path), scratch)
            self.run("checkout", "--quiet", "--detach", head, cwd=Path(scratch))
            if self.run("rebase", "--quiet", "--force-rebase", base, cwd=Path(scratch), allow=(0, 1)) is None:
                return None
            self.run("push", "--quiet", "origin", f"HEAD:refs/heads/{branch}", cwd=Path(scratch))
        return self.branches()[branch]

    def _spawn(self, arguments, stdin, cwd, variables):
        environment = {"PATH": os.defpath, "HOME": str(self.path), "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            environment |= {f"GIT_{role}_NAME": "Test Maintainer", f"GIT_{role}_EMAIL": "maintainer@example.com"}
        environment |= {"GIT_LITERAL_PATHSPECS": "1", **variables}
        return subprocess.run(["git", *arguments], input=stdin, cwd=cwd, env=environment, capture_output=True)
