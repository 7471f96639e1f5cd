"""Workers, and getting runs done on them.

`roster.py` knows the workers, `connection.py` sends to one, and `joining.py`, `pools.py` and `provisioning.py` bring
new ones in. `dispatcher.py` chooses a worker for a queued run and hands it out under one of the `leases.py`, with what
`dispatch_builder.py` gathers. `reports.py` and `run_reports.py` take in what comes back. `waits.py` parks and resumes
runs. `controls.py`, `steering.py`, `terminals.py` and `errands.py` carry out what people ask of a run, and
`retention.py` frees workspaces. This package may touch runs, money and the accounts. It knows nothing of tickets'
sources or of pull requests.
"""
