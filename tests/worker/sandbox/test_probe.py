from brevi.protocol.settings.config import SandboxConfig
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.probe import sandbox_problem
from tests.worker.sandbox.bench import Bench, write_program


async def test_a_working_machine_has_no_problem():
    assert await sandbox_problem() is None


async def test_no_bwrap(tmp_path):
    problem = await sandbox_problem(Sandboxes(SandboxConfig(), tmp_path, {"PATH": str(tmp_path)}))
    assert "apt-get install bubblewrap" in problem


async def test_not_linux(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    assert "only on Linux" in await sandbox_problem()


async def test_bwrap_that_is_installed_but_cannot_run(tmp_path):
    write_program(tmp_path / "bin/bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    sandboxes = Sandboxes(SandboxConfig(), tmp_path / "brevi", {"PATH": str(tmp_path / "bin")})
    assert "needs user namespaces" in await sandbox_problem(sandboxes, sysctl=tmp_path)

    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    problem = await sandbox_problem(sandboxes, sysctl=tmp_path)
    assert "(bwrap: setting up uid map: Permission denied)" in problem
    assert "AppArmor" in problem
    assert "brevi doctor --fix" in problem


async def test_a_bad_setting_is_a_problem_too(tmp_path):
    problem = await sandbox_problem(Bench(tmp_path, read_only_paths=["relative/path"]).sandboxes)
    assert "sandbox.readOnlyPaths names relative/path" in problem
