"""Getting the error that matters out of the exception groups that nurseries raise."""

from collections.abc import Iterator
from contextlib import contextmanager

import trio

from brevi.protocol.errors import BreviError


def errors_in(error: BaseException) -> list[BaseException]:
    """The errors in a group and in the groups within it, in order. Any other error stands for itself."""
    if isinstance(error, BaseExceptionGroup):
        return [leaf for member in error.exceptions for leaf in errors_in(member)]
    return [error]


def first_error(error: BaseException) -> BaseException:
    """The first error in a group, or the error itself if it is no group."""
    return errors_in(error)[0]


@contextmanager
def ungrouped() -> Iterator[None]:
    """Let a failure in the block's nurseries come out as itself, so that a plain `except` catches it.

    Of several failures the first comes out, provided that all are of the kinds that brevi reports in a sentence.
    Otherwise the group stays whole, so that no bug is hidden.
    """
    try:
        yield
    except BaseExceptionGroup as group:
        failures = [error for error in errors_in(group) if not isinstance(error, trio.Cancelled)]
        are_all_expected = all(isinstance(error, BreviError | OSError) for error in failures)
        if not failures or (len(failures) > 1 and not are_all_expected):
            raise
        first = failures[0]
        own_context = first.__context__
        try:
            raise first
        finally:
            first.__context__ = own_context  # raising it here made the group its context
