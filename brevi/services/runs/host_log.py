"""What the host's own log says of runs. Their output is in their histories, and never here."""

import logging

from brevi.protocol.work.runs import RunStatus
from brevi.rules.lifecycle.change import Change

log = logging.getLogger(__name__)

_ROUTINE: tuple[RunStatus, ...] = ("queued", "running", "finalizing")


def log_status(change: Change) -> None:
    """Log a run's new status. The routine steps of a first attempt are logged only for debugging."""
    if not change.has_new_status:
        return
    run = change.after.run
    is_requeued = run.status == "queued" and run.attempts
    level = logging.DEBUG if run.status in _ROUTINE and not is_requeued else logging.INFO
    if log.isEnabledFor(level):
        cause = f" ({run.error_code})" if run.error_code else ""
        ids = {"run_id": run.id, "worker_id": run.sandbox.worker_id}
        log.log(level, "%s: %s%s", run.ticket.identifier, run.status, cause, extra=ids)
