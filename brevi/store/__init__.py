"""Everything the host keeps on disk: SQLite, the runs' logs, and the home's other files.

`store.py` is the group commit that all writes go through, and most other modules are one table each. This package
decides nothing, and knows no service.
"""
