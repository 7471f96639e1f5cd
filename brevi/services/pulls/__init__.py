"""Pull requests, from the first draft to the merge.

`records.py` is the only code that changes a pull request's row. `deliveries.py` writes a run's pull request on the
forge that `destinations.py` finds, with its `evidence.py`, and `posts.py` the comments after a round. `actions.py` does
what people ask. `watch.py` polls the open ones, `autopilot.py` starts rounds for what `merge_blockers.py` finds, and
`merges.py` acts on an ending. Each forge has writers and a watch of its own. This package may touch runs, tickets, the
fleet and the `Forge` seam.
"""
