"""A run's events, told as they happen."""

import re
import sys
from collections import deque
from typing import TYPE_CHECKING

from brevi.cli.output.screen import Screen, StyledText, one_line
from brevi.cli.output.waits import describe_delay
from brevi.cli.output.words import count, duration, seconds_between
from brevi.protocol.documents import Json

if TYPE_CHECKING:
    from brevi.protocol.work.steps import Step

# Of each stretch of a command's output, the brief view shows the end. An `exec` agent's output is the
# only sign of what it does, so its start is shown too, as it comes.
TAIL_LINES = 12
AGENT_HEAD_LINES = 200
BRIEF_STEP_CHARS = 300

_TIMING = re.compile(r"\b\d{1,9}(\.\d{1,9})? ?m?s\b")
_PHASES = {"setup": "Set up"}


class ProgressView:
    """Tells a run's events on a screen. The `brief` view cuts long output down to its end, and each step to a row."""

    def __init__(self, screen: Screen, *, brief: bool) -> None:
        self.screen = screen
        self._brief = brief
        self._phase = ""
        self._phase_start: str | None = None
        self._thinking = False
        self._reason = ""
        self._last_system_line = ""
        self._output_lines = 0
        self._held_back = 0
        self._tail: deque[str] = deque(maxlen=TAIL_LINES)
        self._last_tail = ""

    def show(self, event: Json) -> None:
        if event["type"] == "status":
            self._reason = ""  # the run has moved on
        match event["type"]:
            case "log" if event["stream"] != "system":
                self._output(event["text"], _mark(event))
            case "log":
                self._system(event)
            case "agent":
                self._agent(event)
            case "thinking":
                self._thinking = event["phase"] == "started"
            case "limit":
                self._note(event["limit"]["message"])
            case "attempt" if event["number"] > 1:
                self.flush()
                self.screen.line((f"Attempt {event['number']}", "bold"))
            case "status" if event["status"] in ("queued", "waiting"):
                self._phase = event["status"]
                self._phase_start = event["ts"]

    def show_delay(self, run: Json) -> None:
        """Say, once, why nothing is happening."""
        reason = describe_delay(run)
        # The host also logs each new reason why a pull request has to wait, and that line may just have been shown.
        forge_reason = run.get("wait", {}).get("reason")
        was_logged = forge_reason is not None and forge_reason in self._last_system_line
        if reason and reason != self._reason and not was_logged:
            self._note(reason)
        self._reason = reason

    def tick(self) -> None:
        """Redraw the status row: the phase, its time so far and what is happening, or else why the run waits."""
        if not self._phase_start:
            return
        elapsed = duration(seconds_between(self._phase_start))
        if self._reason:
            self.screen.status(f"  {elapsed}  {one_line(self._reason)}")
            return
        last_output = one_line(self._tail[-1]) if self._tail else ""
        self.screen.status(f"  {_title(self._phase)} {elapsed}  {'thinking' if self._thinking else last_output}")

    def flush(self) -> None:
        """End the current stretch of output."""
        if self._tail:
            self._show_tail()
        self._tail.clear()
        self._output_lines = 0
        self._held_back = 0
        self.screen.clear_status()

    def _show_tail(self) -> None:
        # A failed check is tried twice, and mostly says the same both times but for its timings.
        gist = _TIMING.sub("", "\n".join(self._tail))
        if gist == self._last_tail and len(self._tail) > 1:
            self._output_line("(ends as before)")
            return
        self._last_tail = gist
        if skipped := self._held_back - len(self._tail):
            self._output_line(f"… {count(skipped, 'more line')} in `brevi logs`")
        for line in self._tail:
            self._output_line(line)

    def _system(self, event: Json) -> None:
        self.flush()
        if phase := event.get("phase"):
            self._phase = phase
            self._phase_start = event["ts"]
            self._thinking = False
            self._last_tail = ""
            self.screen.line(("● ", "accent"), (_title(phase), "bold"))
        self._last_system_line = event["text"]
        self.screen.paragraph("  ", event["text"])

    def _note(self, text: str) -> None:
        self.flush()
        self.screen.paragraph("  ", text, "warn")

    def _output(self, text: str, mark: str) -> None:
        """Show a command's output, or in the brief view hold it back until its end is known."""
        if mark and self._brief:
            return  # the candidates' lines, mixed together, would bury how each one fares
        head = AGENT_HEAD_LINES if self._phase == "implement" else 0
        for raw in text.split("\n"):
            line = raw.rstrip("\r").rpartition("\r")[2]  # a progress bar redraws itself; its last state is enough
            self._output_lines += 1
            if not self._brief or self._output_lines <= head:
                self._output_line(mark + line)
            elif line.strip():
                self._held_back += 1
                self._tail.append(line)

    def _output_line(self, line: str) -> None:
        write = self.screen.clipped if self._brief else self.screen.line
        write(("  │ ", "dim"), (line, "dim" if self._brief else ""))

    def _agent(self, event: Json) -> None:
        from brevi.rules.activity import steps_of  # it loads every adapter, which most commands never need

        for step in steps_of(event):
            self._step(step, _mark(event))

    def _step(self, step: "Step", mark: str) -> None:
        """Show what the agent says, what it does and what goes wrong, but not its thoughts or its tools' output."""
        indent = f"  {mark}{'  ' if step.delegated else ''}"
        if step.kind == "say" and self._brief and self._phase == "plan":  # the plan itself is shown at the end
            self._step_row((f"{indent}» ", "accent"), step.text)
        elif step.kind == "say":
            self.flush()
            self.screen.paragraph((f"{indent}» ", "accent"), step.text.strip())
        elif step.kind == "call":
            self._step_row((f"{indent}{step.verb or 'Call'} ", "accent"), step.text)
        elif step.kind == "problem":
            self._step_row((f"{indent}! ", "warn"), step.text)
        if step.failed:
            reason = _gist(step.text) if step.kind == "result" else ""
            self._step_row((f"{indent}! ", "warn"), reason or "That failed")

    def _step_row(self, lead: StyledText, text: str) -> None:
        self.flush()
        if self._brief:
            self.screen.clipped(lead, _shorten(text))
        else:
            self.screen.paragraph(lead, text.strip())


class StatusRow(ProgressView):
    """The quietest view: only what is happening now, on a terminal's last row, and why a run has to wait."""

    def __init__(self, screen: Screen, label: str) -> None:
        super().__init__(screen, brief=True)
        self._label = label
        self._doing = "Starting"
        self._started: str | None = None

    def show(self, event: Json) -> None:
        self._started = self._started or event["ts"]
        if event["type"] == "log" and event["stream"] == "system":
            self._doing = one_line(event["text"])

    def tick(self) -> None:
        if self._started:
            self.screen.status(f"{self._label}  {duration(seconds_between(self._started))}  {self._doing}")


def _mark(event: Json) -> str:
    """The prefix that says which of a race's candidates an event is from."""
    return f"[{event['candidate']}] " if "candidate" in event else ""


def _title(phase: str) -> str:
    return _PHASES.get(phase, phase.capitalize())


def _gist(output: str) -> str:
    """A failed tool's output in one line: the first names the failure, and the last usually sums it up."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    return ": ".join(lines[:1] + lines[1:][-1:])


def _shorten(text: str) -> str:
    first = text.strip().partition("\n")[0][:BRIEF_STEP_CHARS]
    return first if first == text.strip() else f"{first} …"


def progress_screen(*, as_json: bool) -> Screen:
    """The screen for a followed run.

    It is optional: a terminal that hangs up must not keep a cancel from being sent.
    """
    return Screen(sys.stderr if as_json else sys.stdout, optional=True)
