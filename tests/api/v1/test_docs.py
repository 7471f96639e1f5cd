"""The examples in docs/api.md, run as they are written."""

import re
import subprocess
import sys

import pytest
from standardwebhooks.webhooks import WebhookVerificationError

from brevi.protocol.v1.scopes import SCOPES
from tests.api.agents import ok, subscriber
from tests.harness import Host, eventually
from tests.isolation import ROOT
from tests.repos import make_remote, read_file

MANUAL = (ROOT / "docs/api.md").read_text()


def examples(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", MANUAL, re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """With a real worker."""
    remote, _ = make_remote(tmp_path_factory.mktemp("repos") / "web.git")
    config = {
        "repos": {"web": {"remote": str(remote), "verify": "test -s hi.txt"}},
        "agent": {"command": "exec", "args": ["echo hello > hi.txt"]},
        "sandbox": {"privateHosts": ["127.0.0.1"]},
    }
    with Host(tmp_path_factory.mktemp("host"), config) as running:
        running.remote = remote
        yield running


def run_to_a_verified_branch(host, *steps):
    script = "\n".join(steps).replace("http://127.0.0.1:4400", host.url)
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=host.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    status, proof, branch = done.stdout.splitlines()[0].split()
    assert status == "completed"
    assert proof == "green"
    assert read_file(host.remote, branch, "hi.txt") == "hello"
    assert "\n+hello\n" in done.stdout
    return done.stdout


def test_the_curl_examples_get_a_verified_branch_and_close_its_task(host):
    printed = run_to_a_verified_branch(host, *examples("sh"))
    assert printed.endswith(host.http.get("/api/v1/tasks?status=done&fields=title,updated_at").text)
    assert len(host.get("/api/v1/tasks?status=done")["items"]) == 1


def test_the_python_example_gets_a_verified_branch(host, tmp_path):
    (tmp_path / "example.py").write_text(examples("python")[0])
    run_to_a_verified_branch(host, examples("sh")[0], f"{sys.executable} {tmp_path}/example.py")


def test_the_webhook_example_verifies_a_delivery(host, agent):
    http = agent(host)
    example = {}
    exec(examples("python")[1], example)
    with subscriber() as target:
        hook = ok(http.post("webhooks", json={"url": target.url, "events": ["task.created"]}), 201)
        task = ok(http.post("tasks", json={"title": "Held", "status": "blocked"}), 201)
        [delivery] = eventually(lambda: target.received)
        ok(http.delete(f"webhooks/{hook['id']}"))
    assert example["event_in"](delivery.body, delivery.headers, hook["secret"])["data"]["task_id"] == task["id"]
    with pytest.raises(WebhookVerificationError):
        example["event_in"](delivery.body + b" ", delivery.headers, hook["secret"])


def test_the_manual_has_every_scope():
    assert [scope for scope in SCOPES if f"`{scope}`" not in MANUAL] == []
