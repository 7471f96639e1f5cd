"""A run whose branch sits on another run's branch, its parent's, instead of on the base."""

from brevi.protocol.base import CommitId, FrozenShape

STACKS_FEATURE = "stacks"  # a worker without it would start from the base, and keep a closed parent's commits


class Parent(FrozenShape):
    """The change that a run sits on. Its ticket may get a later run, which pushes to the same branch."""

    ticket_id: str
    identifier: str
    branch: str
    pr_url: str | None = None


class Stacking(FrozenShape):
    """Where a run that is, or once was, in a stack belongs, and where it has been."""

    parent: Parent | None = None  # unset once it belongs on the base again
    bases: tuple[CommitId, ...] = ()  # that its attempts have built on; the commits up to them are not its own
    followed: tuple[CommitId, ...] = ()  # heads of its parents that it was put on; none moves it twice
    # What has had its one round: each ticket that it was stacked on for a clash, and each head that the base broke.
    clashes: tuple[str, ...] = ()
