"""Real programs of the worker's, which need more than their own files to work in a sandbox."""

import os
import pwd
import shutil
import ssl
import subprocess
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pytest
import trio
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from brevi_worker.sandbox.spec import Egress, shell
from tests.repos import write_files
from tests.worker.phases.rig import Rig, recipe
from tests.worker.proxy.test_egress import Names
from tests.worker.sandbox.bench import Bench, write_program
from tests.worker.toolchains.channel import Channel
from tests.worker.toolchains.rig import ToolRig

HOST = "repository.local.test"
QUICK_JVM = {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
FETCH = """
public class Fetch {
    public static void main(String[] urls) {
        for (String url : urls) {
            try {
                System.out.println(new String(new java.net.URL(url).openStream().readAllBytes()));
            } catch (Exception error) {
                System.out.println("refused");
            }
        }
    }
}
"""
PARENT = "<groupId>sample</groupId><artifactId>parent</artifactId><version>1</version>"
PARENT_POM = f"<project><modelVersion>4.0.0</modelVersion>{PARENT}<packaging>pom</packaging></project>"
POM = """<project><modelVersion>4.0.0</modelVersion><parent>{parent}</parent><artifactId>child</artifactId>
<repositories><repository><id>central</id><url>{url}</url></repository></repositories></project>"""


async def test_a_program_that_needs_a_terminal_type_finds_one(tmp_path):
    script = "python3 -c 'import curses; curses.setupterm(); print(curses.tigetnum(\"colors\"))'"
    assert await Bench(tmp_path).sh(script) == "256"


async def test_a_failed_set_up_quotes_the_cause_rather_than_the_last_line(tmp_path, npm, channel):
    manifest = '{"name": "app", "version": "1.0.0", "engines": {"node": ">=99"}}'
    files = recipe(tools=[], setup="npm install --engine-strict --offline") | {"package.json": manifest}
    done = await Rig(tmp_path, files, tools_channel_url=channel.url).run("true")
    assert 'Required: {"node":">=99"}' in done.error


async def test_yarn_is_told_of_the_proxy_in_its_own_variables(tmp_path):
    script = '[ "$YARN_HTTP_PROXY $YARN_HTTPS_PROXY" = "$HTTP_PROXY $HTTPS_PROXY" ] && echo "$YARN_HTTPS_PROXY"'
    assert await Bench(tmp_path).sh(script, egress=Egress()) == "http://127.0.0.1:3128"


async def test_debians_chromium_renders_a_page(tmp_path):
    bench = Bench(tmp_path)
    (bench.workspace / "page.html").write_text("<script>document.write(6 * 7)</script>")
    assert "42" in await bench.sh("chromium --headless --disable-gpu --dump-dom page.html")


async def test_go_as_a_link_to_a_conda_go(tmp_path, home):
    """conda-forge's Go is built without a path to its GOROOT, and finds it from where the program really is."""
    goroot = Path("/usr/bin/go").resolve().parent.parent
    prefix = home / "envs/go"
    write_files(prefix, {"conda-meta/history": ""})
    (prefix / "go/bin").mkdir(parents=True)
    shutil.copy(goroot / "bin/go", prefix / "go/bin")
    shutil.copytree(goroot / "pkg/tool", prefix / "go/pkg/tool", copy_function=lambda _, copy: Path(copy).touch())
    (prefix / "go/src").mkdir()
    for link, target in {prefix / "bin/go": "../go/bin/go", home / "bin/go": prefix / "bin/go"}.items():
        link.parent.mkdir()
        link.symlink_to(target)
    bench = Bench(tmp_path, environ={"PATH": f"{home}/bin:/usr/bin"})
    assert await bench.sh("go env GOROOT; ls -d $(go env GOROOT)/src") == f"{prefix}/go\n{prefix}/go/src"


@pytest.fixture
def rustup(home):
    """The real rustup in the home, with the system's Rust as its one toolchain."""
    users_programs = Path(pwd.getpwuid(os.getuid()).pw_dir, ".cargo/bin")
    program = shutil.which("rustup", path=f"/usr/bin:{users_programs}")
    if program is None:
        pytest.skip("rustup is not installed")
    programs = home / ".cargo/bin"
    toolchain = home / f".rustup/toolchains/stable-{os.uname().machine}-unknown-linux-gnu"
    for folder in (programs, toolchain / "bin", toolchain / "lib"):
        folder.mkdir(parents=True)
    shutil.copy(program, programs)
    for name in ("cargo", "rustc"):
        (programs / name).symlink_to("rustup")
    (toolchain / "bin/cargo").symlink_to("/usr/bin/cargo")
    (toolchain / "lib/rustlib").symlink_to("/usr/lib/rustlib")
    write_program(toolchain / "bin/rustc", f'exec /usr/bin/rustc --sysroot {toolchain} "$@"')
    settings = f'version = "12"\ndefault_toolchain = "{toolchain.name}"\n'
    write_files(home, {".rustup/settings.toml": settings, ".cargo/credentials.toml": "a-credential"})
    os.environ["PATH"] = f"{programs}:{os.environ['PATH']}"
    return programs


@pytest.mark.parametrize("has_run_outside", [False, True])
async def test_rust_from_rustup(tmp_path, rustup, has_run_outside):
    if has_run_outside:  # which makes rustup's other folders
        await trio.run_process([rustup / "cargo", "--version"], cwd=tmp_path, stdout=subprocess.DEVNULL)
    # This home lies in /tmp, which is writable inside. The folders above a real one's mounts are not.
    script = f"chmod a-w $RUSTUP_HOME && test ! -e {rustup}/../credentials.toml && command -v cargo"
    script += " && cargo new -q app && cd app && cargo run -q"
    assert await Bench(tmp_path).sh(script) == f"{rustup}/cargo\nHello, world!"


async def test_rustup_does_not_try_to_download_the_toolchain_that_a_file_names(tmp_path, rustup, channel):
    rig = ToolRig(tmp_path, channel.url, {"rust-toolchain.toml": '[toolchain]\nchannel = "1.2.0"\n'})
    said = await rig.sh("cargo +stable --version >&2 && cargo --version", detected={"rust": "1.2.0"})
    assert said.startswith("cargo 1.")


async def test_a_shim_does_not_fail_on_a_patch_release_that_it_lacks(tmp_path, home, channel):
    real = write_program(
        home / ".pyenv/versions/3.9.7/bin/python3", "case $2 in *sys.*) echo $0;; *) echo 3.9.7;; esac"
    )
    write_program(home / ".pyenv/shims/python3", f'[ ! -e .python-version ] && exec {real} "$@"')
    os.environ["PATH"] = f"{home}/.pyenv/shims:{os.environ['PATH']}"
    rig = ToolRig(tmp_path, channel.url, {".python-version": "3.9.2\n"})
    assert await rig.sh("python3", detected={"python": "3.9"}) == "3.9.7"


def write_certificate(folder, host):
    """The files of a self-signed certificate, and of its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, host)])
    valid = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2999, 1, 1, tzinfo=UTC))
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *valid)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
    pem = serialization.Encoding.PEM
    (folder / "ca.pem").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "key.pem").write_bytes(secret)
    return folder / "ca.pem", folder / "key.pem"


def server_context(certificate, key):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    return context


class LastingNames(Names):
    """Knows a name however often it is asked."""

    async def getaddrinfo(self, *arguments):
        self.asked.clear()
        return await super().getaddrinfo(*arguments)


@pytest.fixture
async def https_url(nursery, tmp_path):
    """A server whose certificate only the worker's SSL_CERT_FILE vouches for. Every path has the parent POM."""

    async def serve(stream):
        try:
            request = await stream.receive_some()
            status = "404 Not Found" if b".pom." in request else "200 OK"  # it has no checksums
            head = f"HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {len(PARENT_POM)}\r\n\r\n"
            await stream.send_all((head + PARENT_POM).encode())
            await stream.aclose()
        except trio.BrokenResourceError:
            return

    certificate, key = write_certificate(tmp_path, HOST)
    os.environ["SSL_CERT_FILE"] = str(certificate)
    context = server_context(certificate, key)
    trio.socket.set_custom_hostname_resolver(LastingNames())
    listeners = await nursery.start(partial(trio.serve_ssl_over_tcp, serve, 0, context, host="127.0.0.1"))
    return f"https://{HOST}:{listeners[0].transport_listener.socket.getsockname()[1]}"


async def test_a_jvm_uses_the_proxy_and_the_workers_certificates(tmp_path, https_url):
    bench = Bench(tmp_path, private_hosts=[HOST])
    write_files(bench.workspace, {"Fetch.java": FETCH})
    egress = Egress([HOST])
    said = await bench.sh(f"java Fetch.java {https_url} https://other.local.test", egress=egress, env=QUICK_JVM)
    assert said == f"{PARENT_POM}\nrefused"
    assert list(egress.refused) == ["other.local.test"]


async def test_the_installer_trusts_the_workers_certificates(tmp_path):
    certificate, key = write_certificate(tmp_path, "localhost")
    os.environ["SSL_CERT_FILE"] = str(certificate)
    channel = Channel("127.0.0.1")
    channel.socket = server_context(certificate, key).wrap_socket(channel.socket, server_side=True)
    channel.add("widget", "1.0")
    with channel:
        rig = ToolRig(tmp_path, f"https://localhost:{channel.server_port}")
        assert await rig.sh("widget", written={"widget": ""}) == "widget 1.0"


async def test_maven_downloads_over_https(tmp_path, https_url):
    bench = Bench(tmp_path, private_hosts=[HOST])
    write_files(bench.workspace, {"pom.xml": POM.format(parent=PARENT, url=https_url)})
    done = await bench.sandboxes.capture(bench.spec(egress=Egress([HOST]), env=QUICK_JVM), shell("mvn -B validate"))
    assert b"BUILD SUCCESS" in done.stdout
