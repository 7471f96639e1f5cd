"""Operating brevi: provisioning through a real OpenSSH server, the chart's pods, and a backup under load."""

import json
import shlex
import shutil
import signal
import socket
import subprocess
import threading
from itertools import count
from pathlib import Path

import pytest

from brevi import __version__
from tests.cli.shell import Shell, finish
from tests.doubles import service_manager
from tests.doubles.service_manager import Service, assert_sound, install_into, read_unit
from tests.harness import Daemon, Host, eventually, free_port
from tests.kubernetes.cluster import busy_cluster
from tests.network import git_daemon
from tests.repos import make_remote, read_file
from tests.sockets import Puppet, frame, line, printed
from tests.sshd import Sshd, fingerprint, make_key, public_key
from tests.wheelhouse import add_newer_release, make_wheelhouse

ODD_NAME = 'it\'s $(touch pwned) "one" %h'
ANY_KEY = "SHA256:" + "A" * 43
# Stands in for npm, whose registry is out of reach. Its arguments start: install --global --prefix DIR --cache DIR
# Like npm, it links to a program inside node_modules. A sandbox would not be shown a loose script.
NPM = """mkdir -p "$4/bin" "$4/lib/node_modules/agent" "$6"; for package; do :; done
printf '#!/bin/sh\\necho %s\\n' "$package" >"$4/lib/node_modules/agent/codex"
chmod +x "$4/lib/node_modules/agent/codex"
ln -s ../lib/node_modules/agent/codex "$4/bin/codex" """


@pytest.fixture
def key(home):
    (home / ".ssh").mkdir()
    return make_key(home / ".ssh/id_ed25519")


@pytest.fixture
def machine(tmp_path, key):
    with Sshd(tmp_path, key) as machine:
        yield machine


@pytest.fixture
def brevi(home):
    with Shell(home) as shell:
        yield shell


@pytest.fixture
def host(home, brevi):
    with Host(home, {"fleet": {"host": "127.0.0.1", "port": free_port()}}, local_worker=False) as host:
        yield host


@pytest.fixture
def origin(tmp_path, host):
    """A repository that the host knows, served as a remote worker needs it."""
    origin, _ = make_remote(tmp_path / "served" / "web.git")
    port = free_port()
    repos = {"web": {"remote": f"git://127.0.0.1:{port}/web.git", "verify": "test -s work.txt"}}
    agent = {"command": "exec", "args": ["{ codex; uv --version; node --version; } > work.txt"]}
    host.stop()
    host.configure(json.loads((host.state / "config.json").read_text()) | {"repos": repos, "agent": agent})
    host.start()
    with git_daemon(origin.parent, port):
        yield origin


def offer_packages(machine):
    wheels = make_wheelhouse(machine.home / "wheels")
    add_newer_release(wheels, "click")
    machine.put_program("npm", NPM)
    machine.variables["UV_FIND_LINKS"] = wheels
    machine.restart()


def arguments(machine, *more):
    return [f"{machine.user}@127.0.0.1", "--port", str(machine.port), "--prefix", str(machine.prefix), *more]


def refusal(host, body, action="provision"):
    response = host.http.post(f"/api/workers/{action}", json=body)
    assert response.is_error, response.text
    return response.json()["error"]


def logs_in(host, body):
    """Uninstalling from an empty folder is the least that can be done once logged in."""
    error = refusal(host, body | {"prefix": "/nonexistent/worker"}, "uninstall")
    assert "No brevi worker is installed in /nonexistent/worker" in error
    return True


def unit_command(machine):
    """What systemd would run, once it has found the unit sound."""
    unit = machine.prefix / "brevi-worker.service"
    assert_sound(unit)
    command, environment = read_unit(unit)
    return ["env", "-i", *(f"{name}={value}" for name, value in environment.items()), *command]


