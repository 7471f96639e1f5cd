"""One step of one run, as those who react to it see it."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import force_setattr

from brevi.protocol.actors import Actor
from brevi.rules.lifecycle.effects import Effect, ForgetRound
from brevi.rules.lifecycle.events import LifecycleEvent
from brevi.rules.lifecycle.state import RunState

SomeEffect = TypeVar("SomeEffect", bound=Effect)


class Change(Struct, frozen=True):
    """A run before and after one event, with who caused that and the effects that it has.

    An earlier reaction may have changed the run again, so read it afresh before acting on it.
    """

    before: RunState | None  # None for a new run, and so is `event`
    after: RunState
    event: LifecycleEvent | None
    by: Actor
    effects: Sequence[Effect] = ()
    # These follow from the above. Nearly every reaction reads them, so they are worked out once.
    has_new_stage: bool = True
    has_new_status: bool = True

    def __post_init__(self) -> None:
        if self.before:
            force_setattr(self, "has_new_stage", self.before.stage != self.after.stage)
            force_setattr(self, "has_new_status", self.before.run.status != self.after.run.status)

    @property
    def has_begun_anew(self) -> bool:
        """Is the run new, or has it been taken up again after it had finished?"""
        return self.has_new_status and (self.before is None or self.before.is_finished)

    @property
    def has_finished(self) -> bool:
        """Has an attempt ended the run? A follow-up that never began, and leaves the run as it was, is no such end."""
        return self.has_new_status and self.after.is_finished and self.effect(ForgetRound) is None

    def effect(self, kind: type[SomeEffect]) -> SomeEffect | None:
        """The change's first effect of this kind, if it has one."""
        for effect in self.effects:
            if isinstance(effect, kind):
                return effect
        return None
