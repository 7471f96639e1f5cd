"""Every runner, and the two steps that a check takes through all of them."""

from collections.abc import Mapping
from pathlib import Path

from brevi_worker.proof.runners.cargo import CargoTest
from brevi_worker.proof.runners.ctest import CTest
from brevi_worker.proof.runners.go import GoTest
from brevi_worker.proof.runners.hooked import HookedRunners
from brevi_worker.proof.runners.named_reports import NamedReports
from brevi_worker.proof.runners.nextest import Nextest
from brevi_worker.proof.runners.runner import HOOKS, REPORTS, FinishedCheck, Reading, Request, Runner
from brevi_worker.proof.runners.surefire import Surefire
from brevi_worker.proof.runners.tap_output import Tap
from brevi_worker.sandbox.spec import Bind, shell

RUNNERS: tuple[Runner, ...] = (
    HookedRunners(),
    GoTest(),
    CargoTest(),
    Nextest(),
    CTest(),
    Surefire(),
    NamedReports(),
    Tap(),
)


def binds_for(reports: Path) -> list[Bind]:
    """What a sandbox needs for its checks to report into folders under `reports`."""
    return [Bind(Path(__file__).with_name("hooks"), HOOKS), Bind(reports, REPORTS, writable=True)]


def switch_on(request: Request, env: Mapping[str, str]) -> dict[str, str]:
    """The variables to add to `env`, so that whichever runners the check starts will report."""
    added: dict[str, str] = {}
    for runner in RUNNERS:
        added |= runner.switch_on(request, {**env, **added})
    return added


def argv_for(command: str) -> list[str]:
    """Runs a check as `shell` does, and keeps its results when its scripts set PYTHONPATH or NODE_OPTIONS."""
    return ["/bin/sh", f"{HOOKS}/prepare.sh", *shell(command)]


def read_reports(check: FinishedCheck) -> Reading:
    """Blocks."""
    reading = Reading()
    for runner in RUNNERS:
        runner.read(check, reading)
    return reading
