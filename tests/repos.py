"""Real git repositories for tests."""

import subprocess
from pathlib import Path

PERSON = ("Pat Person", "pat@example.com")


def git(repo, *args, stdin=None):
    """Run git in `repo` as a person would, and return what it printed, stripped."""
    identity = ["-c", f"user.name={PERSON[0]}", "-c", f"user.email={PERSON[1]}"]
    settings = ["-c", "protocol.file.allow=always", "-c", "maintenance.auto=false"]
    command = ["git", "-C", repo, *identity, *settings, *args]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, f"git {' '.join(map(str, args))}: {done.stderr}"
    return done.stdout.strip()


def write_files(root, files):
    """`files` maps a path to its text or bytes, or to None to delete it. Text that starts with #! is executable."""
    for name, content in files.items():
        path = Path(root, name)
        if content is None:
            path.unlink()
            continue
        data = content if isinstance(content, bytes) else content.encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        if data.startswith(b"#!"):
            path.chmod(0o755)


def commit(repo, files, message="Change some files"):
    """Write `files`, commit everything, and return the commit's id."""
    write_files(repo, files)
    git(repo, "add", "--all")
    git(repo, "commit", "--quiet", "--allow-empty", "--message", message)
    return git(repo, "rev-parse", "HEAD")


def make_repo(path, files=None, *, branch="main"):
    """A repository with a working tree, PERSON as its own identity, and one commit."""
    path = Path(path)
    path.mkdir(parents=True)
    git(path, "init", "--quiet", "--initial-branch", branch)
    git(path, "config", "user.name", PERSON[0])
    git(path, "config", "user.email", PERSON[1])
    commit(path, {"README.md": "# Sample\n"} if files is None else files, "Start the project")
    return path


def make_remote(path, files=None, *, branch="main"):
    """A bare repository at `path` with one commit. Returns it and a person's clone, which lies beside it."""
    path = Path(path)
    clone = make_repo(path.with_name(f"{path.stem}-clone"), files, branch=branch)
    git(clone, "clone", "--quiet", "--bare", ".", path)
    git(clone, "remote", "add", "origin", path)
    return path, clone


def push_commit(clone, branch, files, message="A person's change"):
    """Add a commit to the remote's `branch`, as a person with `clone` would."""
    git(clone, "fetch", "--quiet", "origin", f"refs/heads/{branch}")
    git(clone, "checkout", "--quiet", "--detach", "FETCH_HEAD")
    head = commit(clone, files, message)
    git(clone, "push", "--quiet", "origin", f"HEAD:refs/heads/{branch}")
    return head


def read_file(repo, revision, name):
    return git(repo, "show", f"{revision}:{name}")


def list_files(repo, revision):
    return git(repo, "ls-tree", "-r", "-z", "--name-only", revision).split("\0")[:-1]


def list_branches(repo):
    return git(repo, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").splitlines()


def is_ancestor(repo, older, newer):
    return git(repo, "rev-list", "--count", older, f"^{newer}") == "0"
