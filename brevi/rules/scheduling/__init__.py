"""Which run goes where, when, and with what: the queue, placement, routing, labels, races, orders and allowances.

No I/O and no clock. `services/fleet` acts on these decisions.
"""
