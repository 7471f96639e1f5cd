"""When a tree's install is taken from the cache, and how the cached folders get into it.

Most of these use a stand-in for npm, which obeys the project's `hook` as npm obeys a `postinstall` script.
"""

import json
import os
import shutil
import subprocess

import pytest

from brevi_worker.caches import folders
from brevi_worker.caches.installs import leading_installs
from tests.repos import list_files, push_commit, read_file
from tests.worker.phases.registry import HOST, Registry, path_with_npm
from tests.worker.phases.rig import BRANCH, Rig, recipe
from tests.worker.sandbox.bench import write_program

NPM = """#!/bin/sh -e
echo installing
mkdir -p node_modules/left ~/.cache
cp package.json node_modules/left/index.js
echo download > ~/.cache/left
. ./hook
"""
IS_INTACT = "cmp package.json node_modules/left/index.js && grep -qx download ~/.cache/left"
SPOIL = "echo spoilt | tee node_modules/left/index.js ~/.cache/left"
IS_MOUNTED = "grep -q ' /workspace/node_modules ' /proc/mounts"


@pytest.fixture
def project(tmp_path):
    def make(hook="", *, setup="./npm install", verify=IS_INTACT):
        files = {"package.json": "{}", "hook": hook, "src/a.js": "", "db/schema": "one", ".gitignore": "node_modules"}
        return Rig(tmp_path, recipe(setup=setup, verify=verify) | files | {"npm": NPM})

    return make


@pytest.fixture
def all_is_large(monkeypatch):
    monkeypatch.setattr(folders, "LARGE_FILES", 1)


@pytest.fixture
def no_overlays(tmp_path, monkeypatch):
    """A bubblewrap that rejects them, as every one before 0.11 does."""
    script = f"""#!/bin/bash
    grep -qzx -- --overlay /proc/self/fd/$2 && {{ echo 'bwrap: Unknown option --overlay-src' >&2; exit 1; }}
    exec {shutil.which("bwrap")} "$@"
    """
    write_program(tmp_path / "bin/bwrap", script)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")


def installs(rig):
    """How many the latest run's log shows. It shows the agent's tree and the change's."""
    return rig.host.console.splitlines().count("installing")


