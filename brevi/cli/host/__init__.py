"""How a command reaches the host: finding or starting it, calling its API, and placing and following runs.

It speaks to the host over HTTP alone, and imports none of its services. It may use `inputs` and `output`, and knows no
command.
"""
