"""What was detected is tried on the base before it is trusted."""

import io
import zipfile
from dataclasses import replace

import pytest

from brevi.rules.stacks.found import Detection, Project, Way
from brevi_worker.phases.prepare import reading
from brevi_worker.proof import trials
from tests.harness import free_port
from tests.worker.phases.registry import HOST, Registry
from tests.worker.phases.rig import Rig
from tests.worker.proof.projects import PY_BREAK, PY_FIX, PYTEST, Swap, found, prove

CALC = {path: text for path, text in PYTEST.items() if path != "brevi.toml"}
PYTEST_COMMAND = "python -m pytest -q"


@pytest.fixture
def detecting(monkeypatch):
    """Makes detection find these projects, whatever the repository holds."""
    return lambda *projects, **more: monkeypatch.setattr(reading, "detect", lambda *_: Detection([*projects], **more))


def project(*ways, stack="python", folder=""):
    return Project(stack, folder, [replace(way, source="a manifest") for way in ways], [folder] if folder else [])


def commands(proof):
    return [check.command for check in proof.checks]


async def test_a_test_command_that_does_not_work_gives_way_to_the_next(tmp_path, detecting):
    detecting(project(Way([], ["no-such-runner", "python -m unittest", PYTEST_COMMAND, "false"])))
    rig, done = await prove(tmp_path, CALC, PY_FIX)
    assert done.proof.status == "green"
    assert commands(done.proof) == [PYTEST_COMMAND]
    missing, empty = found(done.proof)["dropped"]
    assert missing.startswith("no-such-runner: it fails on the base (")
    assert empty.startswith("python -m unittest: ")

    await rig.complete("cat > /out/prompt.txt; touch new", key="T-2")
    assert f"check your change with `{PYTEST_COMMAND}`".encode() in rig.host.artifacts["prompt.txt"]
    assert "Running the checks on the base" not in rig.host.console


async def test_a_lint_that_fails_on_both_sides_is_dropped_and_named(tmp_path, detecting):
    detecting(project(Way([], [PYTEST_COMMAND], lints=["ruff check --select D100"])))
    rig, done = await prove(tmp_path, CALC, PY_FIX, rounds=3)
    assert done.proof.status == "green"
    assert rig.host.phases.count("implement") == 1
    assert found(done.proof)["dropped"] == ["ruff check --select D100: it fails on both the base and the change"]


async def test_a_lint_that_the_change_breaks_is_kept(tmp_path, detecting):
    detecting(project(Way([], [PYTEST_COMMAND], lints=["ruff check"])))
    _, done = await prove(tmp_path, CALC, {"unused.py": "import os\n"})
    assert found(done.proof)["broken"] == ["ruff check"]


async def test_a_newer_linter_may_object_to_the_old_tests(tmp_path, detecting):
    detecting(project(Way([], [PYTEST_COMMAND], lints=["sh xo"])))
    linter = "! grep -q strict rules || ! grep -q 'add, half' tests/test_calc.py"
    edit = {"rules": "strict", "tests/test_calc.py": Swap("add, half", "half, add")}
    _, done = await prove(tmp_path, CALC | {"xo": linter, "rules": ""}, edit)
    assert [check.exit_code for check in done.proof.old_test_checks] == [1, 0]
    assert done.proof.status == "green"


async def test_with_nothing_left_the_change_is_unverified_unless_it_mends_the_check(tmp_path, detecting):
    detecting(project(Way([], ["test -f mended", "false"], lints=["ruff check"])))
    rig, done = await prove(tmp_path, CALC, PY_BREAK, rounds=3)
    assert done.outcome == "completed"
    assert done.proof.status == "unverified"
    assert rig.host.phases.count("implement") == 1
    assert (await rig.complete("touch mended", key="T-2")).proof.status == "green"


async def test_a_test_command_that_hangs_gives_way(tmp_path, detecting, monkeypatch):
    monkeypatch.setattr(trials, "DETECTED_SILENT_SECONDS", 2)
    detecting(project(Way([], ["sleep 1000", "true"])))
    proof = (await Rig(tmp_path).complete("touch new")).proof
    assert commands(proof) == ["true"]
    assert found(proof)["dropped"] == ["sleep 1000: it hangs on the base"]


