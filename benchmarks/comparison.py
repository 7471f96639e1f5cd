"""How long the proof takes to compare a large suite across its four trials.

.venv/bin/python -m benchmarks.comparison [--tests N]
"""

import argparse
import time

from brevi_worker.proof.judge.case import Case, OldTrial
from brevi_worker.proof.judge.sources import Sources
from brevi_worker.proof.judge.verdict import judge
from brevi_worker.proof.outcomes import CheckRun, Trial, by_id
from brevi_worker.proof.results import Result
from brevi_worker.workspace.commands import CommandResult

TESTS_PER_FILE = 50


def trial(numbers: range, failing: range = range(0), folder: str = "tests") -> Trial:
    """A trial of the tests with those numbers, of which `failing` fail."""
    results = []
    for number in numbers:
        file = f"{folder}/test_{number // TESTS_PER_FILE}.py"
        outcome = "failed" if number in failing else "passed"
        cause = "assertion" if number in failing else None
        results.append(Result(f"{file}::test_{number}", outcome, file, (f"test_{number}",), cause))
    return Trial([CheckRun(CommandResult("pytest", int(bool(failing)), 0, b""), by_id(results), has_runner=True)])


def text_of(numbers: range) -> str:
    return "".join(f"def test_{number}():\n    assert double({number}) == {2 * number}\n\n\n" for number in numbers)


def cases(size: int) -> dict[str, Case]:
    """The usual change and three worst ones, each on a suite of `size` tests."""
    everything = range(size)
    files = {start // TESTS_PER_FILE: range(start, start + TESTS_PER_FILE) for start in everything[::TESTS_PER_FILE]}
    in_base = {f"tests/test_{number}.py" for number in files}
    added = range(size, size + 3)
    new_file = {f"tests/test_{size // TESTS_PER_FILE}.py": ("", text_of(added))}
    moved = {f"tests/test_{number}.py": (text_of(tests), "") for number, tests in files.items()}
    moved |= {f"moved/test_{number}.py": ("", text_of(tests)) for number, tests in files.items()}
    base = trial(everything)
    fix = trial(range(size + 3))
    broken = trial(everything, everything)
    move = trial(everything, folder="moved")
    return {
        "A fix with 3 new tests": Case(
            base, fix, Sources(new_file, in_base), without=trial(added, added), old=[OldTrial(trial(everything))]
        ),
        "Every test breaks": Case(base, broken, Sources({}, in_base)),
        "Every test is silenced": Case(base, trial(range(0)), Sources({}, in_base), old=[OldTrial(broken, True)]),
        "Every test moves": Case(base, move, Sources(moved, in_base), without=move, old=[OldTrial(base)]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=50_000)
    for name, case in cases(parser.parse_args().tests).items():
        started = time.process_time()
        verdict = judge(case)
        print(f"{name:<24} {verdict.status:<9} {1000 * (time.process_time() - started):7.0f} ms")


if __name__ == "__main__":
    main()
