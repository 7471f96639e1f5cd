"""The checks, and the rounds of feedback."""

from brevi.protocol.settings.config import AgentConfig
from tests.doubles.model_server import ModelServer, Say, Shell
from tests.repos import git, push_commit, read_file
from tests.worker.phases.rig import BRANCH, Rig, recipe

COUNT_TURNS = "echo turn >> turns"


async def test_a_failure_goes_back_to_the_same_conversation(tmp_path):
    rig = Rig(tmp_path, recipe(verify="if grep -q wrong a.txt; then echo expected-$((6*7)); exit 1; fi"))
    steps = [Shell("echo wrong > a.txt"), Say("First try"), Shell("echo right > a.txt"), Say("Second try")]
    with ModelServer(steps) as server:
        done = await rig.complete(AgentConfig(anthropic_api_key="sk-ant-api-test", anthropic_base_url=server.url))
    assert "First try" in server.requests[2].text
    assert "expected-42" in server.requests[2].text
    assert [proof.status for proof in rig.host.patched("proof")] == ["red", "green"]
    assert len(set(rig.host.patched("agent_session_id"))) == 1
    assert [cost.label for cost in done.costs] == ["implement", "fix 1"]
    assert git(rig.remote, "log", "--format=%s", f"main..{BRANCH}") == "Fix the failed checks\nDo the thing"
    assert done.result.summary == "Do the thing\n\nFirst try"


async def test_rounds_are_capped_and_the_red_branch_stays(tmp_path):
    rig = Rig(tmp_path, recipe(verify=["true", "test ! -f turns || { echo it broke; exit 7; }"]))
    done = await rig.run(COUNT_TURNS, rounds=2)
    assert done.outcome == "failed"
    assert done.error_code == "red"
    assert done.proof.status == "red"
    assert read_file(rig.remote, BRANCH, "turns").split() == ["turn"] * 3
    assert done.proof.commit == done.result.commit == rig.head()
    assert [(check.exit_code, check.red_on_base) for check in done.proof.checks] == [(0, None), (7, None)]
    assert rig.host.artifacts[done.proof.checks[1].log].count(b"it broke\n[exit code 7]") == 2
    assert rig.host.console.count("Trying once more") == 3
    assert rig.bundles() == []


async def test_a_check_with_no_results_must_pass_even_if_it_is_red_on_the_base(tmp_path):
    rig = Rig(tmp_path, recipe(verify="false"))
    done = await rig.run("touch new; cat > /out/prompt.txt")
    assert done.error_code == "red-on-base"
    assert done.proof.checks[0].red_on_base is True
    assert b"It fails on the base too" in rig.host.artifacts["prompt.txt"]
    assert rig.host.phases.count("implement") == 2  # the second turn changed nothing


async def test_with_nothing_to_run_the_change_is_not_verified(tmp_path):
    rig = Rig(tmp_path)
    done = await rig.complete("touch new")
    assert done.proof.status == "unverified"
    assert done.proof.checks == []
    assert "not verified" in rig.host.console


async def test_edits_to_tests_are_pointed_out(tmp_path):
    rig = Rig(tmp_path, recipe(verify="true") | {"tests/old.py": "", "src/a.spec.ts": "", "src/latest.py": ""})
    done = await rig.complete("rm tests/old.py; echo x | tee src/a.spec.ts src/latest.py contest.go b_test.go")
    assert done.proof.edited_tests == ["b_test.go", "src/a.spec.ts", "tests/old.py"]


async def test_edits_to_what_the_checks_run_are_pointed_out(tmp_path):
    files = recipe(setup=[], verify="test -s a.txt && sh ./check.sh") | {"check.sh": "", "package.json": "{}"}
    rig = Rig(tmp_path, files)
    done = await rig.complete("""echo '#' | tee a.txt check.sh brevi.toml; echo '{"version": "2"}' > package.json""")
    assert done.proof.edited_config == ["brevi.toml", "check.sh"]
    assert done.proof.edited_tests is None
    done = await rig.complete("""echo '{"scripts": {"test": "true"}}' > package.json""", key="T-2")
    assert done.proof.edited_config == ["package.json"]


async def test_the_agent_cannot_replace_a_checks_log(tmp_path):
    rig = Rig(tmp_path, recipe(verify="echo honest; false"))
    forge = "c=$(cat /workspace/commit); echo forged > /out/verify-1-$c-1.log"
    tell = {"verify": lambda: (rig.workspace() / "agent/tree/commit").write_text(rig.head()[:8])}
    done = await rig.run(f"touch new; test ! -f commit || {{ {forge}; rm commit; }}", at=tell)
    log = done.proof.checks[0].log
    assert b"honest" in rig.host.artifacts[log]
    assert rig.host.artifacts[f"out0__{log}"] == b"forged\n"


async def test_a_change_that_breaks_set_up_is_red_and_the_agent_is_told(tmp_path):
    rig = Rig(tmp_path, recipe(setup="test ! -f broken", verify="true"))
    done = await rig.complete("touch new; if grep -q 'exited with code 1'; then rm broken; else touch broken; fi")
    red, green = rig.host.patched("proof")
    assert red.status == "red"
    assert red.checks[0].command == "test ! -f broken"
    assert green == done.proof


async def test_a_check_that_goes_silent_is_stopped(tmp_path):
    rig = Rig(tmp_path, recipe(verify="sleep 1000"))
    shorten = {"checkpoint": lambda: setattr(rig.settings, "stall_minutes", 0.002)}
    done = await rig.run("touch new", rounds=0, at=shorten)
    assert done.proof.checks[0].exit_code == 124
    assert b"sandbox.stallMinutes" in rig.host.artifacts[done.proof.checks[0].log]


async def test_config_json_wins_over_brevi_toml_which_wins_over_detection(tmp_path):
    rig = Rig(tmp_path, {"Makefile": "test:\n\ttrue\n"})
    await rig.run("touch new", rounds=0)
    assert "using what was detected: `make test`" in rig.host.console
    push_commit(rig.clone, "main", recipe(verify="echo toml"))
    assert (await rig.complete("touch new", key="T-2")).proof.checks[0].command == "echo toml"
    done = await rig.complete("touch new", key="T-3", repo={"verify": "echo json"})
    assert [check.command for check in done.proof.checks] == ["echo json"]


async def test_a_broken_brevi_toml_stops_the_run_before_the_agent(tmp_path):
    rig = Rig(tmp_path, {"brevi.toml": 'verfy = "true"'})
    done = await rig.run("touch new")
    assert done.error_code == "recipe"
    assert rig.host.phases == ["prepare"]
    assert "did you mean `verify`" in done.error