async def test_the_few_tests_that_pass_before_a_detected_check_hangs_verify_nothing(tmp_path, detecting, monkeypatch):
    monkeypatch.setattr(trials, "DETECTED_SILENT_SECONDS", 4)
    detecting(project(Way([], [PYTEST_COMMAND])))
    hanging = "import time\n\ndef test_quick():\n    assert True\n\ndef test_endless():\n    time.sleep(1000)\n"
    _, done = await prove(tmp_path, CALC | {"tests/test_a_first.py": hanging}, PY_BREAK)
    assert done.proof.status == "unverified"


async def test_a_set_up_that_fails_gives_way_before_the_agent_starts(tmp_path, detecting):
    detecting(project(Way(["exit 3"], ["false"]), Way(["touch ready"], ["test -f ready"])))
    rig = Rig(tmp_path, {".gitignore": "ready\n"})
    proof = (await rig.complete("test -f ready && touch new")).proof
    assert proof.status == "green"
    assert found(proof)["dropped"] == ["exit 3: it fails on the base"]
    await rig.complete("touch new", key="T-2")
    assert "$ exit 3" not in rig.host.console


async def test_a_set_up_that_needs_a_host_that_is_gone_gives_way_in_each_project(tmp_path, detecting):
    downloads = [f"curl -sf {scheme}://{HOST}:{free_port()}/driver" for scheme in ("http", "https")]
    detecting(*(project(Way([one], ["true"]), Way([f"true {one}"], ["true"])) for one in downloads))
    rig = Rig(tmp_path, private_hosts=[HOST])
    proof = (await rig.complete("touch new")).proof
    assert proof.status == "green"
    assert found(proof)["dropped"] == [f"{one}: it needs a host that is out of reach" for one in downloads]
    await rig.complete("touch new", key="T-2")
    assert "$ curl" not in rig.host.console


async def test_but_with_no_way_around_it_the_run_waits_and_no_project_is_left_out(tmp_path, detecting):
    download = f"curl -sf http://{HOST}:{free_port()}/"
    cut_off = project(Way([download], ["true"]), Way(["exit 3"], ["true"]), Way([f"{download}other"], ["true"]))
    detecting(project(Way([], ["true"]), stack="node"), cut_off)
    assert (await Rig(tmp_path, private_hosts=[HOST]).run("touch new")).error_code == "outage"


async def test_a_host_that_answers_with_an_error_is_waited_for_though_there_is_a_way_around(tmp_path, detecting):
    with Registry() as registry:
        registry.status = 503
        detecting(project(Way([f"curl -sf {registry.url}/driver"], ["true"]), Way(["true"], ["true"])))
        assert (await Rig(tmp_path, private_hosts=[HOST]).run("touch new")).error_code == "outage"


async def test_no_agent_is_paid_on_a_base_that_cannot_be_set_up_and_a_retry_tries_again(tmp_path, detecting):
    detecting(project(Way(["echo first cause; exit 3"], ["true"]), Way(["exit 4"], ["true"])))
    rig = Rig(tmp_path)
    for attempt in (1, 2):
        done = await rig.run("touch new", attempt=attempt)
        assert done.error_code == "setup"
        assert "implement" not in rig.host.phases
        assert "first cause" in done.error
        assert "$ exit 4" in rig.host.console


@pytest.mark.parametrize("broken", [Way(["exit 3"], ["true"]), Way([], ["false"])], ids=["set-up", "tests"])
async def test_one_projects_tests_do_not_verify_a_change_to_another(tmp_path, detecting, broken):
    detecting(project(Way([], ["true"])), project(broken, stack="node"))
    rig = Rig(tmp_path)
    assert (await rig.complete("touch new.py")).proof.status == "green"
    proof = (await rig.complete("touch new.js", key="T-2")).proof
    assert proof.status == "unverified"
    assert proof.summary == "No working check covers the change's node code"


