"""Every way in to brevi, timed on a small home and on a large one.

| Job | Where |
| --- | --- |
| List the routes, sockets, commands and tools, from the code | `catalog.py` |
| Say what to ask of each | `calls.py` |
| Write a home's history | `history.py` |
| Run a host on it, with something for each call to act on | `stage.py` |
| Make one call, and time it | `timing.py` |
"""
