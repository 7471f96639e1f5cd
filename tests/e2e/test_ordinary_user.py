"""As a user who is not root, with uv and Node installed in their home."""

import json
import os
import pwd
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import Host
from tests.isolation import NODE_HOME, PYTHON_BIN, ROOT
from tests.repos import commit, make_repo, write_files
from tests.worker.phases.registry import HOST, Registry

NODE_IN_HOME = ".nvm/versions/node/v24"


def install_tools(home):
    """Where their own installers put them. Returns the user's PATH."""
    node = home / NODE_IN_HOME
    for source, folder in {PYTHON_BIN / "uv": home / ".local/bin", NODE_HOME / "bin/node": node / "bin"}.items():
        folder.mkdir(parents=True)
        shutil.copy(source, folder)
    shutil.copytree(NODE_HOME / "lib/node_modules/npm", node / "lib/node_modules/npm")
    (node / "lib/node_modules/npm/bin/npm-cli.js").chmod(0o755)
    (node / "bin/npm").symlink_to("../lib/node_modules/npm/bin/npm-cli.js")
    write_files(home, {".npmrc": "//example.com/:_authToken=private\n"})
    return f"{home}/.local/bin:{node}/bin:/usr/bin:/bin"


def python_project(path, registry):
    registry.add_wheel("shout", "def shout(text): return text.upper()")
    project = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = ["shout"]\n'
    check = "from app import greet; assert greet() == 'HI'"
    files = {
        "pyproject.toml": f'{project}[[tool.uv.index]]\nurl = "{registry.url}/simple"\ndefault = true\n',
        "brevi.toml": f"verify = {json.dumps(['command -v uv', f'uv run python -c {shlex.quote(check)}'])}",
        "app.py": "from shout import shout\ndef greet(): return shout('bye')\n",
    }
    repo = make_repo(path, files)
    subprocess.run([PYTHON_BIN / "uv", "lock", "--quiet", "--no-cache"], cwd=repo, check=True)
    commit(repo, {})
    return repo, "sed -i s/bye/hi/ app.py && uv run python -c 'import app'"


def node_project(path, registry):
    package = {"name": "app", "dependencies": {"shout": "1.0.0"}}
    locked = registry.add_npm_package("shout", "module.exports = (text) => text.toUpperCase()")
    ask = "fetch('http://127.0.0.1:8123').then((answer) => answer.text())"
    files = {
        "package.json": json.dumps(package | {"scripts": {"test": "command -v npm && node check.js"}}),
        "package-lock.json": json.dumps(
            {"lockfileVersion": 3, "packages": {"": package, "node_modules/shout": locked}}
        ),
        "brevi.toml": 'start = "node server.js"',
        "server.js": "require('http').createServer((_, answer) => answer.end(require('shout')('bye'))).listen(8123)",
        "check.js": f"{ask}.then((text) => require('assert').equal(text, 'HI'))",
    }
    return make_repo(path, files), "curl -fs 127.0.0.1:8123 | grep BYE && sed -i s/bye/hi/ server.js"


def become_ordinary(home, staging):
    """The start of a command line that runs the rest as an ordinary user, who is given `home`.

    Root takes a uid that no account has. That user may be shut out of the folders above this checkout, its
    interpreter or the home, so in a mount namespace of its own each such folder is covered by an open one.
    """
    if os.geteuid() != 0:
        return []
    uid = next(uid for uid in range(61_000, 65_000) if uid not in {user.pw_uid for user in pwd.getpwall()})
    subprocess.run(["chown", "-hR", f"{uid}:{uid}", home], check=True)
    hidden = {}
    for needed in {home, ROOT / "brevi", ROOT / "brevi_worker", Path(sys.prefix), Path(sys.base_prefix)}:
        if closed := [folder for folder in needed.parents if not folder.stat().st_mode & 0o001]:
            hidden.setdefault(closed[-1], []).append(needed)
    lines = [["umask", "022"], ["mount", "-t", "tmpfs", "none", staging]]
    for number, (closed, paths) in enumerate(hidden.items()):
        for path in paths:
            opening = staging / str(number) / path.relative_to(closed)
            lines += [["mkdir", "-p", opening], ["mount", "--bind", path, opening]]
    # The folder that holds the staging area is covered last.
    for number, closed in sorted(enumerate(hidden), key=lambda pair: staging.is_relative_to(pair[1])):
        lines.append(["mount", "--rbind", staging / str(number), closed])
    script = "\n".join(shlex.join(map(str, line)) for line in lines) + '\ncd "$PWD"; exec "$@"'
    drop = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", "--inh-caps=-all"]
    return ["unshare", "--mount", "--propagation=private", "sh", "-ec", script, "sh", *drop]


@pytest.mark.parametrize(
    ("project", "tool"), [(python_project, ".local/bin/uv"), (node_project, f"{NODE_IN_HOME}/bin/npm")]
)
def test_a_project_is_set_up_and_verified_and_a_second_run_downloads_nothing(tmp_path, home, project, tool):
    with Registry() as registry:
        repo, fix = project(home / "app", registry)
        host = Host(home, {"sandbox": {"privateHosts": [HOST]}}, env={"PATH": install_tools(home)})
        as_user = become_ordinary(home, tmp_path)
        host.command[:0] = as_user

        def run():
            registry.requests.clear()
            agent = f"test ! -e {home}/.npmrc && {fix}"
            command = [*as_user, PYTHON_BIN / "brevi", "run", "Say hi", "--exec", agent, "--json"]
            done = subprocess.run(command, cwd=repo, env=host.env, capture_output=True, text=True, timeout=120)
            assert done.returncode == 0, done.stderr
            return json.loads(done.stdout)

        with host:
            assert Path(f"/proc/{host.process.pid}/cwd").lstat().st_uid != 0
            first = run()
            assert first["proof"]["status"] == "green"
            assert first["result"]["diffstat"]["files"] == 1
            assert f"{home}/{tool}" in host.console(first["id"])
            assert any(path.endswith((".whl", ".tgz")) for path in registry.requests)

            assert run()["proof"]["status"] == "green"
            assert registry.requests == []
