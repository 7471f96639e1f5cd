"""A run, from its checkout to its delivered branch. `run.py` is the way in, and `pipeline.py` orders the phases.

Phases work through the run's `Job` and report through its log; they know nothing of sockets.

| Phase | Where |
| --- | --- |
| Decide where the run starts, or where it goes on | `prepare/`, with `rebase.py` for a follow-up |
| The agent's turn, and the commit that is made of it | `implement/`; `race.py` for several agents at once |
| Keep stray and refused files out of the commits | `tidy/` |
| Verify | the package `brevi_worker.proof` |
| A second agent's review | `review.py` |
| Push, or hold for approval | `deliver/` |
| Send the diff and the agent's files to the host | `artifacts.py` |
"""
