"""Errands: runs that answer a question about a repository. They have no ticket, push nothing, and are in no list."""

from typing import Literal, Self

from pydantic import model_validator

from brevi.protocol.base import CommitId, Shape

ERRANDS_FEATURE = "errands"  # a worker without it would take an errand for a ticket, and push
ERRAND_PREFIX = "errand-"  # of the ticket id that stands in for a ticket

ErrandKind = Literal[
    "replay",  # apply a past fix to its parent, and prove it
]


class Errand(Shape):
    kind: ErrandKind
    fix: CommitId | None = None  # the past fix, whose parent is the base

    @property
    def needs_agent(self) -> bool:
        return False

    @model_validator(mode="after")
    def _require_fix(self) -> Self:
        if self.kind == "replay" and self.fix is None:
            raise ValueError(f"a {self.kind} needs the commit of its `fix`")
        return self
