"""Runs and what they leave behind.

`writer.py` has `Runs`, the only code that changes a run; it applies the table in `brevi.rules.lifecycle`. `history.py`
keeps each run's log and files, `log_filing.py` moves the logs' ends to disk, and `activity.py` reads them for people.
`memories.py` and `holds.py` keep what earlier runs showed about a repository. This package may touch the store, the
settings and the feeds. It knows nothing of workers, trackers or forges.
"""
