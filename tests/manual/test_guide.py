"""Every command of the README and the guide, as it is written there.

Gitea, Claude Code, sshd and the sandboxes are real.
The model, GitHub, the OpenID provider, the chat and systemd are doubles.
"""

import json
import re
import subprocess
from contextlib import ExitStack

import pytest

from brevi.rules.recipes import parse_recipe
from tests.cli.shell import Shell
from tests.doubles import service_manager
from tests.doubles.gitea import GiteaSite
from tests.doubles.inboxes import Webhook
from tests.doubles.model_server import ModelServer, Say
from tests.doubles.model_server import Shell as AgentRuns
from tests.doubles.oidc import CLIENT_SECRET, OidcDouble
from tests.harness import Daemon, eventually, free_port
from tests.isolation import ROOT, scratch_environment
from tests.manual.reader import Reader, assert_shown_as_printed, blocks, commands
from tests.repos import commit, git, make_repo, write_files
from tests.sshd import Sshd, make_key
from tests.team import Team

README = "README.md"
GUIDE = "docs/guide.md"
# The README's short tour repeats commands of the guide, which are run once.
COMMANDS = [line for line in commands(README) if line not in commands(GUIDE)] + commands(GUIDE)
SMALL_TEST = "tests/rules/test_backoff.py"
# In shell, so that there is nothing to download. Its tests print TAP.
PROJECT = {
    "Makefile": "test:\n\t@sh tests/dates.sh\n",
    "dates.sh": "parse() { echo \"$1\" | sed 's|[-]|,|'; }\n",
    "tests/dates.sh": """. ./dates.sh
count=0
trap 'echo "1..$count"; exit ${failed:-0}' EXIT
check() {
    count=$((count + 1))
    if [ "$(parse "$2")" = 1,2 ]; then echo "ok $count - $1"; else echo "not ok $count - $1"; failed=1; fi
}
check dashes 1-2
""",
}
PAST_FIX = {
    "dates.sh": PROJECT["dates.sh"].replace("[-]", "[- ]"),
    "tests/dates.sh": PROJECT["tests/dates.sh"] + "check spaces '1 2'\n",
}


def turn(command):
    """One turn of the agent, in which it runs this."""
    return [AgentRuns(command), Say("Done.")]


def accept(name, separator):
    """The agent's command that has the parser take one more separator, with a test."""
    return f"sed -i 's|]|{separator}]|' dates.sh && echo 'check {name} 1{separator}2' >> tests/dates.sh"


AGENT_TURNS = [
    *turn(accept("slashes", "/")),
    *turn(accept("dots", ".")),
    *turn("echo 'Does the day or the month come first?' > /out/question.md"),
    *turn(accept("underscores", "_")),
    *turn("echo 'Add a module of errors.' > /out/plan.md"),
    *turn("echo 'bad_date() { echo $1 is no date; }' > errors.sh"),
]


class KeyCheckingModel(ModelServer):
    """It also lists its models, which is how `brevi connect` checks a key."""

    def __init__(self, steps):
        super().__init__(steps)

        class Handler(self.RequestHandlerClass):
            def do_GET(self):  # noqa: N802 - the name that http.server calls
                self._send_head(200, {"content-type": "application/json", "content-length": 12})
                self.wfile.write(b'{"data": []}')

        self.RequestHandlerClass = Handler


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def gitea():
    with GiteaSite() as site:
        yield site


@pytest.fixture
def project(home, gitea):
    """A repository on Gitea with one past fix and no recipe, and the reader's checkout of it."""
    checkout = make_repo(home / "code/app", PROJECT)
    commit(checkout, PAST_FIX, "Fix spaces in dates")
    repo = gitea.add_repo()
    git(checkout, "remote", "add", "origin", f"{repo.url}.git")
    git(checkout, "config", "http.extraHeader", f"Authorization: token {gitea.token}")
    git(checkout, "push", "--set-upstream", "origin", "main")
    return repo


@pytest.fixture
def machine(home, tmp_path):
    """What `deploy@build-1` leads to."""
    (home / ".ssh").mkdir()
    machine = Sshd(tmp_path, make_key(home / ".ssh/id_ed25519"))
    machine.variables["UV_FIND_LINKS"] = machine.home / "wheels"
    # The reader's brevi is the one in .venv, and asks for the versions that it has, whichever run this test.
    python = ROOT / ".venv/bin/python"
    subprocess.run([python, "-m", "tests.wheelhouse", machine.home / "wheels"], cwd=ROOT, check=True)
    (machine.bin / "python3").unlink()
    (machine.bin / "python3").symlink_to(python.resolve())
    (home / ".ssh/config").write_text(f"Host build-1\n  HostName 127.0.0.1\n  Port {machine.port}\n")
    with machine:
        yield machine


