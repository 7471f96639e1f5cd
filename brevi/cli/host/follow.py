"""Reading a run's events from the host as they come, across restarts of the host."""

import contextlib
from collections.abc import Iterator
from typing import Any

from brevi.cli.host.client import Host, HostLostError, route
from brevi.cli.host.patience import Patience
from brevi.cli.host.runs import FINISHED, RUNS
from brevi.cli.host.stop_signals import RequestInterrupted, StopSignals
from brevi.cli.output.progress import ProgressView
from brevi.protocol.documents import Json
from brevi.protocol.errors import UnavailableError

PAGE = 1000
POLL_SECONDS = 1  # also how often the clock on the status row moves
RESTART_SECONDS = 15


class EventReader:
    """A place in one run's history. Each read goes on from where the last one stopped."""

    def __init__(self, host: Host, run_id: str, *, is_errand: bool = False) -> None:
        self.is_errand = is_errand
        self._host = host
        self.run_id = run_id
        self._read = 0

    def next_page(self, *, wait: int | None = None, stop: StopSignals | None = None) -> list[Json]:
        """The events after those already read. With `wait`, the host waits that many seconds for one."""
        path = route(RUNS, self.run_id, "events", after=self._read, limit=PAGE, wait=wait)
        page: list[Json] = _get(self._host, path, stop)
        self._read += len(page)
        return page

    def so_far(self) -> Iterator[Json]:
        """Every event that has happened and has not been read."""
        while page := self.next_page():
            yield from page

    def skip_history(self) -> None:
        """Pass over what has happened already, such as earlier attempts."""
        self._read = self._host.get(route("/api/dashboard/runs", self.run_id, "activity", before=1))["total"]


def follow(host: Host, reader: EventReader, progress: ProgressView, stop: StopSignals | None = None) -> Json:
    """Show events until the run has finished or waits for a person or for its sub-tasks.

    With `stop` the run is this command's own: a signal cancels it, and the command's patience has a limit.
    """
    temporary = host.temporary
    patience = Patience(host, is_errand=reader.is_errand)
    while True:
        try:
            if stop:
                stop.cancel_if_asked(host, reader.run_id, progress)
            if run := _advance(host, reader, progress, stop, patience):
                return run
        except RequestInterrupted:
            host.hang_up()  # the request's answer may still be on its way
        except HostLostError as error:
            progress.flush()
            if temporary or not host.rejoin(RESTART_SECONDS):
                if reader.is_errand:
                    raise UnavailableError("The host stopped before the answer came; try again.") from error
                fix = f"`brevi retry -f {reader.run_id}`" if temporary else "`brevi serve`"
                raise UnavailableError(
                    f"The host stopped before the run ended; take it up again with {fix}."
                ) from error


def _get(host: Host, path: str, stop: StopSignals | None) -> Any:
    """A GET that a signal may cut short."""
    with stop.waking() if stop else contextlib.nullcontext():
        return host.get(path)


def _advance(
    host: Host, reader: EventReader, progress: ProgressView, stop: StopSignals | None, patience: Patience
) -> Json | None:
    """Show the next page of events. Returns the run once there is no more to follow."""
    page = reader.next_page(wait=POLL_SECONDS, stop=stop)
    for event in page:
        progress.show(event)
    # A final status may be an earlier attempt's, so only the run itself can say that it is over.
    if not page or page[-1].get("status") in (*FINISHED, "waiting"):
        run: Json = _get(host, route(RUNS, reader.run_id), stop)
        if run["status"] in FINISHED or "awaiting" in run or "checklist" in run:
            for event in reader.so_far():
                progress.show(event)
            progress.flush()
            return run
        if host.temporary and run.get("wait", {}).get("kind") == "host":
            # Staying connected would keep the temporary host alive, and so keep the real one from starting.
            progress.flush()
            raise UnavailableError("This run is waiting for a host; start `brevi serve`, then follow it again.")
        progress.show_delay(run)
        if stop and (farewell := patience.why_give_up(run)):
            progress.flush()
            raise UnavailableError(farewell)
    progress.tick()
    return None
