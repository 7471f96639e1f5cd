"""The connection to the host, and the leases held through it.

`link` keeps a connection open (`dial`, `credentials`), and `conversation` speaks over one. `leases` starts and stops
the runs, each a `lease` whose reports wait in a `spool` until the host has them. It reaches the work only through
`contract.Executor`, and knows nothing of git or sandboxes.
"""