async def test_a_detected_project_is_checked_when_its_own_or_shared_files_change(tmp_path, detecting):
    detecting(project(Way([], ["test -d api"]), folder="api"), project(Way([], ["test -d web"]), folder="web"))
    rig = Rig(tmp_path, {"api/a": "", "web/a": ""})
    assert commands((await rig.complete("touch web/new")).proof) == ["test -d web"]
    assert commands((await rig.complete("touch shared", key="T-2")).proof) == ["test -d api", "test -d web"]


async def test_a_written_check_can_be_limited_to_paths(tmp_path):
    checks = '[{ run = "test -d api", paths = "api/" }, { run = "test -d web", paths = ["web", "**/*.css"] }]'
    rig = Rig(tmp_path, {"brevi.toml": f"verify = {checks}", "api/a": "", "web/a": ""})
    assert commands((await rig.complete("touch api/new")).proof) == ["test -d api"]
    assert commands((await rig.complete("touch top.css", key="T-2")).proof) == ["test -d web"]
    proof = (await rig.complete("touch apiary", key="T-3")).proof
    assert proof.status == "unverified"
    assert proof.checks == []


async def test_detected_services_that_do_not_start_are_left_out(tmp_path, detecting):
    detecting(project(Way([], ["true"])), start=["exit 9"], notes=["CI also uses mysql."])
    proof = (await Rig(tmp_path).complete("touch new")).proof
    assert found(proof) == {"dropped": ["exit 9: these services do not start"], "remark": ["CI also uses mysql."]}


async def test_a_set_up_that_no_file_asks_for_neither_serves_written_checks_nor_stops_a_run(tmp_path, detecting):
    detecting(Project("python", "", [Way(["exit 3"], ["true"])]))
    rig = Rig(tmp_path)
    assert (await rig.complete("touch new.py", repo={"verify": "true"})).proof.status == "green"
    assert "exit 3" not in rig.host.console
    assert (await rig.complete("touch new.py", key="T-2")).proof.status == "unverified"


async def test_a_service_that_is_started_with_docker_is_refused_with_what_to_write(tmp_path):
    compose = "services:\n  db:\n    image: postgres:16\n"
    rig = Rig(tmp_path, {"brevi.toml": 'start = "docker compose up -d db"', "compose.yaml": compose})
    done = await rig.run("touch new")
    assert done.error_code == "setup"
    assert rig.host.phases == ["prepare"]
    assert "postgresql" in done.error


def release(registry, version, source, day):
    """Publishes a version of the package `drifter`, and returns its link."""
    info = f"drifter-{version}.dist-info"
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("drifter.py", source)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: drifter\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    name = f"drifter-{version}-py3-none-any.whl"
    registry.files[f"/{name}"] = wheel.getvalue()
    return f'<a href="/{name}" data-upload-time="{day}T00:00:00Z">{name}</a>'


@pytest.mark.parametrize(("cause", "tries"), [("No matching version", 2), ("Could not resolve host", 1)])
async def test_only_a_set_up_that_may_have_drifted_is_tried_again_by_date(
    tmp_path, detecting, monkeypatch, cause, tries
):
    detecting(project(Way([f"echo {cause}; exit 1"], ["true"])))
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2021-06-01T00:00:00Z")
    rig = Rig(tmp_path)
    await rig.run("touch new")
    assert rig.host.console.count("$ echo") == tries


async def test_dependencies_that_have_drifted_are_installed_as_of_the_bases_date(tmp_path, detecting, monkeypatch):
    setup = ["test -d .venv || uv venv -q", "uv pip install -r requirements.txt"]
    detecting(project(Way(setup, [".venv/bin/python -c 'from drifter import old_name'"])))
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2021-06-01T00:00:00Z")
    rig = Rig(tmp_path, {"requirements.txt": "drifter\n"}, private_hosts=[HOST])
    with Registry() as registry:
        links = release(registry, "1", "old_name = 1", "2020-01-01") + release(registry, "2", "", "2024-01-01")
        registry.files["/simple/drifter/"] = links.encode()
        done = await rig.complete("touch new.py", repo={"env": {"UV_DEFAULT_INDEX": f"{registry.url}/simple"}})
    assert done.proof.status == "green"
    assert found(done.proof) == {
        "remark": ["Dependencies are installed as of 2021-06-02, since today's break the base."]
    }
