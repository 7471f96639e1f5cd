"""Each installation is laid out as its installer does it, with a credential wherever one is usually kept."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from brevi_worker.sandbox.spec import Egress, SandboxError
from tests.worker.phases.rig import Rig
from tests.worker.sandbox.bench import Bench, write_program

SECRET = "a-credential"


def write(path, text=SECRET):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def write_compiled(path, like="echo"):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(shutil.which(like), path)


@pytest.fixture
def inside(tmp_path, home):
    """Runs a script with these folders on the worker's PATH, and checks that no credential came along."""

    async def run(script, *folders, **settings):
        for name in (".ssh/id_ed25519", ".npmrc", ".local/share/keyrings/login"):
            write(home / name)
        bench = Bench(tmp_path, environ={"PATH": ":".join([*map(str, folders), "/usr/bin"])}, **settings)
        write(bench.brevi_home / "config.json")
        assert await bench.sh(f"grep -rl {SECRET} {home} {tmp_path} 2>/dev/null; true") == ""
        return await bench.sh(script)

    return run


async def test_nvm_with_a_global_package(inside, home):
    node = home / ".nvm/versions/node/v22.1.0"
    write_compiled(node / "bin/node")
    write(node / "lib/node_modules/tool/data", "tool")
    write_program(node / "lib/node_modules/tool/bin/cli.js", 'cat "$(dirname "$(realpath "$0")")/../data"')
    link(node / "bin/tool", "../lib/node_modules/tool/bin/cli.js")
    write(node / "etc/npmrc")
    assert await inside("node node; tool", node / "bin") == "node\ntool"


async def test_a_version_reached_through_a_linked_folder(inside, home):
    node = home / ".local/share/fnm/node-versions/v22/installation"
    write_program(node / "lib/node_modules/npm/bin/npm-cli.js", "echo npm")
    link(node / "bin/npm", "../lib/node_modules/npm/bin/npm-cli.js")
    link(home / ".local/state/fnm_multishells/1", node)
    assert await inside("npm", home / ".local/state/fnm_multishells/1/bin") == "npm"


async def test_uv_with_its_pythons_and_tools(inside, home):
    data = home / ".local/share/uv"
    write_compiled(home / ".local/bin/uv")
    python = data / "python/cpython-3.99.1-linux-x86_64-gnu"
    write(python / "lib/python3.99/os.py", "python\n")
    write_program(python / "bin/python3.99", f"cat {python}/lib/python3.99/os.py")
    link(data / "python/cpython-3.99-linux-x86_64-gnu", python)
    write(data / "tools/lint/pyvenv.cfg", "")
    link(data / "tools/lint/bin/python", data / "python/cpython-3.99-linux-x86_64-gnu/bin/python3.99")
    write_program(data / "tools/lint/bin/lint", f"{data}/tools/lint/bin/python")
    link(home / ".local/bin/lint", data / "tools/lint/bin/lint")
    write(data / "credentials/credentials.toml")
    write(data / "tools/lint/uv-receipt.toml")
    assert await inside("uv uv; python3.99; lint", home / ".local/bin") == "uv\npython\npython"


async def test_uv_finds_the_python_that_a_venv_was_made_from(inside, home):
    write_compiled(home / ".local/bin/uv")
    python = home / "conda/envs/work"
    write(python / "lib/python3.99/os.py", "")
    write_program(python / "bin/python3.99", "echo base")
    write(home / "venv/pyvenv.cfg", "")
    link(home / "venv/bin/python3", python / "bin/python3.99")
    assert await inside("python3.99", home / "venv/bin", home / ".local/bin") == "base"


async def test_pyenv(inside, home):
    root = home / ".pyenv"
    write(root / ".git/config")
    write(root / "version", "3.12.1")
    write_program(root / "versions/3.12.1/bin/python", "echo 3.12.1")
    write_program(root / "libexec/pyenv", f"exec {root}/versions/$(cat {root}/version)/bin/$2")
    write_program(root / "shims/python", f"exec {root}/libexec/pyenv exec python")
    assert await inside("python", root / "shims") == "3.12.1"


async def test_a_venv_without_the_checkout_around_it(inside, home):
    venv = home / "project/.venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)  # noqa: ASYNC221
    write(next(venv.glob("lib/*/site-packages")) / "installed.py", "print('imported')")
    for name in ("pip.conf", "bin/.env", "bin/activate", "bin/postactivate"):
        write(venv / name)
    write(home / "project/.env")
    assert await inside("python -c 'import installed'", venv / "bin") == "imported"


async def test_a_checkout_or_home_with_a_bin_folder_shows_only_that(inside, home, tmp_path):
    for folder in (home / "project", home, tmp_path / "brevi"):
        write_compiled(folder / "bin" / folder.name)
        for name in ("lib/modules/settings.js", "lib/ruby/settings.rb", "pkg/tool/settings.go"):
            write(folder / name)
    write(home / "project/.git/config")
    link(home / "bin/notes", home / ".npmrc")
    folders = [
        home / "project/bin",
        home / "bin",
        home / "project",
        home,
        home.parent,
        tmp_path / "brevi",
        "/",
        ".",
        "",
    ]
    assert await inside(f"project ran; {home.name} ran", *folders) == "ran\nran"


async def test_a_linked_program_comes_without_its_neighbours(inside, home):
    write_compiled(home / "apps/agent/2.0")
    write(home / "apps/agent/login.json")
    link(home / ".local/bin/agent", home / "apps/agent/2.0")
    link(home / ".local/bin/loop", "loop")
    assert await inside("agent agent", home / ".local/bin") == "agent"


