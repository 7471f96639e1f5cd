"""Each mistake gets one sentence with its fix, and no run is made."""

import socket

import pytest

from tests.cli.shell import Shell
from tests.harness import Host
from tests.repos import git, list_branches, make_repo, write_files

RUN = ("run", "Add a greeting", "--exec", "echo hi > hi.txt")


@pytest.fixture
def brevi(home, tmp_path):
    with Shell(home) as shell:
        repo = make_repo(tmp_path / "app")
        shell.cwd = repo
        yield shell
    assert list_branches(repo) == ["main"]


def refused_before_any_host(brevi, *arguments):
    sentence = brevi.refusal(*arguments)
    assert not (brevi.state / "host.log").exists()
    return sentence


def test_not_a_git_repository(brevi):
    brevi.cwd = brevi.home
    assert "is not in a git repository; go to one" in refused_before_any_host(brevi, *RUN)


def test_an_empty_repository(brevi):
    git(brevi.home, "init", "--quiet", "empty")
    sentence = refused_before_any_host(brevi, *RUN, "--repo", brevi.home / "empty")
    assert "has no commits to start from; make one" in sentence


def test_a_bare_repository(brevi):
    git(brevi.home, "clone", "--quiet", "--bare", brevi.cwd, "bare")
    assert "use a clone" in refused_before_any_host(brevi, *RUN, "--repo", brevi.home / "bare")


def test_no_git(brevi):
    brevi.hide("git")
    assert "git is not installed; install it" in refused_before_any_host(brevi, *RUN)


def test_no_bwrap(brevi):
    brevi.hide("bwrap")
    assert "apt-get install bubblewrap" in brevi.refusal(*RUN, code=1)
    assert brevi.json("runs") == []


def test_a_bwrap_that_cannot_run(brevi):
    script = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n"
    write_files(brevi.hide("bwrap"), {"bwrap": script})
    assert "cannot run (bwrap: setting up uid map: Permission denied); " in brevi.refusal(*RUN, code=1)


@pytest.mark.parametrize("key", ["", "sk-ant-not-real"])
def test_no_agent_cli(brevi, key):
    brevi.hide()
    brevi.env["ANTHROPIC_API_KEY"] = key
    assert "npm install -g @anthropic-ai/claude-code" in refused_before_any_host(brevi, "run", "Add a greeting")


def test_no_credential(brevi):
    sentence = refused_before_any_host(brevi, "run", "Add a greeting", "--agent", "codex")
    assert "run `codex login`, or set OPENAI_API_KEY" in sentence


@pytest.mark.parametrize("arguments", [RUN, ["serve"], ["runs"]], ids=["run", "serve", "through a temporary host"])
def test_a_broken_config_is_named_and_left_as_it_is(brevi, arguments):
    broken = '{\n  "agent": {"command": "claude",}\n}\n'
    write_files(brevi.state, {"config.json": broken})
    assert "config.json is not valid JSON at line 2" in brevi.refusal(*arguments)
    assert (brevi.state / "config.json").read_text() == broken


@pytest.mark.parametrize(
    ("content", "cause"), [("verify = pytest\n", "not valid TOML"), ('verfy = "pytest"\n', "did you mean `verify`?")]
)
def test_a_broken_recipe(brevi, content, cause):
    write_files(brevi.cwd, {"brevi.toml": content})
    assert cause in refused_before_any_host(brevi, *RUN)


def test_a_port_in_use(brevi):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        sentence = brevi.refusal("serve", "--port", port)
    assert port in sentence
    assert "--port" in sentence


def test_a_second_host_leaves_the_first_alone(brevi):
    with Host(brevi.home, local_worker=False) as first:
        assert f"(process {first.process.pid}); stop it" in brevi.refusal("serve", "--port", "0", code=1)
        assert "--no-local-worker" in brevi.refusal(*RUN, code=1)
        assert brevi.json("runs") == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run"], "either as text in quotes or with -f"),
        (["run", " "], "has no title"),
        (["run", "-f", "missing.md"], "Cannot read missing.md"),
        (["run", "Fix", "--agent", "gemini"], "use claude, codex or grok, or --exec"),
        ([*RUN, "--agent", "codex"], "replaces --agent"),
        (["logs", "brevi/t-abc"], "is not an id"),
        (["rnu"], "No such command"),
        (["run", b"caf\xe9"], "Argument 2 is not UTF-8"),
    ],
)
def test_bad_usage(brevi, arguments, cause):
    assert cause in refused_before_any_host(brevi, *arguments)