def test_a_machine_is_provisioned_works_is_upgraded_and_is_removed(brevi, host, origin, machine, home):
    offer_packages(machine)
    run_id = host.add_task()  # waiting already, as when a worker is added for want of one
    added = brevi("worker", "add", *arguments(machine, "--name", ODD_NAME, "--concurrency", "3", "--agent", "codex"))
    assert f"Recorded the new ssh-ed25519 host key {fingerprint(machine.host_key)}" in added.stderr
    assert (home / ".ssh/known_hosts").read_text() == f"[127.0.0.1]:{machine.port} {public_key(machine.host_key)}\n"
    assert f"{ODD_NAME} is enrolled, but no systemd runs there" in added.stdout
    assert host.run(run_id)["status"] == "queued"
    assert host.run(run_id)["attempts"] == []
    state = machine.prefix / "home/.brevi"
    assert (state / "worker.json").stat().st_mode & 0o777 == 0o600
    assert not (state / "pairing-token").exists()
    assert "brv_" not in added.stdout + added.stderr + (machine.prefix / "brevi-worker.service").read_text()

    with Daemon(machine.home / "service", [*machine.as_user, *unit_command(machine)]):
        run = host.finished(run_id)
        [worker] = host.online_workers()
    assert run["status"] == "completed"
    assert run["proof"]["status"] == "green"
    codex, uv, node = read_file(origin, run["result"]["branch"], "work.txt").splitlines()
    assert codex == "@openai/codex"
    assert uv[:3] == "uv "
    assert node[0] == "v"
    assert worker["name"] == ODD_NAME
    assert worker["capabilities"]["version"] == __version__
    assert "codex" in worker["capabilities"]["agentCommands"]

    first_release = (machine.prefix / "current").resolve()
    enrolment = (state / "worker.json").read_text()
    request = machine.target | {"prefix": str(machine.prefix), "agents": ["codex"]}
    assert "claude, codex or grok" in host.http.post("/api/workers/provision", json=request | {"agents": ["vi"]}).text
    machine.put_program("npm", "echo no such package; exit 1")
    assert "npm could not install @openai/codex" in refusal(host, request)
    assert list((machine.prefix / "releases").iterdir()) == [first_release]

    upgraded = host.post("/api/workers/provision", request | {"agents": []})
    assert upgraded["ok"] is True
    assert upgraded["workerId"] == worker["id"]
    assert upgraded["hostKey"]["status"] == "known"
    assert "is upgraded" in upgraded["output"]
    assert (machine.prefix / "current").resolve() != first_release
    assert (state / "worker.json").read_text() == enrolment
    with Daemon(machine.home / "service", [*machine.as_user, *shlex.split(upgraded["startCommand"])]) as service:
        [again] = eventually(host.online_workers, describe=lambda: service.log)
        assert again["id"] == worker["id"]
        assert again["capabilities"]["maxConcurrency"] == 3

        assert "add --yes" in brevi.refusal("worker", "uninstall", *arguments(machine))
        assert f"revoked {ODD_NAME}" in brevi("worker", "uninstall", *arguments(machine, "--yes")).stdout
        service.process.wait(30)
    assert host.get("/api/workers")["workers"] == []
    assert not machine.prefix.exists()


def test_a_service_manager_starts_the_worker_and_restarts_it_when_it_is_added_again(brevi, host, machine):
    def add(name):
        return brevi.json("worker", "add", *arguments(machine, "--agent", "none", "--name", name))

    offer_packages(machine)
    shutil.copy(service_manager.__file__, machine.home)
    install_into(machine.bin, machine.home / "service_manager.py")
    try:
        first = add("first")
        assert first["summary"] == "first is enrolled and online."
        assert (machine.home / "lingering").read_text() == machine.user

        second = add("second")
        assert second["summary"] == "second is upgraded and online."
        assert [worker["id"] for worker in host.online_workers()] == [first["workerId"]] == [second["workerId"]]

        Service(machine.home).stop()
        brevi("worker", "revoke", first["workerId"])
        third = add("third")
        assert third["summary"] == "third is enrolled and online."
        assert [worker["id"] for worker in host.online_workers()] == [third["workerId"]] != [first["workerId"]]
        brevi("worker", "uninstall", *arguments(machine, "--yes"))
        assert not Service(machine.home).file.exists()
    finally:
        Service(machine.home).stop()