def test_a_newcomer_gets_from_the_demo_to_a_team(home, tmp_path, cleanup, gitea, github, project, machine):
    model = cleanup.enter_context(KeyCheckingModel(AGENT_TURNS))
    provider = cleanup.enter_context(OidcDouble())
    chat = cleanup.enter_context(Webhook())
    brevi = cleanup.enter_context(Shell(home))  # for looking on, and for stopping the last host
    team = Team(None, provider, free_port(), cleanup)
    addresses = {
        "agent": {"anthropicBaseUrl": model.url},
        "github": github.settings | {"token": ""},
        "server": {"port": free_port()},
        "fleet": {"port": free_port()},
        "team": {"port": team.port},
    }
    brevi.state.mkdir(mode=0o700)
    (brevi.state / "config.json").write_text(json.dumps(addresses))
    (tmp_path / "bin").mkdir()
    service_manager.install_into(tmp_path / "bin")
    environment = scratch_environment(home)
    environment["PATH"] = f"{tmp_path / 'bin'}:{environment['PATH']}"
    examples = {
        "https://git.example.com": gitea.url,
        "https://brevi.example.com": team.url,
        "https://id.example.com": provider.url,
        "0.0.0.0": "127.0.0.1",
        "deploy@": f"{machine.user}@",
        "GH-12": "GITEA-1",
    }
    reader = Reader(COMMANDS, environment, tmp_path, examples)

    # The whole suite cannot run inside itself.
    assert " passed" in reader.type("scripts/test", more=f"{SMALL_TEST} -q -p no:cacheprovider")

    write_files(home, {".gitconfig": "[commit]\ngpgsign = true\n"})  # with no key, which must not stop the demo
    demo = reader.type("scripts/run demo")
    write_files(home, {".gitconfig": None})
    assert "The proof is red" in demo
    assert_shown_as_printed(README, demo)
    reader.type("brevi connect claude", secret="sk-ant-api-key")
    assert "1 of 1" in reader.type("brevi replay")

    first_run = reader.type("brevi run")
    assert_shown_as_printed(GUIDE, first_run)
    examples["T-4K2M9Q"] = re.search(r"T-\w{6}", first_run)[0]
    examples["t-4k2m9q"] = examples["T-4K2M9Q"].lower()
    assert "+check slashes" in reader.type("brevi diff")
    reader.type("git push")
    assert "[- /.]" in project.read("main", "dates.sh")

    reader.type("brevi connect github", secret=github.token)
    reader.type("brevi connect gitea", secret=gitea.token)
    serve = reader.take("brevi serve")
    issue = project.add_issue("Read dates with underscores")  # beforehand, so that the first poll finds it
    with Daemon(home, ["bash", "-c", f"exec {serve}"], reader.environment) as host:
        eventually(lambda: "come first?" in str(issue.comments), 120, lambda: host.log)
        assert "Dashboard: http" in host.log
        assert "GITEA-1" in reader.type("brevi runs")
        reader.type("brevi steer")
        [pull] = project.pulls
        assert not pull.fields["draft"]
        assert "1 test fails without the change and passes with it" in pull.fields["body"]

        examples["T-7HX3PD"] = re.search(r"T-\w{6}", reader.type("brevi task add"))[0]
        assert "Add a module of errors." in reader.type("brevi logs")
        train = reader.type("brevi train")
        assert "GITEA-1" in train
        assert examples["T-7HX3PD"] in train

    reader.type("brevi notify add", secret=chat.url)
    reader.type("brevi notify test")
    assert chat.posts

    reader.type("brevi config set team.oidcClientSecret", secret=CLIENT_SECRET)
    assert f"people can sign in at {team.url}" in reader.type("brevi doctor")
    invitation = re.search(r"#invitation=(\S+)", reader.type("brevi user add"))[1]
    ada = team.visitor()
    ada.sign_in("ada", invitation=invitation)
    assert ada.role() == "admin"
    examples["brv_agent_…"] = re.search(r"brv_agent_\S+", reader.type("brevi token create"))[0]
    assert "GITEA-1" in reader.type("BREVI_REMOTE=")

    # That machine has neither sudo nor a registry of npm.
    reader.type("brevi worker add", more=f"--prefix '{machine.prefix}' --agent none --name build-1")
    assert "build-1" in reader.type("brevi worker list")
    reader.finish()
    assert model.steps == []


@pytest.mark.parametrize("page", [README, GUIDE])
def test_a_command_that_a_sentence_names_is_also_run(page):
    named = re.findall(r"`((?:brevi|scripts/\w+|git|uv) [^`]+)`", (ROOT / page).read_text())
    assert [command for command in named if command not in COMMANDS] == []


def test_the_guides_recipe_is_valid():
    [lines] = blocks(GUIDE, "toml")
    assert parse_recipe("\n".join(lines).encode(), GUIDE).verify
