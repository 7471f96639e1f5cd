"""Prepare: from a dispatch to a `Job`. `start.prepare` is the way in.

It takes up the workspace's journal where that is safe (`resuming`). Otherwise it makes a new one from the remote, from
work that was held for approval (`held_work`) and from the run's earlier attempt (`inheritance`), and brings all that
onto the base (`catching_up`). It fetches, but pushes nothing and calls no agent.
"""