def test_the_token_lies_in_a_private_file_until_enrolling_ends_even_in_failure(brevi, machine, home):
    offer_packages(machine)
    with socket.create_server(("127.0.0.1", 0)) as dead_end:
        dead_end.settimeout(120)
        url = f"https://127.0.0.1:{dead_end.getsockname()[1]}"
        with Host(home, {"fleet": {"host": "127.0.0.1", "port": free_port(), "publicUrl": url}}, local_worker=False):
            adding = brevi.start("worker", "add", *arguments(machine, "--agent", "none"))
            token_file = machine.prefix / "home/.brevi/pairing-token"
            with dead_end.accept()[0]:
                assert token_file.stat().st_mode & 0o777 == 0o600
                assert token_file.read_text()[:9] == "brv_pair_"
            assert f"Error: This machine cannot reach the host at {url}" in finish(adding, 1).stderr
    assert not token_file.exists()


def test_each_failure_names_its_cause(brevi, host, machine, tmp_path):
    target = machine.target
    stranger = str(make_key(tmp_path / "stranger"))
    assert f"accepted no key for the user {machine.user}" in refusal(host, target | {"identityFile": stranger})
    assert "Cannot use your SSH key" in refusal(host, target | {"identityFile": str(tmp_path / "machine/sshd_config")})
    assert "no key file" in refusal(host, target | {"identityFile": f"{stranger}.gone"})
    assert "Connection refused" in refusal(host, target | {"port": free_port()})
    assert "sudo is not installed" in refusal(host, target)
    machine.put_program("sudo", "echo 'sudo: a password is required' >&2; exit 1")
    assert "cannot use sudo (sudo: a password is required)" in refusal(host, target)
    assert "holds files that are not brevi's" in refusal(host, target | {"prefix": str(machine.home)})
    assert "No brevi worker" in refusal(host, target | {"prefix": str(machine.home)}, "uninstall")
    (machine.bin / "bwrap").unlink()
    failed = brevi("worker", "add", *arguments(machine, "--agent", "none"), code=1)
    assert "Error: This machine lacks bubblewrap" in failed.stderr
    assert host.get("/api/workers")["workers"] == []


def test_bad_requests_are_refused_before_anything_is_dialled(home):
    with Host(home, local_worker=False) as host:
        target = {"host": "127.0.0.1", "port": free_port()}
        assert "fleet listener is off" in refusal(host, target)
        for field, value in [
            ("host", "-oProxyCommand=x"),
            ("host", "a,*"),
            ("user", "a b"),
            ("port", 0),
            ("name", "a\nb"),
            ("prefix", "relative"),
            ("prefix", "/"),
            ("prefix", "/a/../b"),
            ("prefix", "/a$b"),
            ("hostKey", "MD5:00"),
            ("prefx", "/a"),
        ]:
            assert refusal(host, target | {field: value}).startswith(f"{field}: ")


def test_a_new_host_key_can_be_confirmed_and_a_changed_one_is_refused(host, machine, home):
    known_hosts = home / ".ssh/known_hosts"
    first = fingerprint(machine.host_key)
    seen = host.post("/api/workers/host-key", machine.target)
    assert seen["fingerprint"] == first
    assert seen["status"] == "new"
    assert f"is {first}, not {ANY_KEY}" in refusal(host, machine.target | {"hostKey": ANY_KEY})
    assert not known_hosts.exists()
    assert "Accepted publickey" not in machine.log

    assert logs_in(host, machine.target | {"hostKey": first})
    subprocess.run(["ssh-keygen", "-q", "-H", "-f", known_hosts], check=True, capture_output=True)
    recorded = known_hosts.read_text()
    assert host.post("/api/workers/host-key", machine.target)["status"] == "known"
    assert f"not {ANY_KEY}" in refusal(host, machine.target | {"hostKey": ANY_KEY})

    for kind in ("ed25519", "ecdsa"):
        machine.host_key = machine.own(make_key(machine.home / kind, kind))
        machine.restart()
        for confirmed in ({}, {"hostKey": fingerprint(machine.host_key)}):
            assert "has changed" in refusal(host, machine.target | confirmed)
        assert "Accepted publickey" not in machine.log
    assert known_hosts.read_text() == recorded


