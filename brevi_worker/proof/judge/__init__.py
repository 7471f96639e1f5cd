"""Comparing the trials, with no I/O. `verdict.judge` takes a `Case` and returns a `Verdict`.

The rule: every test that passes on the base must still pass on the change, in its base form, unless the change
rewrites it into one that fails on the base. A check with no per-test results counts as one test.

What the runners report decides wherever it can. A test's source is read only to tell what they cannot: whether it
asserts anything, and whether it was loosened when it cannot even be loaded on the base.
"""
