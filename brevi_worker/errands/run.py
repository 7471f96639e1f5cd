"""One errand, from its first report to its last."""

from brevi.protocol.errors import BreviError
from brevi.protocol.work.errands import Errand
from brevi.protocol.worker.frames import Patch, RunComplete
from brevi_worker.errands.check import check_base
from brevi_worker.errands.recipe import write_recipe
from brevi_worker.errands.replay import replay_fix, solve_fix
from brevi_worker.errands.train import prove_merge
from brevi_worker.failure import as_failure
from brevi_worker.phases.run import completion_of
from brevi_worker.workspace.job import RunContext
from brevi_worker.workspace.room import watch_room


async def run_errand(context: RunContext, errand: Errand) -> RunComplete:
    """Carry out an errand, and return its last report.

    One that was cut off starts again, with nothing of its earlier lease.
    """
    context.log.status("preparing")
    failure = None
    try:
        context.log.phase("prepare", f"Fetching {context.remote.url}")
        context.disk.throw_away(context.workspace.path)
        context.workspace.path.mkdir(mode=0o700)
        context.held.callback(context.workspace.lock.unlink, missing_ok=True)
        context.held.callback(context.disk.throw_away, context.workspace.path)
        async with watch_room(context):
            await _carry_out(context, errand)
    except (BreviError, OSError) as error:
        failure = as_failure(error)
    return completion_of(context, failure)


async def _carry_out(context: RunContext, errand: Errand) -> None:
    match errand.kind, errand.fix:
        case "replay", str(fix):
            await replay_fix(context, fix)
        case "solve", str(fix):
            await solve_fix(context, fix)
        case "merge", _ if errand.merge:
            await prove_merge(context, errand.merge)
        case "write-recipe", _:
            await write_recipe(context)
        case _:
            report = await check_base(context, is_for_file=errand.kind == "detect")
            context.log.patch(Patch(check_report=report))