def test_a_certified_host_is_trusted_by_its_authority_or_else_by_its_key(host, machine, home, tmp_path):
    authority = make_key(tmp_path / "authority")
    known_hosts = home / ".ssh/known_hosts"
    sign = ["ssh-keygen", "-q", "-s", authority, "-h", "-I", "box", "-n", "127.0.0.1", f"{machine.host_key}.pub"]
    subprocess.run(sign, check=True)
    machine.settings.append(f"HostCertificate {machine.host_key}-cert.pub")
    machine.restart()
    assert host.post("/api/workers/host-key", machine.target)["status"] == "new"
    known_hosts.write_text(f"@cert-authority * {public_key(authority)}\n")
    assert host.post("/api/workers/host-key", machine.target)["status"] == "known"
    known_hosts.write_text(f"@revoked * {public_key(machine.host_key)}\n")
    assert "revoked" in refusal(host, machine.target)


def test_the_ssh_config_and_the_commands_agent_are_used(brevi, host, machine, key, home, tmp_path):
    (home / ".ssh/config").write_text(
        "Host box\n IdentityFile ~/.ssh/missing\n"
        f"Host *\n IdentityFile ~/.ssh/id_ed25519\n User {machine.user}\n"
        f" HostName 127.0.0.1\n Port {machine.port}\n ForwardAgent yes\n"
        "Host box\n HostKeyAlias the-box\n UserKnownHostsFile ~/.ssh/boxes\n"
        "Host gate\n UserKnownHostsFile ~/.ssh/boxes\n HostKeyAlias the-box\n"
        "Host jumped\n ProxyJump gate\n"
        f"Host proxied\n ProxyCommand ssh -F none -i {key} -o UserKnownHostsFile={home}/.ssh/known_hosts"
        " -p %p -W %h:%p %r@%h\n"
    )
    assert logs_in(host, {"host": "box"})
    assert (home / ".ssh/boxes").read_text() == f"the-box {public_key(machine.host_key)}\n"
    assert logs_in(host, {"host": "jumped"})
    assert logs_in(host, {"host": "proxied"})

    agent = brevi.env["SSH_AUTH_SOCK"] = str(tmp_path / "a")
    with Daemon(tmp_path / "agent", ["ssh-agent", "-D", "-a", agent]):
        eventually(Path(agent).exists)
        subprocess.run(["ssh-add", "-q", key], env=brevi.env, check=True)
        subprocess.run(["ssh-keygen", "-q", "-p", "-P", "", "-N", "locked", "-f", key], check=True, capture_output=True)
        assert "load it with `ssh-add`" in refusal(host, {"host": "box"})
        machine.put_program("uname", 'echo "agent=${SSH_AUTH_SOCK:-none}"')
        assert "this machine runs agent=none" in brevi("worker", "add", "box", code=1).stderr


@pytest.mark.parametrize("stopped", ["command", "host"])
def test_stopping_either_side_stops_the_installer(brevi, host, machine, stopped):
    noted = machine.home / "installer"
    machine.put_program("uv", f'echo $$ "$PWD" >{noted}.new; mv {noted}.new {noted}; exec sleep 600')
    adding = brevi.start("worker", "add", *arguments(machine, "--agent", "none"))
    eventually(lambda: noted.exists() or adding.poll() is not None)
    assert noted.exists(), adding.stderr.read()
    pid, stage = noted.read_text().split()
    assert "already at work" in refusal(host, machine.target)
    if stopped == "command":
        adding.send_signal(signal.SIGINT)
        finish(adding, 130)
        eventually(lambda: "sudo is not installed" in refusal(host, machine.target))
    else:
        assert host.stop() == 0
        assert "The host stopped" in finish(adding, 1).stderr
    eventually(lambda: not Path(f"/proc/{pid}/cwd").exists() and not Path(stage).exists())
    eventually(lambda: not list((machine.prefix / "releases").iterdir()))
    assert "Traceback" not in host.log


