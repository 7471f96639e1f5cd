"""Where work comes from, and what its source is told.

`tasks.py` is the built-in source, and `local_runs.py` makes a task of a `brevi run`. `pollers.py` asks the trackers,
`intake.py` queues their tickets, and `updates.py` tells them how a run stands. `repo_watch.py` notices a task landing
on a plain git remote, and `archive_timers.py` hides old runs. This package may touch runs, the fleet and the `Tracker`
seam. It knows nothing of pull requests.
"""
