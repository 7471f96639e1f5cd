"""Errors that come out of nurseries."""

import pytest
import trio

from brevi.protocol.errors import InvalidError
from brevi.system.groups import first_error, ungrouped


def test_the_first_error_is_found_at_any_depth():
    error = ValueError("first")
    assert first_error(ExceptionGroup("outer", [ExceptionGroup("inner", [error]), KeyError()])) is error
    assert first_error(error) is error


async def test_a_lone_failure_comes_out_of_nested_nurseries_with_its_own_context():
    async def fail():
        async with trio.open_nursery():
            try:
                raise KeyError("the reason")
            except KeyError:
                raise ValueError("the failure") from None

    with pytest.raises(ValueError, match="the failure") as raised, ungrouped():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(fail)
    assert isinstance(raised.value.__context__, KeyError)


def test_of_several_expected_failures_the_first_comes_out():
    with pytest.raises(InvalidError, match="first"), ungrouped():
        raise ExceptionGroup("both", [InvalidError("first"), OSError("second")])


def test_a_bug_is_not_hidden_behind_an_expected_failure():
    with pytest.RaisesGroup(InvalidError, KeyError), ungrouped():
        raise ExceptionGroup("both", [InvalidError("expected"), KeyError("a bug")])


async def test_a_cancel_passes_through():
    with trio.CancelScope() as scope, ungrouped():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(trio.sleep_forever)
            scope.cancel()
    assert scope.cancelled_caught