def test_the_charts_workers_join_drain_and_leave_with_no_run_lost(tmp_path):
    def states():
        return {worker["name"]: worker["state"] for worker in host.get("/api/workers")["workers"]}

    def worker_at(run_id):
        return host.wait_for(run_id, lambda run: run["status"] == "running")["sandbox"]["workerId"]

    with busy_cluster(tmp_path) as (cluster, host):
        assert cluster.host_is_live() is True
        assert cluster.wanted_pods() == 0
        first, second, third = runs = [host.add_task() for _ in range(3)]
        assert cluster.wanted_pods() == 3
        with cluster.worker("drained") as drained:
            drained_id = worker_at(first)
            with cluster.worker("killed") as killed:
                killed_id = worker_at(second)
                drained.process.send_signal(signal.SIGTERM)
                eventually(lambda: states()["drained"] == "draining")
                assert cluster.wanted_pods() == 2
                assert host.run(first)["status"] == "running"

                killed.kill()
                host.kill()
                assert not cluster.host_is_live()
                host.start()
                killed.start()  # as the kubelet restarts a container: on the same volumes
                (cluster.gate / "open").touch()
                ended = [host.finished(run_id) for run_id in runs]
                assert drained.process.wait(30) == 0
                assert cluster.wanted_pods() == 0
                assert killed.stop() == 0
        eventually(lambda: not states())
        assert "Interrupted" not in host.console(first) + host.console(third)
    assert [(run["status"], run["proof"]["status"]) for run in ended] == [("completed", "green")] * 3
    assert [run["sandbox"]["workerId"] for run in ended] == [drained_id, killed_id, killed_id]
    told = [entry for entry in map(json.loads, drained.log.splitlines()) if entry.get("run_id") == first]
    assert [(entry["message"].split()[-1], entry["worker_id"]) for entry in told] == [
        ("started", drained_id),
        ("completed", drained_id),
    ]


def test_a_backup_taken_under_load_restores_to_a_working_host(brevi, home, tmp_path):
    def pour():
        for first in count(1, 20):
            worker.send({"type": "batch", "frames": [line(lease, seq, str(seq)) for seq in range(first, first + 20)]})
            host.add_task()
            if stop.is_set():
                return

    config = {"repos": {"web": {"remote": "ssh://git.test/web"}}, "agent": {"command": "exec", "args": ["true"]}}
    with Host(home, config, local_worker=False) as host:
        worker = Puppet(host)
        finished = host.add_task()
        lease = worker.take()
        artifact = {"name": "a.txt", "type": "log", "size": 2}
        worker.send(frame(lease, "run-artifact", seq=1, artifact=artifact, data="aGk="))
        worker.complete(lease, 2)
        busy = host.add_task()
        stop = threading.Event()
        lease = worker.take()
        loader = threading.Thread(target=pour)
        loader.start()
        try:
            eventually(lambda: printed(host, busy))
            saved = brevi.json("backup", str(tmp_path))
        finally:
            stop.set()
            loader.join()
    assert Path(saved["file"]).stat().st_mode & 0o777 == 0o600

    restored = Host(tmp_path / "new", local_worker=False)
    Shell(restored.home)("restore", saved["file"])
    with restored:
        assert len(restored.get("/api/runs")) == saved["runs"] > 2
        assert restored.http.get(f"/api/runs/{finished}/artifacts/a.txt").text == "hi"
        lines = printed(restored, busy)
        assert lines == [str(seq) for seq in range(1, max(len(lines), 20) + 1)]
        returning = Puppet(restored, worker.auth, leases=[lease])
        assert returning.until("lease-lost")["leaseId"] == lease["id"]
        returning.complete(returning.take())
        assert restored.run(busy)["status"] == "completed"
