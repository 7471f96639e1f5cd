"""The worker: it dials a host, and runs agents in sandboxes on what the host dispatches.

`daemon` joins the `link`, which holds leases, to the `executor`, which does the work; `contract` is the seam between
them. Of the host's package it imports only `protocol`, `rules` and `system`.
"""
