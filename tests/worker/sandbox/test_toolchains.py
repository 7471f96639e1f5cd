"""Each installation is laid out as its installer does it, with a credential wherever one is usually kept."""

import subprocess
import sys

import pytest

from brevi_worker.sandbox.spec import Egress, SandboxError
from tests.worker.sandbox.bench import Bench, write_program

SECRET = "a-credential"


def write(path, text=SECRET):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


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
    write_program(node / "bin/node", "echo node")
    write(node / "lib/node_modules/tool/data", "tool")
    write_program(node / "lib/node_modules/tool/bin/cli.js", 'cat "$(dirname "$(realpath "$0")")/../data"')
    link(node / "bin/tool", "../lib/node_modules/tool/bin/cli.js")
    write(node / "etc/npmrc")
    assert await inside("node; tool", node / "bin") == "node\ntool"


async def test_a_version_reached_through_a_linked_folder(inside, home):
    node = home / ".local/share/fnm/node-versions/v22/installation"
    write_program(node / "lib/node_modules/npm/bin/npm-cli.js", "echo npm")
    link(node / "bin/npm", "../lib/node_modules/npm/bin/npm-cli.js")
    link(home / ".local/state/fnm_multishells/1", node)
    assert await inside("npm", home / ".local/state/fnm_multishells/1/bin") == "npm"


async def test_uv_with_its_pythons_and_tools(inside, home):
    data = home / ".local/share/uv"
    write_program(home / ".local/bin/uv", "echo uv")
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
    assert await inside("uv; python3.99; lint", home / ".local/bin") == "uv\npython\npython"


async def test_pyenv(inside, home):
    root = home / ".pyenv"
    write(root / ".git/config")
    write(root / "version", "3.12.1")
    write_program(root / "versions/3.12.1/bin/python", "echo 3.12.1")
    write_program(root / "libexec/pyenv", f"exec {root}/versions/$(cat {root}/version)/bin/$2")
    write_program(root / "shims/python", f"exec {root}/libexec/pyenv exec python")
    assert await inside("python", root / "shims") == "3.12.1"


async def test_rustup(inside, home):
    write_program(
        home / ".cargo/bin/rustup", 'exec "$RUSTUP_HOME/toolchains/$(cat "$RUSTUP_HOME/settings.toml")/bin/cargo"'
    )
    link(home / ".cargo/bin/cargo", "rustup")
    write(home / ".rustup/settings.toml", "stable")
    write_program(home / ".rustup/toolchains/stable/bin/cargo", "echo cargo")
    write(home / ".cargo/credentials.toml")
    assert await inside("cargo", home / ".cargo/bin") == "cargo"


async def test_a_venv_without_the_checkout_around_it(inside, home):
    venv = home / "project/.venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)  # noqa: ASYNC221
    write(next(venv.glob("lib/*/site-packages")) / "installed.py", "print('imported')")
    write(venv / "pip.conf")
    write(home / "project/.env")
    assert await inside("python -c 'import installed'", venv / "bin") == "imported"


async def test_a_checkout_or_home_with_a_bin_folder_shows_only_that(inside, home, tmp_path):
    for folder in (home / "project", home, tmp_path / "brevi"):
        write_program(folder / "bin" / folder.name, "echo ran")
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
    assert await inside(f"project; {home.name}", *folders) == "ran\nran"


async def test_a_linked_program_comes_without_its_neighbours(inside, home):
    write_program(home / "apps/agent/2.0", "echo agent")
    write(home / "apps/agent/login.json")
    link(home / ".local/bin/agent", home / "apps/agent/2.0")
    link(home / ".local/bin/loop", "loop")
    assert await inside("agent", home / ".local/bin") == "agent"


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
