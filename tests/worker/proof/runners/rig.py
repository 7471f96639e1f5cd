"""One check in a real sandbox, with every runner switched on."""

import secrets

from brevi.protocol.settings.config import SandboxConfig
from brevi_worker.proof.runners.registry import argv_for, binds_for, read_reports, switch_on
from brevi_worker.proof.runners.runner import REPORTS, FinishedCheck, Request
from brevi_worker.sandbox.launcher import Sandboxes
from brevi_worker.sandbox.spec import SandboxSpec
from tests.repos import write_files


class Checked:
    def __init__(self, exit_code, output, reading):
        self.exit_code = exit_code
        self.output = output
        self.reading = reading
        self.by_id = {result.id: result for result in reading.results}
        self.outcomes = {result.id: result.outcome for result in reading.results}


async def run_check(folder, files, command, *, only_files=None, reports=(), env=None, read_only_paths=()):
    """Writes `files` into the tree under `folder`, which a later call finds as this one left it."""
    name = secrets.token_hex(4)
    tree = folder / "tree"
    tree.mkdir(exist_ok=True)
    write_files(tree, files)
    report_folder = folder / "reports" / name
    report_folder.mkdir(parents=True)
    sandboxes = Sandboxes(SandboxConfig(read_only_paths=[*map(str, read_only_paths)]), folder / "worker")
    usual = {"CI": "true", "GOFLAGS": "-vet=off"}  # with an empty cache, vetting is most of a `go test`
    spec = SandboxSpec(workspace=tree, env=usual | (env or {}), binds=binds_for(folder / "reports"))
    printed = bytearray()

    async def keep(chunk):
        printed.extend(chunk)

    output = folder / f"{name}.log"
    async with sandboxes.open(spec) as sandbox:
        output.touch()
        started_ns = output.stat().st_ctime_ns
        added = switch_on(Request(f"{REPORTS}/{name}", only_files), sandbox.env)
        exit_code = await sandbox.run(argv_for(command), stdout=keep, env=added)
    output.write_bytes(printed)
    reading = read_reports(FinishedCheck(report_folder, tree, output, started_ns, reports))
    return Checked(exit_code, printed.decode(errors="replace"), reading)
