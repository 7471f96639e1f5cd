"""What the host must do after a step, beyond storing the run."""

from msgspec import Struct

from brevi.protocol.work.pull_records import Round


class Note(Struct, frozen=True):
    """Add a line to the run's history."""

    text: str


class NoteAction(Struct, frozen=True):
    """Add a line that names who did this, unless that is the operator."""

    text: str  # a sentence that "by ..." can follow, with no full stop


class NoteSteering(Struct, frozen=True):
    """Add a person's message to the run's history."""

    text: str


class BeginAttempt(Struct, frozen=True):
    """Mark the start of an attempt in the run's history."""

    number: int


class StopWorker(Struct, frozen=True):
    """Tell the run's worker to stop."""


class SendSteering(Struct, frozen=True):
    """Pass the newest steering on to the run's worker."""


class WritePull(Struct, frozen=True):
    """Bring the run's pull request up to date, or open it."""


class ForgetRound(Struct, frozen=True):
    """A follow-up was cancelled before it began, and the run is as it was before."""

    round: Round | None  # unset for a run with no pull request


Effect = Note | NoteAction | NoteSteering | BeginAttempt | StopWorker | SendSteering | WritePull | ForgetRound
