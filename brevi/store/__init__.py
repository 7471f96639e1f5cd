"""Everything the host keeps on disk: SQLite, the runs' logs, and the home's other files.

`store.py` is the group commit that all writes go through, and `tables/` has the rows and their queries. The rest is
the home's files, and the ways to copy and mend it. This package decides nothing, and knows no service.
"""
