"""Keeping a fault in one ticket, run or listener from ending anything else."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, ParamSpec

log = logging.getLogger(__name__)

FAULT = "%s met a fault of brevi's own; everything else goes on."

News = ParamSpec("News")


@contextmanager
def contained(what: str, on_fault: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Log any fault in the block, call `on_fault`, and go on after it. `what` names the work: "Queueing ENG-4"."""
    try:
        yield
    except Exception:
        log.exception(FAULT, what)
        on_fault()


def call_contained(callback: Callable[[], object]) -> None:
    """Call `callback`, and log any fault in it. Unlike `contained`, it names the work only after a fault."""
    try:
        callback()
    except Exception:
        log.exception(FAULT, repr(callback))


class Reactions(Generic[News]):
    """The listeners to one kind of change, in the order in which they hear of it.

    A listener may cause another change. The rest hear of the first change before anyone hears of the second, so all
    of them see changes in the order in which those happened.
    """

    def __init__(self) -> None:
        self._listeners: list[Callable[News, object]] = []
        self._untold: deque[tuple[Any, Any]] = deque()  # the arguments of each change; the first is being told

    def add(self, *listeners: Callable[News, object]) -> None:
        self._listeners += listeners

    def tell(self, *args: News.args, **kwargs: News.kwargs) -> None:
        self._untold.append((args, kwargs))
        if len(self._untold) > 1:
            return  # a listener has caused this change, and the call that is telling it will get here
        while self._untold:
            try:
                self._tell_all(*self._untold[0])
            finally:
                self._untold.popleft()

    def _tell_all(self, args: Any, kwargs: Any) -> None:
        for listener in self._listeners:
            try:
                listener(*args, **kwargs)
            except Exception:
                log.exception(FAULT, repr(listener))