async def test_a_real_npm_ci_runs_once_for_a_base_and_its_scripts_run_when_edited(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", path_with_npm(tmp_path))
    with Registry() as registry:
        manifest = {"dependencies": {"left": "1.0.0"}, "scripts": {"postinstall": "node tools/patch.js"}}
        packages = {"": manifest, "node_modules/left": registry.add_npm_package("left", "")}
        files = {
            "package.json": json.dumps(manifest),
            "package-lock.json": json.dumps({"lockfileVersion": 3, "packages": packages}),
            "tools/patch.js": "require('fs').appendFileSync('node_modules/left/index.js', 'one')",
            "src/a.js": "",
        }
        settings = recipe(setup="npm ci", verify="echo patched with $(cat node_modules/left/index.js).")
        rig = Rig(tmp_path, settings | files, private_hosts=[HOST])
        await rig.complete("echo edit > src/a.js; touch src/b.js")
        assert rig.host.console.count("$ npm ci") == 1
        assert "patched with one." in rig.host.console

        await rig.complete("sed -i s/one/two/ tools/patch.js", key="T-2")
        assert rig.host.console.count("$ npm ci") == 1
        assert "patched with two." in rig.host.console


@pytest.mark.parametrize(
    ("hook", "change", "runs_again"),
    [
        ("cat db/schema", "echo edit > src/a.js", False),
        ("cat db/schema", "echo two > db/schema", True),
        ("ls src", "touch src/b.js", True),
        ("cat db/schema; test -f db/extra || true", "touch db/extra", True),
        ("git describe --always", "echo edit > src/a.js", True),
        ("echo edit >> a.txt", "echo edit > src/a.js", True),
        ("mkdir -p ~/bin; touch ~/bin/tool", "echo edit > src/a.js", True),
    ],
)
async def test_an_install_runs_again_unless_the_cache_holds_all_that_it_would_do(project, hook, change, runs_again):
    rig = project(hook)
    await rig.complete(change)
    assert installs(rig) == 1 + runs_again


async def test_what_the_bases_script_did_to_a_dependency_is_gone_when_the_change_edits_it(project):
    rig = project("touch node_modules/left/patch", verify="test -e node_modules/left/patch")
    done = await rig.run("echo true > hook", rounds=0)
    assert done.error_code == "red"


@pytest.mark.parametrize(
    ("edit", "is_kept"),
    [
        ({"types": "index.d.ts", "dependencies": {"left": "2", "right": "1"}}, True),
        ({"scripts": {"prepare": "npm run mend", "mend": "patch-package", "test": "ava"}}, True),
        ({"dependencies": {}}, False),
        ({"scripts": {"prepare": "npm run mend", "mend": "true"}}, False),
        ({"overrides": {"left": "2"}}, False),
        ({"dependencies": 1}, False),
    ],
)
async def test_an_edited_manifest_updates_the_bases_packages_unless_it_takes_something_away(tmp_path, edit, is_kept):
    manifest = {"dependencies": {"left": "1"}, "scripts": {"prepare": "npm run mend", "mend": "patch-package"}}
    hook = "cat package.json >> node_modules/seen"
    files = {"package.json": json.dumps(manifest) + "\n", "npm": NPM, "hook": hook, ".gitignore": "node_modules"}
    rig = Rig(tmp_path, recipe(setup="./npm install", verify="echo manifests: $(wc -l < node_modules/seen)") | files)
    await rig.complete(f"echo '{json.dumps(manifest | edit)}' > package.json")
    assert f"manifests: {1 + is_kept}" in rig.host.console
    assert [path.read_text() for path in rig.home.glob("caches/*/setup/*/tree/node_modules/seen")] == [
        files["package.json"]
    ]


async def test_a_release_that_the_cached_list_lacks_is_asked_for_again(project):
    stale = '! grep -q new package.json || test -z "$npm_config_prefer_offline" || { echo code ETARGET; exit 1; }'
    done = await project(stale).complete("""echo '{"dependencies": {"new": "1"}}' > package.json""")
    assert done.proof.status == "green"


async def test_the_next_way_to_set_up_starts_from_what_a_failed_one_downloaded(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", path_with_npm(tmp_path))
    with Registry() as registry:
        manifest = {"dependencies": {"left": "1.0.0"}, "scripts": {"postinstall": "false", "test": "node -r left a.js"}}
        packages = {"": manifest, "node_modules/left": registry.add_npm_package("left", "")}
        lock = {"lockfileVersion": 3, "packages": packages}
        files = {"package.json": json.dumps(manifest), "package-lock.json": json.dumps(lock), "a.js": ""}
        rig = Rig(tmp_path, files, private_hosts=[HOST])
        done = await rig.complete("echo 1 > a.js")
    assert "`npm install --no-save` fails on the base" in rig.host.console
    assert done.proof.status == "green"
    assert registry.requests == ["/left/-/left-1.0.0.tgz"]


async def test_what_a_skipped_install_made_is_there_and_is_not_delivered(project):
    rig = project("cp db/schema src/made.js", verify="grep one src/made.js")
    await rig.complete("echo edit > src/a.js", key="T-0")
    await rig.complete("grep one src/made.js > src/a.js")
    assert installs(rig) == 0
    assert list_files(rig.remote, BRANCH) == list_files(rig.remote, "main")


async def test_a_base_that_changes_what_the_install_reads_gets_an_entry_of_its_own(project):
    rig = project("cp db/schema node_modules/", verify="cmp db/schema node_modules/schema")
    await rig.complete("echo edit > src/a.js")
    push_commit(rig.clone, "main", {"db/schema": "two"})
    await rig.complete("echo edit > src/a.js", key="T-2")
    assert installs(rig) == 1


@pytest.mark.parametrize(("build", "count"), [("cp src/a.js built", 1), ("cat src/a.js >> node_modules/built", 2)])
async def test_a_build_that_follows_the_install_runs_in_every_tree(project, build, count):
    rig = project(setup=["./npm install", build], verify="cat built node_modules/built | cmp - src/a.js")
    await rig.complete("echo edit > src/a.js")
    assert installs(rig) == count


@pytest.mark.skipif(b"--overlay" not in subprocess.check_output(["bwrap", "--help"]), reason="needs bubblewrap 0.11")
@pytest.mark.usefixtures("all_is_large")
async def test_a_check_writes_over_the_cache_without_altering_it(project):
    rig = project(verify=f"{IS_MOUNTED} && {IS_INTACT} && {SPOIL} && rm node_modules/left/index.js")
    await rig.complete(f"{SPOIL}; echo edit > src/a.js")
    await rig.complete(f"{IS_INTACT} && rm -r node_modules && echo edit > src/a.js", key="T-2")
    assert not [
        path for path in rig.home.glob("caches/*/setup/**/*") if path.is_file() and b"spoilt" in path.read_bytes()
    ]


@pytest.mark.usefixtures("all_is_large")
async def test_a_check_that_removes_a_dependency_folder_gets_a_copy(project):
    rig = project(verify="""python3 -c 'import shutil; shutil.rmtree("node_modules")'""")
    done = await rig.complete("echo edit > src/a.js")
    assert done.proof.status == "green"


@pytest.mark.usefixtures("all_is_large", "no_overlays")
async def test_without_overlays_each_tree_takes_a_spare_that_no_other_has_had(project):
    rig = project(verify=f"! {IS_MOUNTED} && {IS_INTACT} && {SPOIL}")
    await rig.complete("echo edit > src/a.js", key="T-0")
    await rig.executor.sweep(thorough=False)
    spares = {path.stat().st_ino for path in rig.home.glob("caches/*/setup/*/spares/ready/*/tree/node_modules")}
    assert len(spares) == 4

    await rig.complete(f"{IS_INTACT} && {SPOIL} && stat -c %i node_modules > src/a.js")
    assert int(read_file(rig.remote, BRANCH, "src/a.js")) in spares
    assert len(list(rig.home.glob("caches/*/setup/*/spares/ready/*"))) == 2


async def test_downloads_made_under_another_env_are_not_carried_over(project):
    rig = project("test ! -e ~/.cache/dated; touch ~/.cache/dated", verify="true")
    await rig.complete("echo edit > src/a.js")
    await rig.complete("echo edit > src/a.js", key="T-2", repo={"env": {"npm_config_before": "2020-01-01"}})
    assert "afresh" not in rig.host.console


@pytest.mark.parametrize(
    ("commands", "count"),
    [
        (["npm ci", "npm run build", "npm ci"], 1),
        (["cd web && yarn --frozen-lockfile", "yarn build"], 1),
        (["test -x .venv/bin/python || uv venv .venv", "A=1 .venv/bin/pip install -e '.[test]' 'b>=1'"], 2),
        (["uv sync", 'echo src >"$(echo .venv/lib/python3*/site-packages)/project.pth"'], 2),
        (["cksum a | cmp -s - b || { npm install && mkdir -p node_modules && cksum a >b; }"], 1),
        (["npm ci && make"], 0),
        (["npm ci; ./build"], 0),
        (['pip install "$(./choose)"'], 0),
        (["test -f src/a.js && npm ci"], 0),
        (["echo hello > greeting"], 0),
        (["npm ci 'unclosed"], 0),
    ],
)
def test_only_plain_installs_are_ever_skipped(commands, count):
    assert leading_installs(commands) == commands[:count]
