"""What a runner reports of one test."""

from typing import Literal

import msgspec

ResultStatus = Literal["passed", "failed", "skipped"]
FailureCause = Literal[
    "assertion",  # an expectation was not met
    "missing-name",  # a module, function, method, attribute or keyword argument does not exist
    "error",  # any other exception, panic, crash or time-out
]


class Result(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """One test in one trial. A suite may have 50,000, so it is a light struct."""

    id: str  # as the runner spells it, and the same in every trial
    outcome: ResultStatus  # an expected failure, or a test marked "to do", is skipped
    # What loads as a whole: a file's path from the top of the repository, or else a package, class or program.
    suite: str = ""
    # The names under which the source declares it, outermost first: ("TestCart", "test_total"). They leave out
    # parameters and subtests. Empty for a test with no declaration of its own, such as a doctest.
    declared_as: tuple[str, ...] = ()
    cause: FailureCause | None = None  # of a failure
    output: str = ""  # of a failure: its own message, traceback and prints
    is_load_failure: bool = False  # it stands for a whole suite that did not import or compile
