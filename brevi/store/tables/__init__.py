"""The database's tables: for each, its rows, how they are staged, and the queries that read them.

A module is named after its table, but for `pages.py`, `bodies.py` and `run_sets.py`, which several share. They write
only through the `Store`.
"""
