import json
import signal

from brevi.protocol.settings.config import AgentConfig, Config
from brevi.protocol.v1.tasks import RunOrder
from brevi.protocol.work.errands import ERRANDS_FEATURE, Errand
from brevi.rules.scheduling.labels import LabelChoices
from brevi.rules.scheduling.orders import agent_for, has_any_credential
from brevi.rules.scheduling.placement import RunRequirements, WorkerCandidate, place
from tests.cli.calculator import CHECK, make_calculator, unit_tests
from tests.cli.shell import finish, read_until
from tests.harness import Host, free_port
from tests.repos import git, write_files


def toml(**keys):
    return {"brevi.toml": "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())}


def test_check_sorts_the_failures_and_really_runs_each_time(brevi, tmp_path):
    tests = unit_tests(add="calc.add(1, 2) == 3", half="calc.half(1) == 0.5", odd="calc.half(3) == 1.5")
    repo = make_calculator(tmp_path / "app", {"test_calc.py": tests})
    brevi.cwd = repo
    knock = f"curl -sf --noproxy '' http://127.0.0.1:{free_port()}/ || true"
    write_files(repo, toml(verify=[CHECK, knock], known_failures=["test_half", "test_add"]))

    done = brevi("check", "--json", code=1)

    report = json.loads(done.stdout)
    assert report["commit"] == git(repo, "rev-parse", "HEAD")
    assert report["checks"][0]["tests"] == {"passed": 1, "failed": 2, "skipped": 0}
    assert report["unlistedFailures"]["names"] == ["test_calc.Calc.test_odd"]
    assert report["listedFailures"]["names"] == ["test_calc.Calc.test_half"]
    assert report["listedButPassing"]["names"] == ["test_calc.Calc.test_add"]
    assert "127.0.0.1" in report["refusedHosts"][0]
    assert "1 test that `known_failures` does not list" in done.stderr
    assert "assert calc.half(3) == 1.5" in done.stderr

    write_files(repo, toml(verify=[CHECK, knock], known_failures=["test_half", "test_odd"]))
    shown = brevi("check", "--verbose").stdout
    assert "Ran 3 tests" in shown
    assert "✓ 1 test passes, with 2 known failures" in shown
    assert git(repo, "branch", "--format=%(refname:short)") == "main"


def test_check_names_the_cause_and_the_fix_when_nothing_can_be_proved(brevi, tmp_path):
    repo = make_calculator(tmp_path / "app", toml(setup="no-such-installer", verify=CHECK))
    brevi.cwd = repo
    report = brevi.json("check", code=1)
    [obstacle] = report["obstacles"]
    assert not report["isSetUp"]
    assert obstacle["cause"] == "`no-such-installer` exited with code 127."
    assert "not found" in obstacle["output"]
    assert "`tools`" in obstacle["fix"]

    write_files(repo, toml(setup=[], verify=f"{CHECK} -k nothing"))
    assert "! No test was run" in brevi("check", code=1).stdout
    assert "either KEY or --repo" in brevi.refusal("check", "app", "--repo", ".")
    assert "give --repo PATH" in brevi.refusal("check", ".")
    assert "No repository is configured" in brevi.refusal("check", "app")


def test_ctrl_c_cancels_a_check_that_no_list_shows(brevi, home, tmp_path):
    brevi.cwd = make_calculator(tmp_path / "app", toml(setup=[], verify="sleep 600"))
    with Host(home) as host:
        command = brevi.start("check", "--verbose")
        read_until(command.stdout, "sleep 600")
        assert host.get("/api/status")["runs"].get("running", 0) == 0
        command.send_signal(signal.SIGINT)
        finish(command, code=130)
        assert host.get("/api/status")["leases"] == 0
        assert host.get("/api/runs") == []
        assert host.get("/api/v1/runs")["items"] == []
        assert host.get("/api/dashboard/runs")["runs"] == []
        assert not [event for event in host.get("/api/v1/events")["items"] if event["type"].startswith("run.")]


def test_adding_a_repository_checks_it_and_a_failure_does_not_undo_that(brevi, home, tmp_path):
    sound = make_calculator(tmp_path / "sound", toml(setup=[], verify=CHECK))
    broken = make_calculator(tmp_path / "broken", toml(setup=[], verify="exit 3"))
    with Host(home) as host:
        assert "✓ 1 test passes" in brevi("config", "add-repo", sound).stdout
        added = brevi.json("config", "add-repo", broken)
        assert added["check"]["obstacles"][0]["cause"] == "`exit 3` exited with code 3."
        assert [*host.get("/api/config")["repos"]] == ["sound", "broken"]
        again = brevi.json("check", "broken", code=1)
        assert host.get("/api/checks")["repos"]["broken"]["id"] == again["runId"]


def test_a_script_adds_a_repository_with_no_host_or_no_worker(brevi, home, tmp_path):
    repo = make_calculator(tmp_path / "app")
    assert "`brevi check app`" in brevi("config", "add-repo", repo).stdout
    brevi.await_no_host()
    with Host(home, local_worker=False) as host:
        assert "It is not checked yet" in brevi("config", "add-repo", repo, "--name", "two").stdout
        assert "needs the local worker" in brevi.refusal("check", "two", code=1)
        assert host.get("/api/checks") == {"repos": {}}


def test_a_check_is_dispatched_with_no_credential_and_to_no_worker_that_would_push():
    config = Config(agent=AgentConfig(anthropic_api_key="sk-ant-saved"))
    agent = agent_for(config, RunOrder(errand=Errand(kind="check")), None, LabelChoices())
    assert not has_any_credential(agent)
    old = WorkerCandidate("old", local=True, draining=False, free_slots=1, agent_commands=["exec"])
    assert "too old" in place(RunRequirements("exec", local=False, feature=ERRANDS_FEATURE), [old])
