import json
import os
import pty
import re
import termios

import httpx

from brevi.cli.host.locate import live_address
from tests.cli.shell import finish, read_until
from tests.doubles.github import GithubDouble
from tests.doubles.linear import LinearDouble
from tests.doubles.model_keys import ModelKeysDouble
from tests.doubles.wrangler import FakeWrangler
from tests.harness import Host, eventually, free_port
from tests.logins import saved


def test_connect_uses_the_callers_environment_and_takes_keys_unseen(brevi, home):
    wrangler = FakeWrangler(home)
    brevi.env["PATH"] = str(wrangler.program.parent)
    with ModelKeysDouble() as models, GithubDouble() as github:
        github.oauth.interval = 0
        config = {
            "agent": models.settings,
            "github": github.settings | {"token": ""},
            "connect": {"githubClientId": github.oauth.client_id},
        }
        hosts_own = {"PATH": brevi.env["PATH"], "ANTHROPIC_API_KEY": "hunter-good-host"}
        with Host(home, config, local_worker=False, env=hosts_own) as host:
            assert "brevi connect claude --key" in brevi.refusal("connect", "anthropic", code=1)
            brevi.env["ANTHROPIC_API_KEY"] = "hunter-good-mine"
            assert brevi("connect", "claude").stdout == "Claude: Connected with ANTHROPIC_API_KEY\n"
            assert saved(host)["agent"]["anthropicApiKey"] == "hunter-good-mine"

            assert "hunter" not in brevi.refusal("connect", "codex", "--key", "hunter-good")
            rejected = brevi("connect", "codex", "--key", stdin="hunter-bad\n", code=1)
            assert rejected.stderr == "Error: OpenAI rejected this credential.\n"
            assert "Nothing was entered" in brevi.refusal("connect", "claude", "--key")

            keyboard, terminal = pty.openpty()
            typing = brevi.start("connect", "codex", stdin=terminal, start_new_session=True)
            eventually(lambda: not termios.tcgetattr(terminal)[3] & termios.ECHO)
            os.write(keyboard, b"hunter-good-typed\n")
            assert "hunter" not in str(finish(typing, stdin=None))
            assert saved(host)["agent"]["codexApiKey"] == "hunter-good-typed"
            os.close(keyboard), os.close(terminal)

            device = brevi.start("connect", "github")
            github.oauth.decide(re.search(r"code (\S+)", read_until(device.stderr, "Enter the code"))[1])
            assert finish(device).stdout == f"GitHub: Connected as {github.viewer}\n"

            assert "brevi-evidence" in brevi("connect", "r2").stdout
            brevi("connect", "claude", "--disconnect")
            connected = [name for name, status in brevi.json("connect").items() if status["state"] == "connected"]
            assert connected == ["github", "codex", "r2"]


def test_linear_returns_to_the_configured_port_with_no_host_running(brevi):
    port = free_port()
    with LinearDouble() as linear:
        brevi.state.mkdir()
        config = {"linear": linear.settings | {"apiKey": ""}, "connect": {"linearClientId": linear.oauth.client_id}}
        (brevi.state / "config.json").write_text(json.dumps(config | {"server": {"port": port}}))
        command = brevi.start("connect", "linear")
        url = read_until(command.stderr, linear.url).splitlines()[-1]
        assert httpx.URL(url).params["redirect_uri"] == f"http://localhost:{port}/api/connect/linear/callback"
        assert live_address(brevi.state).temporary
        assert "Linear is connected" in httpx.get(url, follow_redirects=True).text
        assert finish(command).stdout.startswith("Linear: Connected as ")
        assert linear.oauth.accepts(saved(brevi)["linear"]["apiKey"])
