"""Per-test results from the runners' own reports, switched on from outside with no edit to the repository.

`runner.py` has the seam, `registry.py` lists the runners, and `hooks/` holds what they load inside the sandbox.
"""
