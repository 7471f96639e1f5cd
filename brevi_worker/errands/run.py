"""One errand, from its first report to its last."""

from brevi.protocol.errands import Errand
from brevi.protocol.errors import BreviError
from brevi.protocol.frames import Patch, RunComplete
from brevi_worker.errands.check import check_base
from brevi_worker.errands.recipe import write_recipe
from brevi_worker.errands.replay import replay_fix, solve_fix
from brevi_worker.failure import as_failure
from brevi_worker.phases.run import completion_of
from brevi_worker.workspace.job import Bench


async def run_errand(bench: Bench, errand: Errand) -> RunComplete:
    """An errand that was cut off starts again, so nothing of an earlier lease is used."""
    bench.log.status("preparing")
    failure = None
    try:
        bench.log.phase("prepare", f"Fetching {bench.remote.url}")
        bench.disk.throw_away(bench.workspace.path)
        bench.workspace.path.mkdir(mode=0o700)
        bench.held.callback(bench.workspace.lock.unlink, missing_ok=True)
        bench.held.callback(bench.disk.throw_away, bench.workspace.path)
        await _carry_out(bench, errand)
    except (BreviError, OSError) as error:
        failure = as_failure(error)
    return completion_of(bench, failure)


async def _carry_out(bench: Bench, errand: Errand) -> None:
    match errand.kind, errand.fix:
        case "replay", str(fix):
            await replay_fix(bench, fix)
        case "solve", str(fix):
            await solve_fix(bench, fix)
        case "write-recipe", _:
            await write_recipe(bench)
        case _:
            report = await check_base(bench, is_for_file=errand.kind == "detect")
            bench.log.patch(Patch(check_report=report))
