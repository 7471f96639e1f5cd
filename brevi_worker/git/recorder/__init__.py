"""The program that works out the agent's change from its working tree. `snapshot.py` runs it in a sandbox.

It may import only the standard library and itself, since nothing else of the worker's is there. It runs in
/workspace with a repository of its own at /snapshot, so nothing that was done to /workspace/.git changes the result.
Paths are strings, relative to the top of the tree, as git spells them.
"""
