"""Following a run on a real host."""

import signal

from brevi.cli.host import client
from brevi.cli.host.follow import EventReader, follow
from brevi.cli.host.stop_signals import StopSignals
from brevi.cli.output.progress import ProgressView
from brevi.cli.output.screen import Screen
from tests.harness import Host


class InterruptedOnce(client.Host):
    """Ctrl-C comes between its first request and the reading of the answer."""

    was_interrupted = False

    def receive(self):
        if not self.was_interrupted:
            self.was_interrupted = True
            signal.raise_signal(signal.SIGINT)
        return super().receive()

    def rejoin(self, _seconds):
        raise AssertionError("The host was taken for lost.")


def test_a_signal_between_a_request_and_its_answer_still_cancels_the_run(home):
    with Host(home, {"repos": {"web": {"remote": "ssh://git.test/web"}}}, local_worker=False) as host:
        run_id = host.add_task()
        with InterruptedOnce(host.state) as connection, StopSignals() as stop:
            run = follow(connection, EventReader(connection, run_id), ProgressView(Screen(), brief=True), stop)
    assert run["status"] == "cancelled"