@pytest.mark.parametrize("name", ["bin", ".local/bin", "go/bin", ".cargo/bin", ".npm-global/bin", "work/scripts"])
async def test_a_folder_in_the_home_shows_its_compiled_programs_and_nothing_else(inside, home, name):
    folder = home / name
    write_compiled(folder / "tool")
    write_program(folder / "deploy", f"echo {SECRET}")
    write_program(home / "dotfiles/backup", f"echo {SECRET}")
    link(folder / "backup", home / "dotfiles/backup")
    write(folder / ".env")
    write(folder / "old/token")
    write(folder.parent / "lib/node_modules/left/index.js", "")
    write(home / ".local/lib/python3.99/os.py", "")
    assert await inside(f"tool ran; ls -A {folder}", folder) == "ran\ntool"


async def test_outside_a_home_a_script_is_shown_if_every_user_may_read_it(inside, home):
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name, "bin")
        write_program(folder / "shared", "echo shared")
        write_program(folder / "own", "true").chmod(0o700)
        write_program(home / "deploy", f"echo {SECRET}")
        link(folder / "deploy", home / "deploy")
        write(folder / ".env")
        folder.chmod(0o755)
        assert await inside(f"ls -A {folder} || true", folder) == ""
        folder.parent.chmod(0o755)
        assert await inside(f"shared; ls -A {folder}", folder) == "shared\nshared"


async def test_conda(inside, home):
    root = home / "miniforge3"
    write(root / "lib/data", "conda")
    write_program(root / "bin/python", f"cat {root}/lib/data")
    write_program(root / "condabin/conda", f"exec {root}/bin/python")
    for name in ("conda-meta/history", ".condarc", "etc/conda/activate.d/keys.sh"):
        write(root / name)
    assert await inside("conda", root / "condabin") == "conda"


async def test_asdf(inside, home):
    root = home / ".asdf"
    write(home / ".tool-versions", "22")
    write_program(root / "installs/nodejs/22/bin/node", "echo 22")
    write_program(root / "bin/asdf", "exec $ASDF_DATA_DIR/installs/nodejs/$(cat ~/.tool-versions)/bin/node")
    write_program(root / "shims/node", "exec asdf exec node")
    write(home / ".asdfrc")
    assert await inside("node", root / "shims", root / "bin") == "22"


async def test_mise(inside, home):
    data = home / ".local/share/mise"
    write_compiled(home / ".local/bin/mise")
    link(data / "shims/node", home / ".local/bin/mise")
    write_program(data / "installs/node/22.1.0/bin/node", "echo 22")
    link(data / "installs/node/latest", "./22.1.0")
    write(home / ".config/mise/config.toml")
    assert await inside("node $MISE_DATA_DIR; PATH=${PATH#*:} node", data / "shims") == f"{data}\n22"


async def test_the_scripts_of_a_projects_packages(inside, home):
    packages = home / "project/node_modules"
    write(packages / "tool/data", "tool")
    write_program(packages / ".bin/tool", f"cat {packages}/tool/data")
    write(home / "project/.env")
    assert await inside("tool", packages / ".bin") == "tool"


async def test_a_script_is_shown_when_it_is_named_or_is_the_agent(inside, home, tmp_path):
    write_program(home / "bin/lint", "echo lint")
    write_program(home / "bin/deploy", f"echo {SECRET}")
    write_program(home / "dotfiles/claude", "echo agent")
    link(home / "bin/claude", "../dotfiles/claude")
    assert await inside("lint", home / "bin", read_only_paths=["~/bin/lint"]) == "lint"
    bench = Bench(tmp_path, environ={"PATH": f"{home}/bin:/usr/bin"})
    assert await bench.sh(f"claude; ls {home}/bin", programs=[home / "bin/claude"]) == "agent\nclaude"


async def test_an_exec_agent_may_be_a_script_in_the_home(home, tmp_path):
    write_program(home / "bin/my-agent", f"ls -A {home}/bin > /out/seen.txt; touch $1")
    write_program(home / "bin/deploy", f"echo {SECRET}")
    os.environ["PATH"] = f"{home}/bin:{os.environ['PATH']}"
    rig = Rig(tmp_path)
    await rig.complete("MODE=fast my-agent new")
    assert rig.host.artifacts["seen.txt"] == b"my-agent\n"


async def test_read_only_paths(inside, home):
    write(home / "sdk/data", "shown")
    script = f"cat {home}/sdk/data && ! touch {home}/sdk/new"
    assert await inside(script, read_only_paths=["~/sdk"]) == "shown"


@pytest.mark.parametrize(
    ("setting", "reason"), [("~", "holds your keys"), ("/", "holds your keys"), ("~/gone", "no readable")]
)
async def test_read_only_paths_that_are_refused(tmp_path, setting, reason):
    with pytest.raises(SandboxError, match=reason):
        await Bench(tmp_path, read_only_paths=[setting]).sh("true")


async def test_the_workers_ca_bundle_is_offered_to_every_tool(tmp_path, home):
    write(home / "company.pem", "bundle\n")
    bench = Bench(tmp_path, environ={"SSL_CERT_FILE": str(home / "company.pem")})
    script = "cat $SSL_CERT_FILE $NODE_EXTRA_CA_CERTS $REQUESTS_CA_BUNDLE"
    assert await bench.sh(script, egress=Egress()) == "bundle\nbundle\nbundle"
