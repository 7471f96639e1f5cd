"""What runs in the host, under which scope, and in what order it stops.

`host.py` is the root of the tree, and `branches.py` lists the background work. This package starts the services and
the API's doors, and holds no logic of theirs.
"""
