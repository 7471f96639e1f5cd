"""How a run of the TypeScript brevi enters the lifecycle."""

from brevi.protocol.work.runs import Run
from brevi.rules.lifecycle.draft import Circumstances, RunDraft
from brevi.rules.lifecycle.needs import with_needs
from brevi.rules.lifecycle.state import FINISHED, RunNotes, RunState


def imported_state(run: Run, now: str, *, is_superseded: bool) -> RunState:
    """The state of an imported run. An unfinished one is queued again, unless its ticket has a newer run."""
    draft = RunDraft(RunState(run, RunNotes(is_by_hand=True)), Circumstances(now, has_forge=False))
    if run.status not in FINISHED:
        draft.finish("cancelled")
        if not is_superseded:
            draft.requeue()
    return with_needs(RunState(draft.run, draft.notes))
